"""Stand-ins for pycuda, cuda-bindings and TensorRT, with ONNX Runtime as the engine.

They prove the backend's logic: the order of calls, contexts, buffers and errors. They say nothing
about real hardware. As on a GPU, queued work happens only when the stream is synchronised.
"""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import onnx

from sillnet_edge.runtime.backends.onnx_runtime import cpu_session


class Namespace(SimpleNamespace):
    __hash__ = object.__hash__  # as a module's


class CudaError(Exception):
    pass


class FakeGpu:
    def __init__(self, monkeypatch):
        self.name, self.depth, self.builds, self.allocations, self.enqueues = "Fake 1", 0, 0, 0, 0
        self.memory, self.pinned, self.recordings = {}, [], {}
        self.fault, self.distort, self.refuses_engines = False, lambda output: output, 0
        self._queue, self._capture = [], None
        self.trt = self._tensorrt()
        modules = {
            "pycuda.driver": self._pycuda(),
            "cuda.bindings.driver": self._bindings(),
            "tensorrt": self.trt,
        }
        for name, module in modules.items():
            module.__name__, module.__spec__ = name, ModuleSpec(name, None)
            monkeypatch.setitem(sys.modules, name, module)

    def _submit(self, work):
        assert self.depth, "no context is current"
        (self._queue if self._capture is None else self._capture).append(work)

    def _synchronise(self):
        assert self._capture is None
        if self.fault:
            raise CudaError("an illegal memory access was encountered")
        while self._queue:
            self._queue.pop(0)()

    def _pycuda(self):
        gpu = self

        class Pinned(bytearray):
            def free(self):
                assert gpu.depth
                gpu.pinned[:] = [other for other in gpu.pinned if other is not self]

        class Allocation:
            def __init__(self, size):
                gpu.allocations += 1
                self.address = gpu.allocations
                gpu.memory[self.address] = np.zeros(size, np.uint8)

            def __int__(self):
                return self.address

            def free(self):
                assert gpu.depth
                del gpu.memory[self.address]

        def pinned_zeros(shape, dtype):
            gpu.pinned.append(Pinned(int(np.prod(shape)) * np.dtype(dtype).itemsize))
            return np.ndarray(shape, dtype, gpu.pinned[-1])

        def copy(host, device, to_device):
            ends = host.reshape(-1).view(np.uint8), gpu.memory[int(device)][: host.nbytes]
            gpu._submit(lambda: np.copyto(*(ends[::-1] if to_device else ends)))

        def push(step):
            gpu.depth += step

        context = SimpleNamespace(push=lambda: push(1))
        device = SimpleNamespace(
            retain_primary_context=lambda: context,
            name=lambda: gpu.name,
            compute_capability=lambda: (8, 7),
        )
        return Namespace(
            Error=CudaError,
            init=lambda: None,
            get_driver_version=lambda: 12060,
            Device=lambda _: device,
            Context=SimpleNamespace(pop=lambda: push(-1)),
            Stream=lambda: SimpleNamespace(handle=7, synchronize=gpu._synchronise),
            mem_alloc=Allocation,
            pagelocked_zeros=pinned_zeros,
            memcpy_htod_async=lambda device, host, _: copy(host, device, True),
            memcpy_dtoh_async=lambda host, device, _: copy(host, device, False),
        )

    def _bindings(self):
        def begin(_stream, _mode):
            self._capture = []
            return (0,)

        def end(_stream):
            captured, self._capture = self._capture, None
            return 0, captured

        def instantiate(graph, _flags):
            self.recordings[id(graph)] = graph
            return 0, id(graph)

        def launch(recording, _stream):
            self._queue += self.recordings[recording]
            return (0,)

        return SimpleNamespace(
            CUresult=SimpleNamespace(CUDA_SUCCESS=0),
            CUstreamCaptureMode=SimpleNamespace(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL=1),
            cuStreamBeginCapture=begin,
            cuStreamEndCapture=end,
            cuGraphInstantiate=instantiate,
            cuGraphDestroy=lambda _: (0,),
            cuGraphLaunch=launch,
            cuGraphExecDestroy=lambda recording: (0, self.recordings.pop(recording)),
        )

    def build_engine(self, _trt, graph, _shapes):
        assert self.depth
        self.builds += 1
        return graph

    def _tensorrt(self):
        gpu = self

        class Context:
            def __init__(self, session):
                self.session, self.addresses, self.is_warm = session, {}, False

            def set_optimization_profile_async(self, _profile, _stream):
                return True

            def set_input_shape(self, _name, shape):
                self.shape = shape
                return True

            def get_tensor_shape(self, _name):
                return (
                    self.shape[0],
                    *self._infer(np.zeros((1, *self.shape[1:]), np.uint8)).shape[1:],
                )

            def set_tensor_address(self, name, address):
                self.addresses[name] = address
                return True

            def execute_async_v3(self, _stream):
                assert self.is_warm or gpu._capture is None, "the first run cannot be captured"
                self.is_warm, gpu.enqueues = True, gpu.enqueues + 1
                gpu._submit(self._execute)
                return True

            def _infer(self, pixels):
                return self.session.run(None, {"pixels": pixels})[0]

            def _execute(self):
                pixels = gpu.memory[self.addresses["pixels"]][: np.prod(self.shape)].reshape(
                    self.shape
                )
                output = gpu.distort(self._infer(pixels)).reshape(-1).view(np.uint8)
                gpu.memory[self.addresses["output"]][: len(output)] = output

        def deserialise(engine):
            onnx.load_from_string(engine)  # a truncated engine must never get this far
            if gpu.refuses_engines:
                gpu.refuses_engines -= 1
                return None
            session = cpu_session(engine)
            return SimpleNamespace(create_execution_context=lambda: Context(session))

        class Module:
            __version__ = "10.3.0"
            Logger = type("Logger", (int,), {"ERROR": 1})

            def Runtime(self, _logger):
                return SimpleNamespace(deserialize_cuda_engine=deserialise)

        return Module()
