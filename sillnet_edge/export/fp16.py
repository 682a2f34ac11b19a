"""Writes FP16 into a graph. TensorRT 11 takes its precision from nowhere else."""

import warnings

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel


def to_fp16(graph: bytes) -> bytes:
    """The input stays uint8 and the output FP32. With no FP32 islands there are no extra casts."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about weights too small for FP16
        model = convert_float_to_float16(
            onnx.load_from_string(graph), keep_io_types=True, op_block_list=[]
        )
    OnnxModel.graph_topological_sort(model.graph)
    onnx.checker.check_model(model, full_check=True)
    serialised: bytes = model.SerializeToString()
    return serialised
