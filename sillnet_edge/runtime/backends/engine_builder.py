"""ONNX to a TensorRT engine, by one path for TensorRT 10, 11 and RTX. RTX needs no GPU for it."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sillnet_edge.errors import BackendUnavailableError, EngineError
from sillnet_edge.runtime.backends.interface import Shape
from sillnet_edge.support.extras import install_command
from sillnet_edge.support.progress import heartbeat

_WORKSPACE_BYTES = 512 << 20  # a Jetson's GPU shares its memory with everything else


def import_tensorrt() -> Any:
    for name in ("tensorrt", "tensorrt_rtx"):
        if find_spec(name):
            try:
                trt = import_module(name)
            except (ImportError, OSError) as error:
                raise BackendUnavailableError(
                    f"{name} is installed but fails to load: {error}"
                ) from None
            if name == "tensorrt" and int(trt.__version__.split(".")[0]) < 10:
                raise BackendUnavailableError(
                    f"TensorRT {trt.__version__} is too old: install 10 or later (JetPack 6.1)"
                )
            return trt
    raise BackendUnavailableError(f"TensorRT is not installed: {install_command('tensorrt')}")


@cache
def tensorrt_logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, so that one must live for ever."""
    return trt.Logger(trt.Logger.ERROR)


def build_engine(trt: Any, graph: bytes, shapes: Sequence[Shape]) -> bytes:
    """Profile i of the engine takes exactly `shapes[i]`."""
    builder = trt.Builder(tensorrt_logger(trt))
    # Strongly typed: precision comes from the graph alone, as TensorRT 11 insists.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, tensorrt_logger(trt))
    if not parser.parse(graph):
        raise EngineError(f"TensorRT cannot read the graph: {parser.get_error(0).desc()}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    for shape in shapes:
        profile = builder.create_optimization_profile()
        profile.set_shape(network.get_input(0).name, shape, shape, shape)
        if config.add_optimization_profile(profile) < 0:
            raise EngineError(f"TensorRT refuses an input of {shape}")
    with heartbeat("Building the TensorRT engine (once; minutes on a Jetson)"):
        engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise EngineError("TensorRT could not build the engine: its reason is printed above")
    return bytes(engine)
