"""The shipped graphs, with no torch. They are stored hollow, so each weight is stored only once."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from safetensors.numpy import load_file

from sillnet_edge.support.arrays import Floats
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES

Weights = Mapping[str, NDArray[Any]]  # a torch state dict, as arrays

_HERE = Path(__file__).parent
BASE = _HERE / "base.safetensors"
_CLASSLESS = {
    "finder-fp32": _HERE.parent / "finder/symbols.safetensors",
    "aligner-fp32": _HERE.parent / "verifier/verifier.safetensors",
    "verifier-fp32": _HERE.parent / "verifier/verifier.safetensors",
}
FOLDED_BIAS = "_bias"  # the exporter's suffix, on the name of a weight that a batch norm follows
_LAST_LAYER = "network.classifier.9.weight"
_NORM_EPSILON = 1e-5


def graph_file(name: str) -> Path:
    return _HERE / "onnx" / f"{name}.onnx"


def renderer(size: int) -> bytes:
    return graph_file(f"renderer-{size}").read_bytes()


def base_graphs(weights: Weights, projection: Floats | None = None) -> dict[str, bytes]:
    """By role, for the default network at its small input. `fp32` is the live graph.

    `projection` multiplies the embedding, at no cost, since it goes into the last layer.
    """
    values = _with_norms_folded(weights)
    if projection is not None:
        for name in (_LAST_LAYER, _LAST_LAYER + FOLDED_BIAS):
            values[name] = projection.T @ values[name]
    roles = ("fp32", "extractor", "classifier", "reconstructor")
    return {role: _filled(role, values) for role in roles} | {"renderer": renderer(INPUT_SIZES[0])}


@cache
def classless_graphs() -> dict[str, bytes]:
    """Those that know no classes, and so are the same in every model."""
    return {
        role: _filled(role, _with_norms_folded(load_file(path)))
        for role, path in _CLASSLESS.items()
    }


def _filled(role: str, values: Weights) -> bytes:
    model = onnx.load(graph_file(role))
    for tensor in model.graph.initializer:
        if tensor.name in values:
            tensor.CopyFrom(numpy_helper.from_array(values[tensor.name], tensor.name))
    serialised: bytes = model.SerializeToString()
    return serialised


def _with_norms_folded(weights: Weights) -> dict[str, Floats]:
    """Each batch norm goes into the layer before it in its `Sequential`."""
    values = {name: np.asarray(value, np.float32) for name, value in weights.items()}
    for norm in (n.removesuffix(".running_var") for n in weights if n.endswith(".running_var")):
        sequence, _, place = norm.rpartition(".")
        layer = f"{sequence}.{int(place) - 1}.weight"
        scale = values.get(f"{norm}.weight", 1) / np.sqrt(
            values[f"{norm}.running_var"] + _NORM_EPSILON
        )
        values[layer] = (values[layer].T * scale).T
        values[layer + FOLDED_BIAS] = (
            values.get(f"{norm}.bias", 0) - values[f"{norm}.running_mean"] * scale
        )
    return values
