"""Torch modules to ONNX. The only part of exporting that needs torch; `train` calls it."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from sillnet_edge.runtime.backends.byte_input import cast_first
from sillnet_edge.runtime.backends.hollow import FOLDED_BIAS, Weights

# From opset 20, TensorRT misreads GridSample's mode as "nearest" without a warning.
OPSET = 18
_IR_VERSION = 8  # the oldest that has this opset, so JetPack's ONNX Runtime reads it


class _Traceable(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., object]) -> None:
        super().__init__()
        self.owner, self._function = owner, function

    def forward(self, *inputs: Tensor) -> object:
        return self._function(*inputs)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about optional packages and its own internals."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnxscript", "onnx_ir")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def to_onnx(
    owner: nn.Module,
    function: Callable[..., object],
    inputs: dict[str, Tensor],
    outputs: Sequence[str],
    free_axes: Sequence[int] = (0,),
) -> bytes:
    """`function` uses the weights of `owner`. Example inputs have more than 1 on each free axis."""
    free = dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            _Traceable(owner, function).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=((free,) * len(inputs),),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    del program  # and its copy of the weights
    model.ir_version = _IR_VERSION
    del model.graph.value_info[:]  # readers infer it, and the FP16 converter trips on it
    cast_first(model.graph)
    # Stack traces in the metadata would carry this machine's paths into the model folder.
    graph = model.graph
    values = [*graph.input, *graph.output]
    parts: list[Any] = [model, graph, *graph.node, *graph.initializer, *values]
    for part in parts:
        del part.metadata_props[:]
    serialised: bytes = model.SerializeToString()
    return serialised


def hollowed(graph: bytes, owner: str, weights: Weights) -> bytes:
    """Without its weights, which get their names in the weights' file. `owner` starts those."""
    model = onnx.load_from_string(graph)
    names = {}
    for tensor in model.graph.initializer:
        name = owner + tensor.name.partition(".")[2]
        if name.removesuffix(FOLDED_BIAS) in weights:
            names[tensor.name] = tensor.name = name
            tensor.ClearField("raw_data")
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    serialised: bytes = model.SerializeToString()
    return serialised
