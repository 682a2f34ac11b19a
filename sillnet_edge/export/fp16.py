"""Writes FP16 into a graph. TensorRT 11 takes its precision from nowhere else."""

import warnings

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from sillnet_edge.runtime.backends.interface import INPUT

_QUANTISERS = ("QuantizeLinear", "DequantizeLinear")
_FUSED = ("Relu", "Reshape", "Flatten", "AveragePool", "MaxPool")


def to_fp16(graph: bytes) -> bytes:
    """The input stays uint8 and the outputs FP32. In an INT8 graph, it is the rest that changes."""
    model = onnx.load_from_string(graph)
    spared = _integer_nodes(model.graph)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about weights too small for FP16
        model = convert_float_to_float16(
            model, keep_io_types=True, op_block_list=[], node_block_list=spared
        )
    if spared:
        _drop_cast_pairs(model.graph)
    OnnxModel.graph_topological_sort(model.graph)
    onnx.checker.check_model(model, full_check=True)
    serialised: bytes = model.SerializeToString()
    return serialised


def _integer_nodes(graph: onnx.GraphProto) -> list[str]:
    """Those that TensorRT fuses into INT8 layers. At opset 18, Q/DQ are typed as FP32."""
    dequantised = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    names, made = [], set[str]()
    for node in graph.node:
        if (
            node.op_type in _QUANTISERS
            or dequantised.intersection(node.input)
            or (node.op_type in _FUSED and node.input[0] in made)
        ):
            names.append(node.name)
            made.update(node.output)
    return names


def _drop_cast_pairs(graph: onnx.GraphProto) -> None:
    """The converter casts around each spared node, which would keep them from fusing."""

    def casts(to: int) -> dict[str, str]:
        nodes = (n for n in graph.node if n.op_type == "Cast" and n.attribute[0].i == to)
        return {node.output[0]: node.input[0] for node in nodes}

    halved = casts(onnx.TensorProto.FLOAT16)
    round_trips = {
        result: halved[source]
        for result, source in casts(onnx.TensorProto.FLOAT).items()
        if source in halved and halved[source] != INPUT
    }
    for node in graph.node:
        node.input[:] = [round_trips.get(name, name) for name in node.input]
    for _ in range(2):  # the second cast of each pair, and then the first
        used = {name for node in graph.node for name in node.input} | {o.name for o in graph.output}
        for node in [node for node in graph.node if used.isdisjoint(node.output)]:
            graph.node.remove(node)
    del graph.value_info[:]
