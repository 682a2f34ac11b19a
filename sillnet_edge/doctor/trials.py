"""Tries each part for real. A trial imports only what it tries, and only when it runs."""

import json
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from sillnet_edge.doctor.machine import UDEV_RULE, check_usb, installed_packages
from sillnet_edge.errors import DisagreementError, SillnetError
from sillnet_edge.support import extras
from sillnet_edge.support.extras import gpu_runtime_command, install_command, is_jetson

if TYPE_CHECKING:
    from sillnet_edge.runtime.backends.interface import Backend

_RSUSB = "build librealsense with -DFORCE_RSUSB_BACKEND=ON: see docs/jetson.md"
_TINY_SHAPE = (1, 2, 2, 1)
_TINY_GRAPH = """<ir_version: 8, opset_import: ["" : 18]>
    tiny (uint8[1, 2, 2, 1] pixels) => (float[1, 1, 1, 1] output)
    <float[1, 2, 2, 1] weights = {1, 2, 3, 4}> {
        floats = Cast<to = 1>(pixels)
        output = Conv(floats, weights)
    }"""


class Outcome(NamedTuple):
    state: Literal["ok", "absent", "broken"]
    detail: str
    fix: str = ""


class Trial(NamedTuple):
    topic: str
    run: Callable[[bool], Outcome]  # given whether there is an NVIDIA driver
    fix: Callable[[], str]  # unless the outcome has a better one


def report(number: int, has_gpu: bool) -> None:
    trial = TRIALS[number]
    state, detail, fix = trial.run(has_gpu)
    print(
        "\n" + json.dumps([trial.topic, state, detail, "" if state == "ok" else fix or trial.fix()])
    )


def _failure(error: SillnetError, is_wanted: bool) -> Outcome:
    detail = str(error).removesuffix(f": {install_command('tensorrt')}")
    detail = detail.removesuffix(": run sillnet-edge doctor")
    return Outcome("broken" if is_wanted else "absent", detail)


def _tiny_graph() -> bytes:
    from onnx.parser import parse_model

    serialised: bytes = parse_model(_TINY_GRAPH).SerializeToString()
    return serialised


def _require_right(backend: "Backend") -> None:
    import numpy as np

    [answer] = backend.run(np.full(_TINY_SHAPE, 2, np.uint8))["output"].ravel()
    if answer != 20:
        raise DisagreementError(f"a tiny graph gives {answer:g} in place of 20")


def _opencv(_: bool) -> Outcome:
    import cv2
    import numpy as np

    cv2.resize(np.zeros((4, 4, 3), np.uint8), (2, 2))
    return Outcome("ok", f"version {cv2.__version__}, with numpy {np.__version__}")


def _cpu(_: bool) -> Outcome:
    from sillnet_edge.runtime.backends.onnx_runtime import OnnxBackend, cpu_session

    _require_right(OnnxBackend("cpu", "fp32", cpu_session(_tiny_graph())))
    return Outcome("ok", f"CPU runs, version {import_module('onnxruntime').__version__}")


def _cuda(has_gpu: bool) -> Outcome:
    if "onnxruntime-gpu" not in installed_packages():
        return Outcome("absent", "this build has no CUDA")
    from sillnet_edge.runtime.backends.onnx_runtime import OnnxBackend, cuda_session

    try:
        _require_right(OnnxBackend("cuda", "fp32", cuda_session(_tiny_graph(), _TINY_SHAPE)))
    except SillnetError as error:
        return _failure(error, has_gpu)
    return Outcome("ok", "CUDA runs")


def _pycuda(has_gpu: bool) -> Outcome:
    from sillnet_edge.runtime.backends.gpu import Gpu

    try:
        gpu = Gpu()
        with gpu.current():
            gpu.cuda.mem_alloc(1024).free()
    except SillnetError as error:
        return _failure(error, has_gpu)
    return Outcome("ok", gpu.name)


def _tensorrt(has_gpu: bool) -> Outcome:
    from sillnet_edge.runtime.backends.engine_builder import import_tensorrt
    from sillnet_edge.runtime.backends.tensorrt import open_tensorrt

    try:
        trt = import_tensorrt()
        with open_tensorrt(_tiny_graph(), "fp32", [_TINY_SHAPE], _require_right) as engine:
            _require_right(engine)  # it may have come from the cache
    except SillnetError as error:
        is_installed = any(map(find_spec, ("tensorrt", "tensorrt_rtx")))
        return _failure(error, has_gpu and (is_jetson() or is_installed))
    return Outcome("ok", f"{trt.__name__} {trt.__version__} builds and runs an engine")


def _camera(_: bool) -> Outcome:
    is_plugged_in = any(check_usb(Path("/")))
    if not extras.has("realsense"):
        state: Literal["absent", "broken"] = "broken" if is_plugged_in else "absent"
        return Outcome(state, "pyrealsense2 is not installed", install_command("realsense"))
    from sillnet_edge.runtime.sources.modes import CameraOptions
    from sillnet_edge.runtime.sources.realsense import RealSense, attached_cameras

    working, cameras = [], []
    try:
        for camera in (cameras := attached_cameras()):
            with RealSense(CameraOptions(camera.serial)) as source:
                next(source.frames(1))
            working.append(source.description)
    except SillnetError as error:
        detail, fix = str(error).rpartition(": ")[::2]
        state = "broken" if is_plugged_in or cameras else "absent"
        return Outcome(state, detail, UDEV_RULE if "doctor" in fix else fix)
    if working:
        return Outcome("ok", f"a frame came from {', '.join(working)}")
    if is_plugged_in:
        detail = "a D435i is on USB, but pyrealsense2 does not see it"
        return Outcome("broken", detail, _RSUSB if is_jetson() else UDEV_RULE)
    return Outcome("absent", "no RealSense is attached", "plug a D435i into a USB 3 port")


def _reinstall(packages: str) -> str:
    """Through the project, since it knows which releases suit this machine."""
    return f"pip uninstall -y {packages} && {install_command('realsense')}"


def _opencv_fix() -> str:
    jetpack = "sudo apt install --reinstall libopencv-python && " * is_jetson()
    return jetpack + _reinstall("opencv-python-headless opencv-python numpy")


def _tensorrt_fix() -> str:
    if is_jetson():  # pip cannot supply it there
        return (
            f"sudo apt install nvidia-jetpack python3-libnvinfer && {install_command('tensorrt')}"
        )
    return f"{install_command('tensorrt')}; with a driver before 580, pip install tensorrt-cu12"


TRIALS = (
    Trial("OpenCV", _opencv, _opencv_fix),
    Trial("ONNX Runtime", _cpu, lambda: _reinstall("onnx onnxruntime onnxruntime-gpu")),
    Trial("ONNX Runtime", _cuda, gpu_runtime_command),
    # pycuda compiles with nvcc.
    Trial(
        "pycuda", _pycuda, lambda: f"PATH=/usr/local/cuda/bin:$PATH {install_command('tensorrt')}"
    ),
    Trial("TensorRT", _tensorrt, _tensorrt_fix),
    Trial("camera", _camera, lambda: _reinstall("pyrealsense2")),
)
