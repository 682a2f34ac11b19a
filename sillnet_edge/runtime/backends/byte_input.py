"""TensorRT takes a uint8 input into a Cast, and into nothing else."""

import onnx

from sillnet_edge.runtime.backends.interface import INPUT


def cast_first(graph: onnx.GraphProto) -> None:
    """Exporters read the batch's size from the input itself. The cast's result has the same shape."""
    readers = [node for node in graph.node if INPUT in node.input]
    cast = next((node for node in readers if node.op_type == "Cast"), None)
    shapes = [node for node in readers if node.op_type == "Shape"]
    if cast and shapes:
        for node in shapes:
            node.input[0] = cast.output[0]
        graph.node.remove(cast)
        graph.node.insert(0, cast)
