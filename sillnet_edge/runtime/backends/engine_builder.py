"""ONNX to a TensorRT engine, by one path for TensorRT 10, 11 and RTX. RTX needs no GPU for it."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sillnet_edge.errors import BackendUnavailableError, EngineError, NotInstalledError
from sillnet_edge.runtime.backends.engine_cache import CachedFile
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
    raise NotInstalledError(f"TensorRT is not installed: {install_command('tensorrt')}")


@cache
def tensorrt_logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, so that one must live for ever."""
    return trt.Logger(trt.Logger.ERROR)


def start(trt: Any, part: str) -> Any:
    """A Builder or a Runtime. Where CUDA cannot start, the bindings raise TypeError."""
    try:
        return getattr(trt, part)(tensorrt_logger(trt))
    except TypeError:
        raise BackendUnavailableError(
            f"TensorRT {trt.__version__} cannot start CUDA, as when the driver is too old for it: "
            "run sillnet-edge doctor"
        ) from None


def build_engine(
    trt: Any, graph: bytes, shapes: Sequence[Shape], timings: CachedFile | None = None
) -> bytes:
    """Profile i of the engine takes exactly `shapes[i]`. `timings` shorten later builds."""
    import onnx  # slow to import, and an engine is seldom built

    from sillnet_edge.runtime.backends.byte_input import cast_first

    model = onnx.load_from_string(graph)
    cast_first(model.graph)
    builder = start(trt, "Builder")
    # Strongly typed: precision comes from the graph alone, as TensorRT 11 insists.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, tensorrt_logger(trt))
    if not parser.parse(model.SerializeToString()):
        raise EngineError(f"TensorRT cannot read the graph: {parser.get_error(0).desc()}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    timing_cache = None
    if timings:
        timing_cache = config.create_timing_cache(timings.load() or b"")
        if timing_cache is None or not config.set_timing_cache(timing_cache, False):
            config.set_timing_cache(timing_cache := config.create_timing_cache(b""), False)
    for shape in shapes:
        profile = builder.create_optimization_profile()
        profile.set_shape(network.get_input(0).name, shape, shape, shape)
        if config.add_optimization_profile(profile) < 0:
            raise EngineError(f"TensorRT refuses an input of {shape}")
    with heartbeat("Building the TensorRT engine (once; minutes on a Jetson)"):
        engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise EngineError("TensorRT could not build the engine: its reason is printed above")
    if timings and timing_cache is not None:
        timings.store(bytes(timing_cache.serialize()))
    return bytes(engine)
