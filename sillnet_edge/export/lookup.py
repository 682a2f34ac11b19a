"""Replaces the arithmetic that a finder does on each input byte by a table of 256 values."""

from itertools import takewhile

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from sillnet_edge.runtime.backends.interface import INPUT

_POINTWISE = ("Cast", "Add", "Div", "Log")
_ROWS = 16  # so that threads can share the work; a finder's input has sides that this divides


def with_lookup(graph: bytes) -> bytes:
    """For a CPU, where a frame's logarithms take about as long as all the INT8 layers."""
    model = onnx.load_from_string(graph)
    nodes = model.graph.node
    chain = list(takewhile(lambda node: node.op_type in _POINTWISE, nodes))
    if not chain or chain[-1].op_type != "Log":
        return graph
    result, read = chain[-1].output[0], {name for node in chain for name in node.input}
    ends = [helper.make_empty_tensor_value_info(name) for name in (INPUT, result)]
    constants = [tensor for tensor in model.graph.initializer if tensor.name in read]
    front = helper.make_model(helper.make_graph(chain, "front", ends[:1], ends[1:], constants))
    levels = np.tile(np.arange(256, dtype=np.uint8), (_ROWS, 1))
    table = np.array(ReferenceEvaluator(front).run(None, {INPUT: levels}))[0]
    for constant in constants:
        model.graph.initializer.remove(constant)
    for name, values in (("table", table), ("in_rows", np.array([_ROWS, -1]))):
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    del nodes[: len(chain)]
    for node in reversed(
        [
            helper.make_node("Shape", [INPUT], ["input_shape"]),
            helper.make_node("Reshape", [INPUT, "in_rows"], ["bytes"]),
            helper.make_node("Cast", ["bytes"], ["places"], to=onnx.TensorProto.INT32),
            helper.make_node("GatherElements", ["table", "places"], ["looked_up"], axis=1),
            helper.make_node("Reshape", ["looked_up", "input_shape"], [result]),
        ]
    ):
        nodes.insert(0, node)
    serialised: bytes = model.SerializeToString()
    return serialised
