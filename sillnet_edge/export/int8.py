"""Writes INT8 into a graph as symmetric Q/DQ pairs, the form that TensorRT takes."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, quantize_static

from sillnet_edge.arrays import Pixels

_BATCH = 32


class _Pictures(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pixels: Pixels) -> None:
        self._batches: Iterator[Pixels] = (
            pixels[start : start + _BATCH] for start in range(0, len(pixels), _BATCH)
        )

    def get_next(self) -> dict[str, Pixels] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"pixels": batch}


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser advises, on the root logger, preprocessing that this graph has had."""

    def keep(record: logging.LogRecord) -> bool:
        return "pre-processing" not in record.getMessage()

    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)  # or its first message would configure the caller's logging
    root.addFilter(keep)
    try:
        yield
    finally:
        root.removeFilter(keep)
        root.removeHandler(silence)


def to_int8(graph: bytes, calibration: Pixels) -> bytes:
    model = onnx.load_from_string(graph)
    with tempfile.TemporaryDirectory() as folder, _without_advice():
        target = Path(folder, "int8.onnx")
        quantize_static(
            model,
            target,
            _Pictures(calibration),
            nodes_to_quantize=_robust_layers(model.graph),
            op_types_to_quantize=["Conv", "Gemm"],
            per_channel=True,
            extra_options={
                "ActivationSymmetric": True,
                "QuantizeBias": False,
                # Q/DQ on inputs only lets a convolution fuse with its ReLU.
                "OpTypesToExcludeOutputQuantization": ["Conv", "Gemm"],
                "CalibMovingAverage": True,
            },
        )
        quantised = onnx.load(target)
    # The quantiser declares ONNX Runtime's private operator sets, used or not.
    del quantised.opset_import[:]
    quantised.opset_import.extend(onnx.load_from_string(graph).opset_import)
    serialised: bytes = quantised.SerializeToString()
    return serialised


def _robust_layers(graph: onnx.GraphProto) -> list[str]:
    """The classifier after its first layer. Dark pictures and geometry need floats before that."""
    warp = next(i for i, node in enumerate(graph.node) if node.op_type == "GridSample")
    return [node.name for node in graph.node[warp:] if node.op_type in ("Conv", "Gemm")][1:]


def for_cpu(graph: bytes) -> bytes:
    """The same arithmetic, in the form that ONNX Runtime fuses into integer kernels."""
    model = onnx.load_from_string(graph)
    nodes = model.graph.node
    # It fuses a ReLU only into unsigned bytes. Each activation follows one, so zero stays zero.
    zero_points = {node.input[2] for node in nodes if node.op_type == "QuantizeLinear"}
    for tensor in model.graph.initializer:
        if tensor.name in zero_points:
            tensor.CopyFrom(numpy_helper.from_array(np.zeros((), np.uint8), tensor.name))
    del model.graph.value_info[:]
    # Its integer Gemm takes no float bias.
    place, head = [(i, node) for i, node in enumerate(nodes) if node.op_type == "Gemm"][-1]
    add_bias = helper.make_node("Add", ["unbiased", head.input.pop()], head.output)
    head.output[0] = "unbiased"
    nodes.insert(place + 1, add_bias)
    serialised: bytes = model.SerializeToString()
    return serialised
