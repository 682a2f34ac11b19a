"""The symbols' shipped graphs, with no torch."""

from functools import cache
from pathlib import Path

from safetensors.numpy import load_file

from sillnet_edge.runtime.backends.hollow import FOLDED_BIAS, Weights, filled, with_norms_folded
from sillnet_edge.support.arrays import Floats
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES

_HERE = Path(__file__).parent
BASE = _HERE / "base.safetensors"
_CLASSLESS = {
    "finder-fp32": _HERE.parent / "finder/symbols.safetensors",
    "aligner-fp32": _HERE.parent / "verifier/verifier.safetensors",
    "verifier-fp32": _HERE.parent / "verifier/verifier.safetensors",
}
_LAST_LAYER = "network.classifier.9.weight"


def graph_file(name: str) -> Path:
    return _HERE / "onnx" / f"{name}.onnx"


def renderer(size: int) -> bytes:
    return graph_file(f"renderer-{size}").read_bytes()


def base_graphs(weights: Weights, projection: Floats | None = None) -> dict[str, bytes]:
    """By role, for the default network at its small input. `fp32` is the live graph.

    `projection` multiplies the embedding, at no cost, since it goes into the last layer.
    """
    values = with_norms_folded(weights)
    if projection is not None:
        for name in (_LAST_LAYER, _LAST_LAYER + FOLDED_BIAS):
            values[name] = projection.T @ values[name]
    roles = ("fp32", "extractor", "classifier", "reconstructor")
    return {role: filled(graph_file(role), values) for role in roles} | {
        "renderer": renderer(INPUT_SIZES[0])
    }


@cache
def classless_graphs() -> dict[str, bytes]:
    """Those that know no classes, and so are the same in every model."""
    return {
        role: filled(graph_file(role), with_norms_folded(load_file(path)))
        for role, path in _CLASSLESS.items()
    }
