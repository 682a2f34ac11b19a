"""Puts weights into a graph that is shipped without them, so that each is stored only once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from sillnet_edge.support.arrays import Floats

Weights = Mapping[str, NDArray[Any]]  # a torch state dict, as arrays

FOLDED_BIAS = "_bias"  # the exporter's suffix, on the name of a weight that a batch norm follows
_NORM_EPSILON = 1e-5


def filled(hollow: Path, values: Weights) -> bytes:
    model = onnx.load(hollow)
    for tensor in model.graph.initializer:
        if tensor.name in values:
            tensor.CopyFrom(numpy_helper.from_array(values[tensor.name], tensor.name))
    serialised: bytes = model.SerializeToString()
    return serialised


def with_norms_folded(weights: Weights) -> dict[str, Floats]:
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
