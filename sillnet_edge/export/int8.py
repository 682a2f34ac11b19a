"""Writes INT8 into a graph as symmetric Q/DQ pairs, the form that TensorRT takes."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantType,
    quantize_dynamic,
    quantize_static,
)

from sillnet_edge.export.fp16 import to_fp16
from sillnet_edge.export.lookup import with_lookup
from sillnet_edge.runtime.kinds.interface import Int8Plan
from sillnet_edge.support.arrays import Pixels

_BATCH_PIXELS = 32 * 48 * 48  # calibration holds every layer's output for a whole batch
_LAYERS = ("Conv", "Gemm", "MatMul")
_KEEP_SIGN = ("Reshape", "Flatten", "AveragePool", "MaxPool")


class _Pictures(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pixels: Pixels) -> None:
        size = max(1, _BATCH_PIXELS // pixels[0, ..., 0].size)
        self._batches: Iterator[Pixels] = iter(np.split(pixels, range(size, len(pixels), size)))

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


def _quantise(graph: bytes, quantiser: Callable[..., None], **options: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder, _without_advice():
        source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)  # the quantiser of JetPack 6's ONNX Runtime takes only a path
        quantiser(source, target, per_channel=True, **options)
        quantised = onnx.load(target)
    # The quantiser declares ONNX Runtime's private operator sets, used or not.
    standard = [opset for opset in quantised.opset_import if not opset.domain][:1]
    del quantised.opset_import[:]
    quantised.opset_import.extend(standard)
    serialised: bytes = quantised.SerializeToString()
    return serialised


def to_int8(graph: bytes, plan: Int8Plan, calibration: Pixels) -> tuple[bytes, bytes]:
    """For TensorRT, with the other layers in FP16; and as ONNX Runtime fuses it on a CPU."""
    symmetric = _quantise(
        graph,
        quantize_static,
        calibration_data_reader=_Pictures(calibration),
        nodes_to_quantize=plan.layers,
        op_types_to_quantize=list(_LAYERS),
        extra_options={
            "ActivationSymmetric": True,
            "QuantizeBias": False,
            # Q/DQ on inputs only lets a convolution fuse with its ReLU.
            "OpTypesToExcludeOutputQuantization": list(_LAYERS),
            "CalibMovingAverage": True,
        },
    )
    layers = list(plan.cpu_layers)
    if plan.cpu_method == "unsigned":
        for_cpu = _unsigned(symmetric)
    elif plan.cpu_method == "dynamic":
        for_cpu = _quantise(
            graph, quantize_dynamic, nodes_to_quantize=layers, op_types_to_quantize=["MatMul"]
        )
    else:
        for_cpu = _static(graph, calibration, nodes_to_quantize=layers)
    return to_fp16(symmetric), for_cpu


def convolutions_to_int8(graph: bytes, calibration: Pixels) -> bytes:
    """For a CPU. The first layer reads dark pictures and the heads give geometry, so they stay."""
    nodes = onnx.load_from_string(graph).graph.node
    rectified = {node.input[0] for node in nodes if node.op_type == "Relu"}
    layers = [n for n in nodes if n.op_type == "Conv" and n.output[0] in rectified][1:]
    outputs = {node.output[0] for node in layers}
    names = [
        n.name for n in nodes if n in layers or (n.op_type == "Relu" and n.input[0] in outputs)
    ]
    looked_up = with_lookup(graph)
    return _static(
        looked_up, calibration, nodes_to_quantize=names, activation_type=QuantType.QUInt8
    )


def _static(graph: bytes, calibration: Pixels, **options: Any) -> bytes:
    return _quantise(
        graph,
        quantize_static,
        calibration_data_reader=_Pictures(calibration),
        extra_options={"CalibMovingAverage": True},
        **options,
    )


def _unsigned(int8: bytes) -> bytes:
    """The same arithmetic. ONNX Runtime fuses a ReLU only into unsigned bytes that start at zero."""
    model = onnx.load_from_string(int8)
    nodes = model.graph.node
    makers = {node.output[0]: node for node in nodes}

    def follows_relu(tensor: str) -> bool:
        maker = makers[tensor]
        return (
            follows_relu(maker.input[0]) if maker.op_type in _KEEP_SIGN else maker.op_type == "Relu"
        )

    zero_points = {
        node.input[2]: 0 if follows_relu(node.input[0]) else 128
        for node in nodes
        if node.op_type == "QuantizeLinear"
    }
    for tensor in model.graph.initializer:
        if tensor.name in zero_points:
            tensor.CopyFrom(
                numpy_helper.from_array(np.array(zero_points[tensor.name], np.uint8), tensor.name)
            )
    del model.graph.value_info[:]
    # Its integer Gemm takes no float bias.
    place, head = [(i, node) for i, node in enumerate(nodes) if node.op_type == "Gemm"][-1]
    add_bias = helper.make_node("Add", ["unbiased", head.input.pop()], head.output)
    head.output[0] = "unbiased"
    nodes.insert(place + 1, add_bias)
    serialised: bytes = model.SerializeToString()
    return serialised
