"""ONNX Runtime, on the CPU or on CUDA."""

import numpy as np
import onnxruntime as ort

from sillnet_edge.errors import BackendUnavailableError, InputError, NotInstalledError
from sillnet_edge.runtime.backends.interface import INPUT, OUTPUT, Backend, Outputs, Shape
from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.cores import usable_cores
from sillnet_edge.support.extras import gpu_runtime_command

_CUDA = "CUDAExecutionProvider"
_MOST_THREADS = 4  # layers this small lose more to synchronising than further threads gain
_LARGEST_BATCH = {"cpu": 16, "cuda": 512}  # a CPU is fastest while a batch fits its cache
_FATAL_ONLY = 4  # failures arrive as exceptions; the log would repeat them


def session_options() -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads = min(_MOST_THREADS, usable_cores())
    options.log_severity_level = _FATAL_ONLY
    options.enable_mem_pattern = False  # it keeps a second copy of the working memory
    # Threads that keep spinning between calls starve the next session, halving the frame rate.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Long enough to bridge two layers. On a busy machine, more spinning made frames 40% slower.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "50")
    return options


def cpu_session(graph: bytes) -> ort.InferenceSession:
    try:
        return ort.InferenceSession(graph, session_options(), providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower base class
        raise InputError(f"ONNX Runtime cannot load the model's graph ({error})") from None


def run_on_cpu(graph: bytes, pixels: Pixels) -> Floats:
    """The graph's main output."""
    return OnnxBackend("cpu", "fp32", cpu_session(graph)).run(pixels)[OUTPUT]


def cuda_session(graph: bytes, trial: Shape) -> ort.InferenceSession:
    """It counts as working only once it has run an input of the shape `trial`."""
    if _CUDA not in ort.get_available_providers():
        raise NotInstalledError(f"this ONNX Runtime has no CUDA: {gpu_runtime_command()}")
    if hasattr(ort, "preload_dlls"):  # since 1.21; finds CUDA libraries that pip installed
        ort.preload_dlls()
    provider = (_CUDA, {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"})
    try:
        session = ort.InferenceSession(graph, session_options(), providers=[provider])
        # With no GPU or no CUDA libraries, the session loads on the CPU without a word.
        if _CUDA not in session.get_providers():
            raise RuntimeError("it found no GPU or no CUDA libraries")
        session.disable_fallback()
        session.run(None, {INPUT: np.zeros(trial, np.uint8)})
    except Exception as error:  # its errors share no narrower base class
        raise BackendUnavailableError(
            f"ONNX Runtime cannot start CUDA ({error}): run sillnet-edge doctor"
        ) from None
    return session


class OnnxBackend(Backend):
    def __init__(self, name: str, precision: Precision, session: ort.InferenceSession) -> None:
        self.name, self.precision = name, precision
        self._session = session
        self._most = _LARGEST_BATCH[name]
        self._outputs = [output.name for output in session.get_outputs()]

    def run(self, pixels: Pixels) -> Outputs:
        if len(pixels) > self._most:
            starts = range(0, len(pixels), self._most)
            parts = [self.run(pixels[start : start + self._most]) for start in starts]
            return {name: np.concatenate([part[name] for part in parts]) for name in self._outputs}
        arrays = self._session.run(self._outputs, {INPUT: pixels})
        return dict(zip(self._outputs, arrays, strict=True))
