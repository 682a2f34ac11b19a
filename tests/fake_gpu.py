"""Stand-ins for pycuda, cuda-bindings and TensorRT, with ONNX Runtime as the engine.

They prove the backend's logic: the order of calls, contexts, buffers and errors. They say nothing
about real hardware. As on a GPU, queued work happens only when the stream is synchronised,
use of the legacy stream spoils a capture on a blocking one, and memory runs out.
"""

import json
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
        self.has_driver, self.starts_cuda, self.refuses_to_build = True, True, lambda shapes: False
        self.shares_legacy_stream = False  # as librealsense's CUDA build does while it streams
        self.spoils_captures = False
        self.context_rows, self.most_context_rows = [], float("inf")  # memory, in pictures
        self.timings_given = []
        self._queue, self._capture, self._is_spoilt, self._stream_flags = [], None, False, {}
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
        if self._capture is not None and self._is_spoilt:
            raise CudaError("operation failed due to a previous error during capture")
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

        def stream(flags=0):
            assert gpu.depth
            handle = len(gpu._stream_flags) + 7
            gpu._stream_flags[handle] = flags
            return SimpleNamespace(handle=handle, synchronize=gpu._synchronise)

        def init():
            if not gpu.has_driver:
                raise CudaError("cuInit failed: no CUDA-capable device is detected")

        context = SimpleNamespace(push=lambda: push(1))
        device = SimpleNamespace(
            retain_primary_context=lambda: context,
            name=lambda: gpu.name,
            compute_capability=lambda: (8, 7),
        )
        return Namespace(
            Error=CudaError,
            init=init,
            get_driver_version=lambda: 12060,
            Device=lambda _: device,
            Context=SimpleNamespace(pop=lambda: push(-1)),
            Stream=stream,
            mem_alloc=Allocation,
            pagelocked_zeros=pinned_zeros,
            memcpy_htod_async=lambda device, host, _: copy(host, device, True),
            memcpy_dtoh_async=lambda host, device, _: copy(host, device, False),
        )

    def _bindings(self):
        def begin(stream, _mode):
            is_blocking = not self._stream_flags[stream] & 1
            self._is_spoilt = self.spoils_captures or (self.shares_legacy_stream and is_blocking)
            self._capture = []
            return (0,)

        def end(_stream):
            captured, self._capture = self._capture, None
            return (901, None) if self._is_spoilt else (0, captured)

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

    def _build(self, network, config):
        assert self.depth
        graph = onnx.load_from_string(network.graph).graph
        assert [node.op_type for node in graph.node if "pixels" in node.input] == ["Cast"]
        if self.refuses_to_build(config.shapes):
            return None
        self.builds += 1
        self.timings_given.append(bytes(config.timings))
        config.timings += b"."
        return json.dumps(config.shapes).encode() + b"\n" + network.graph

    def _tensorrt(self):
        gpu = self

        class Timings(bytearray):
            def serialize(self):
                return memoryview(self)

        class Config:
            def __init__(self):
                self.shapes, self.timings = [], Timings()
                self.create_timing_cache = Timings

            def set_memory_pool_limit(self, _pool, _size):
                pass

            def set_timing_cache(self, cache, _ignore_mismatch):
                self.timings = cache
                return True

            def add_optimization_profile(self, profile):
                self.shapes.append(profile.shape)
                return len(self.shapes) - 1

        class Profile:
            def set_shape(self, _name, _least, shape, _most):
                self.shape = shape

        class Context:
            def __init__(self, session, shapes, strategy):
                self.session, self.shapes, self.strategy = session, shapes, strategy
                self.addresses, self.is_warm, self.profile = {}, False, 0

            def set_optimization_profile_async(self, profile, _stream):
                self.profile = profile
                return self.strategy == "STATIC" or take_memory(self.shapes[profile][0])

            def set_input_shape(self, _name, shape):
                self.shape = shape
                return list(shape) == self.shapes[self.profile]

            def get_tensor_shape(self, name):
                one = np.zeros((1, *self.shape[1:]), np.uint8)
                return self.shape[0], *self.session.run([name], {"pixels": one})[0].shape[1:]

            def set_tensor_address(self, name, address):
                self.addresses[name] = address
                return True

            def execute_async_v3(self, _stream):
                assert self.is_warm or gpu._capture is None, "the first run cannot be captured"
                self.is_warm, gpu.enqueues = True, gpu.enqueues + 1
                gpu._submit(self._execute)
                return True

            def _execute(self):
                pixels = gpu.memory[self.addresses["pixels"]][: np.prod(self.shape)]
                results = self.session.run(None, {"pixels": pixels.reshape(self.shape)})
                for output, result in zip(self.session.get_outputs(), results, strict=True):
                    raw = gpu.distort(result).reshape(-1).view(np.uint8)
                    gpu.memory[self.addresses[output.name]][: len(raw)] = raw

        def take_memory(rows):
            gpu.context_rows.append(rows)
            return rows <= gpu.most_context_rows

        def deserialise(engine):
            header, graph = engine.split(b"\n", 1)
            onnx.load_from_string(graph)  # a truncated engine must never get this far
            if gpu.refuses_engines:
                gpu.refuses_engines -= 1
                return None
            session, shapes = cpu_session(graph), json.loads(header)
            names = ["pixels", *(output.name for output in session.get_outputs())]

            def create_context(strategy="STATIC"):
                if strategy == "STATIC" and not take_memory(max(shapes)[0]):
                    return None
                return Context(session, shapes, strategy)

            return SimpleNamespace(
                create_execution_context=create_context,
                num_io_tensors=len(names),
                get_tensor_name=names.__getitem__,
            )

        def started(**parts):
            if not gpu.starts_cuda:
                raise TypeError("pybind11::init(): factory function returned nullptr")
            return SimpleNamespace(**parts)

        class Module:
            __version__ = "10.3.0"
            Logger = type("Logger", (int,), {"ERROR": 1})
            NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
            MemoryPoolType = SimpleNamespace(WORKSPACE=0)
            ExecutionContextAllocationStrategy = SimpleNamespace(
                STATIC="STATIC", ON_PROFILE_CHANGE="ON_PROFILE_CHANGE"
            )

            def Runtime(self, _logger):
                return started(deserialize_cuda_engine=deserialise)

            def Builder(self, _logger):
                first_input = SimpleNamespace(name="pixels")
                return started(
                    create_network=lambda _: SimpleNamespace(get_input=lambda _: first_input),
                    create_builder_config=Config,
                    create_optimization_profile=Profile,
                    build_serialized_network=gpu._build,
                )

            def OnnxParser(self, network, _logger):
                return SimpleNamespace(parse=lambda graph: not setattr(network, "graph", graph))

        return Module()
