"""The GPU: pycuda for the context, memory and stream; cuda-bindings for CUDA graphs alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from sillnet_edge.errors import (
    BackendUnavailableError,
    EngineError,
    NotInstalledError,
)
from sillnet_edge.support.extras import install_command

_NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING


@cache
def _primary_context(cuda: Any) -> Any:
    """The context that TensorRT's CUDA runtime uses.

    It is kept for good: pycuda releases a dropped one by pushing it, and never pops it again.
    """
    return cuda.Device(0).retain_primary_context()


class Gpu:
    """The first visible device. Opening it allocates nothing."""

    def __init__(self) -> None:
        try:
            self.cuda: Any = import_module("pycuda.driver")
            self._graphs: Any = import_module("cuda.bindings.driver")
        except ModuleNotFoundError as error:
            raise NotInstalledError(
                f"{error.name} is not installed: {install_command('tensorrt')}"
            ) from None
        except ImportError as error:
            raise BackendUnavailableError(f"no NVIDIA driver was found ({error})") from None
        try:
            self.cuda.init()
            device = self.cuda.Device(0)
            self._context = _primary_context(self.cuda)
        except self.cuda.Error as error:
            raise BackendUnavailableError(f"no CUDA GPU was found ({error})") from None
        self.name: str = device.name()
        self.identity = (self.name, device.compute_capability(), self.cuda.get_driver_version())

    @contextmanager
    def current(self) -> Iterator[None]:
        """A context left pushed aborts the process at exit."""
        self._context.push()
        try:
            yield
        except self.cuda.Error as error:
            raise EngineError(f"CUDA fault: {error}") from error
        finally:
            self.cuda.Context.pop()

    def stream(self) -> Any:
        """Librealsense uses CUDA's legacy stream, which would spoil a capture on a blocking one."""
        return self.cuda.Stream(_NON_BLOCKING)

    def capture(self, stream: Any, enqueue: Callable[[], None]) -> Any:
        """Record what `enqueue` puts on the stream, to be replayed with one launch."""
        mode = self._graphs.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        self._call("cuStreamBeginCapture", stream.handle, mode)
        try:
            enqueue()
        finally:
            graph = self._call("cuStreamEndCapture", stream.handle)
        try:
            return self._call("cuGraphInstantiate", graph, 0)
        finally:
            self._call("cuGraphDestroy", graph)

    def replay(self, recording: Any, stream: Any) -> None:
        self._call("cuGraphLaunch", recording, stream.handle)

    def discard(self, recording: Any) -> None:
        self._call("cuGraphExecDestroy", recording)

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self._graphs, function)(*arguments)
        if status != self._graphs.CUresult.CUDA_SUCCESS:
            raise EngineError(f"CUDA fault: {function} gave {status!r}")
        return results[0] if results else None
