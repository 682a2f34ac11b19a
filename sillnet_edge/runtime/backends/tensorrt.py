"""TensorRT: pinned buffers, one stream, and one CUDA graph for each of a few batch sizes."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np

from sillnet_edge.errors import EngineError
from sillnet_edge.runtime.backends.engine_builder import build_engine, import_tensorrt, start
from sillnet_edge.runtime.backends.engine_cache import CachedFile
from sillnet_edge.runtime.backends.gpu import Gpu
from sillnet_edge.runtime.backends.interface import INPUT, Backend, Outputs, Shape
from sillnet_edge.store.atomic import digest
from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Pixels

logger = logging.getLogger(__name__)


class _UnreadableEngineError(EngineError):
    """Building it again may help, as it would not for want of memory."""


def open_tensorrt(
    graph: bytes, precision: Precision, shapes: Sequence[Shape], check: Callable[[Backend], None]
) -> Backend:
    """From the cache or else newly built. Only an engine that passes `check` is cached.

    `shapes` differ only in their count, which rises.
    """
    gpu, trt = Gpu(), import_tensorrt()
    machine = gpu.identity, trt.__name__, trt.__version__
    cached = CachedFile("engine", digest(graph), precision, shapes, *machine)
    if engine := cached.load():
        with suppress(_UnreadableEngineError):
            return TensorRTBackend(gpu, trt, engine, precision, shapes)
    # TensorRT-RTX times no kernels.
    timings = CachedFile("timings", *machine) if trt.__name__ == "tensorrt" else None
    with gpu.current():
        engine = build_engine(trt, graph, shapes, timings)
    with ExitStack() as on_failure:
        backend = on_failure.enter_context(TensorRTBackend(gpu, trt, engine, precision, shapes))
        check(backend)
        cached.store(engine)
        on_failure.pop_all()
    return backend


def _insist(succeeded: object, action: str) -> None:
    """TensorRT reports failure by value."""
    if not succeeded:
        raise EngineError(f"TensorRT could not {action}")


class TensorRTBackend(Backend):
    name = "tensorrt"

    def __init__(
        self, gpu: Gpu, trt: Any, engine: bytes, precision: Precision, shapes: Sequence[Shape]
    ) -> None:
        self.precision = precision
        self._gpu, self._trt = gpu, trt
        self._owned: list[Any] = []  # released in reverse: contexts before their engine
        self._release = ExitStack()
        self._launches: dict[int, Callable[[], None]] = {}
        self._host: dict[str, Any] = {}
        self._device: dict[str, Any] = {}
        try:
            with gpu.current():
                self._load(engine, shapes)
        except BaseException:
            self.close()
            raise

    def run(self, pixels: Pixels) -> Outputs:
        _insist(self._launches, "run, because the backend is closed")
        host, most = self._host, len(self._host[INPUT])
        outputs = {
            name: np.empty((len(pixels), *host[name].shape[1:]), np.float32)
            for name in self._outputs
        }
        with self._gpu.current():
            for first in range(0, len(pixels), most):
                count = min(most, len(pixels) - first)
                host[INPUT][:count] = pixels[first : first + count]
                next(launch for size, launch in self._launches.items() if size >= count)()
                self._stream.synchronize()
                for name, output in outputs.items():
                    output[first : first + count] = host[name][:count]
        return outputs

    def close(self) -> None:
        if self._owned:
            # Memory freed outside its context leaks.
            with self._gpu.current():
                self._launches.clear()
                self._release.close()
                while self._owned:
                    self._owned.pop()

    def _load(self, serialised: bytes, shapes: Sequence[Shape]) -> None:
        runtime = start(self._trt, "Runtime")
        engine = runtime.deserialize_cuda_engine(serialised)
        if engine is None:
            raise _UnreadableEngineError("TensorRT could not load the engine that it built")
        self._owned += [runtime, engine]
        self._stream = self._gpu.stream()
        contexts = [self._context(engine, profile, shape) for profile, shape in enumerate(shapes)]
        names = map(engine.get_tensor_name, range(engine.num_io_tensors))
        self._outputs = [name for name in names if name != INPUT]
        # Every batch size uses the front of the largest one's buffers.
        self._allocate(INPUT, shapes[-1], np.uint8)
        for name in self._outputs:
            self._allocate(name, tuple(contexts[-1].get_tensor_shape(name)), np.float32)
        for context, (size, *_) in zip(contexts, shapes, strict=True):
            self._launches[size] = self._record(context, size)

    def _allocate(self, name: str, shape: tuple[int, ...], dtype: type) -> None:
        self._host[name] = self._gpu.cuda.pagelocked_zeros(shape, dtype)
        self._release.callback(self._host[name].base.free)
        self._device[name] = self._gpu.cuda.mem_alloc(self._host[name].nbytes)
        self._release.callback(self._device[name].free)

    def _context(self, engine: Any, profile: int, shape: Shape) -> Any:
        # By default, each context would take the memory of the largest profile.
        strategy = self._trt.ExecutionContextAllocationStrategy.ON_PROFILE_CHANGE
        context = engine.create_execution_context(strategy)
        self._owned.append(context)
        _insist(
            context is not None
            and context.set_optimization_profile_async(profile, self._stream.handle),
            f"get memory for batches of {shape[0]}: close other programs that use the GPU",
        )
        _insist(context.set_input_shape(INPUT, shape), f"take an input of {shape}")
        return context

    def _record(self, context: Any, size: int) -> Callable[[], None]:
        cuda, stream, host, device = self._gpu.cuda, self._stream, self._host, self._device
        for name, memory in device.items():
            _insist(context.set_tensor_address(name, int(memory)), f"bind its tensor {name!r}")

        def enqueue() -> None:
            cuda.memcpy_htod_async(device[INPUT], host[INPUT][:size], stream)
            _insist(context.execute_async_v3(stream.handle), "run the engine")
            for name in self._outputs:
                cuda.memcpy_dtoh_async(host[name][:size], device[name], stream)

        enqueue()  # the first run after a change of shape does work that cannot be captured
        stream.synchronize()
        # TensorRT-RTX alone has this query, and may answer no.
        if hasattr(context, "is_stream_capturable") and not context.is_stream_capturable(
            stream.handle
        ):
            return enqueue
        try:
            recording = self._gpu.capture(stream, enqueue)
        except (EngineError, cuda.Error) as reason:
            logger.warning("Batches of %d run without a CUDA graph's speed: %s", size, reason)
            enqueue()  # if it was more than the capture that failed, that shows now
            stream.synchronize()
            return enqueue
        self._release.callback(self._gpu.discard, recording)
        return partial(self._gpu.replay, recording, stream)
