"""Optional packages, and the command that installs each on this platform."""

import platform
from importlib.util import find_spec
from pathlib import Path

from sillnet_edge.errors import InputError

_MODULES = {
    "train": ("torch", "onnxscript"),
    "pretrain": ("torch", "onnxscript", "qtawesome"),
    "photos": ("torch", "onnxscript", "timm", "optuna"),
    "tensorboard": ("tensorboard",),
    "realsense": ("pyrealsense2",),
}


def is_jetson() -> bool:
    return platform.machine() == "aarch64" and Path("/etc/nv_tegra_release").exists()


def has_nvidia_gpu() -> bool:
    """Whether the kernel has a driver for one. It imports nothing."""
    return is_jetson() or any(Path(node).exists() for node in ("/dev/nvidiactl", "/dev/dxg"))


def install_command(extra: str) -> str:
    """To be run in the project's folder. On a Jetson, pycuda compiles against JetPack's CUDA."""
    on_jetson = f"make jetson EXTRAS={extra}"
    return on_jetson if is_jetson() else f'pip install ".[{extra}]"'


def gpu_runtime_command() -> str:
    """pip cannot swap the two ONNX Runtime packages, and they overwrite each other."""
    wheel = (
        "WHEEL (your JetPack's, from Jetson AI Lab)"
        if is_jetson()
        else '"onnxruntime-gpu[cuda,cudnn]"'
    )
    return f"pip uninstall -y onnxruntime onnxruntime-gpu && pip install {wheel}"


def has(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def require(extra: str) -> None:
    """Checks without importing, since importing torch takes seconds."""
    for module in _MODULES[extra]:
        if find_spec(module) is None:
            raise InputError(
                f"{module} is not installed: in the sillnet-edge folder, run {install_command(extra)}"
            )
