"""The shipped finder of solid things."""

from functools import cache
from pathlib import Path

from safetensors.numpy import load_file

FINDER_GRAPH = Path(__file__).with_name("finder.onnx")
FINDER_WEIGHTS = Path(__file__).with_name("finder.safetensors")


@cache
def finder_graph() -> bytes:
    from sillnet_edge.runtime.backends.hollow import filled, with_norms_folded  # onnx loads slowly

    return filled(FINDER_GRAPH, with_norms_folded(load_file(FINDER_WEIGHTS)))
