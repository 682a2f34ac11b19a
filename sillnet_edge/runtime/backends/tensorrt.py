"""TensorRT: pinned buffers, one stream, and one CUDA graph for each of a few batch sizes."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from sillnet_edge.errors import EngineError, SillnetError
from sillnet_edge.runtime.backends.engine_builder import (
    build_engine,
    import_tensorrt,
    tensorrt_logger,
)
from sillnet_edge.runtime.backends.engine_cache import CachedEngine
from sillnet_edge.runtime.backends.gpu import Gpu
from sillnet_edge.runtime.backends.interface import Backend, Shape
from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Floats, Pixels

INPUT, OUTPUT = "pixels", "output"


def open_tensorrt(
    graph: bytes, precision: Precision, shapes: Sequence[Shape], check: Callable[[Backend], None]
) -> Backend:
    """From the cache or else newly built. Only an engine that passes `check` is cached.

    `shapes` differ only in their count, which rises.
    """
    gpu, trt = Gpu(), import_tensorrt()
    cached = CachedEngine(graph, precision, shapes, gpu.identity, trt.__name__, trt.__version__)
    if engine := cached.load():
        try:
            return TensorRTBackend(gpu, trt, engine, precision, shapes)
        except EngineError:
            pass
    with gpu.current():
        engine = build_engine(trt, graph, shapes)
    with ExitStack() as on_failure:
        backend = on_failure.enter_context(TensorRTBackend(gpu, trt, engine, precision, shapes))
        check(backend)
        cached.store(engine)
        on_failure.pop_all()
    return backend


def _insist(succeeded: object, action: str) -> None:
    """TensorRT reports failure by value."""
    if not succeeded:
        raise SillnetError(f"TensorRT could not {action}")


class TensorRTBackend(Backend):
    name = "tensorrt"

    def __init__(
        self, gpu: Gpu, trt: Any, engine: bytes, precision: Precision, shapes: Sequence[Shape]
    ) -> None:
        self.precision = precision
        self._gpu = gpu
        self._owned: list[Any] = []  # released in reverse: contexts before their engine
        self._release = ExitStack()
        self._launches: dict[int, Callable[[], None]] = {}
        try:
            with gpu.current():
                self._load(trt, engine, shapes)
        except BaseException:
            self.close()
            raise

    def run(self, pixels: Pixels) -> Floats:
        _insist(self._launches, "run, because the backend is closed")
        output = np.empty((len(pixels), *self._host_out.shape[1:]), np.float32)
        most = len(self._host_in)
        with self._gpu.current():
            for start in range(0, len(pixels), most):
                count = min(most, len(pixels) - start)
                self._host_in[:count] = pixels[start : start + count]
                next(launch for size, launch in self._launches.items() if size >= count)()
                self._stream.synchronize()
                output[start : start + count] = self._host_out[:count]
        return output

    def close(self) -> None:
        if self._owned:
            # Memory freed outside its context leaks.
            with self._gpu.current():
                self._launches.clear()
                self._release.close()
                while self._owned:
                    self._owned.pop()

    def _load(self, trt: Any, serialised: bytes, shapes: Sequence[Shape]) -> None:
        cuda = self._gpu.cuda
        runtime = trt.Runtime(tensorrt_logger(trt))
        engine = runtime.deserialize_cuda_engine(serialised)
        if engine is None:
            raise EngineError("TensorRT could not load the engine that it built")
        self._owned += [runtime, engine]
        self._stream = cuda.Stream()
        contexts = [self._context(engine, profile, shape) for profile, shape in enumerate(shapes)]
        # Every batch size uses the front of the largest one's buffers.
        self._host_in = cuda.pagelocked_zeros(shapes[-1], np.uint8)
        self._host_out = cuda.pagelocked_zeros(
            tuple(contexts[-1].get_tensor_shape(OUTPUT)), np.float32
        )
        self._device_in = cuda.mem_alloc(self._host_in.nbytes)
        self._device_out = cuda.mem_alloc(self._host_out.nbytes)
        for memory in (self._host_in.base, self._host_out.base, self._device_in, self._device_out):
            self._release.callback(memory.free)
        for context, (size, *_) in zip(contexts, shapes, strict=True):
            self._launches[size] = self._record(context, size)

    def _context(self, engine: Any, profile: int, shape: Shape) -> Any:
        context = engine.create_execution_context()
        _insist(context is not None, "make an execution context: is the GPU out of memory?")
        self._owned.append(context)
        _insist(
            context.set_optimization_profile_async(profile, self._stream.handle), "set a profile"
        )
        _insist(context.set_input_shape(INPUT, shape), f"take an input of {shape}")
        return context

    def _record(self, context: Any, size: int) -> Callable[[], None]:
        cuda, stream = self._gpu.cuda, self._stream
        _insist(context.set_tensor_address(INPUT, int(self._device_in)), "bind its input")
        _insist(context.set_tensor_address(OUTPUT, int(self._device_out)), "bind its output")

        def enqueue() -> None:
            cuda.memcpy_htod_async(self._device_in, self._host_in[:size], stream)
            _insist(context.execute_async_v3(stream.handle), "run the engine")
            cuda.memcpy_dtoh_async(self._host_out[:size], self._device_out, stream)

        enqueue()  # the first run after a change of shape does work that cannot be captured
        stream.synchronize()
        # TensorRT-RTX alone has this query, and may answer no.
        if hasattr(context, "is_stream_capturable") and not context.is_stream_capturable(
            stream.handle
        ):
            return enqueue
        recording = self._gpu.capture(stream, enqueue)
        self._release.callback(self._gpu.discard, recording)
        return partial(self._gpu.replay, recording, stream)
