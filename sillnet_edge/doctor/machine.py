"""What the operating system and pip say of this machine. It loads nothing that could be broken."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from sillnet_edge.support.extras import gpu_runtime_command, is_jetson

_INTEL, _D435I = "8086", "0b3a"
UDEV_RULE = (
    'echo \'SUBSYSTEMS=="usb", ATTRS{idVendor}=="8086", ATTRS{idProduct}=="0b3a", '
    'MODE:="0660", GROUP:="video"\' | sudo tee /etc/udev/rules.d/99-d435i.rules && '
    "sudo usermod -aG video $USER, then replug the camera and log in again"
)
_OPENCV = (
    "opencv-python",
    "opencv-python-headless",
    "opencv-contrib-python",
    "opencv-contrib-python-headless",
)


class Finding(NamedTuple):
    topic: str
    state: Literal["ok", "absent", "broken"]
    detail: str
    fix: str = ""


def installed_packages() -> dict[str, str]:
    return {
        re.sub(r"[_.]", "-", package.metadata["Name"].lower()): package.version
        for package in metadata.distributions()
        if package.metadata["Name"]
    }


def output_of(*command: str) -> str | None:
    if not shutil.which(command[0]):
        return None
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=10, check=False)
    except subprocess.TimeoutExpired:
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""


def check_driver() -> Finding:
    if is_jetson():
        return check_jetpack(Path("/etc/nv_tegra_release").read_text())
    gpus = output_of("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    if gpus is None:
        return Finding(
            "driver",
            "absent",
            "no NVIDIA driver, so the CPU will be used",
            "for a GPU: sudo ubuntu-drivers install",
        )
    if not gpus:
        return Finding("driver", "broken", "nvidia-smi cannot reach the driver", "sudo reboot")
    return Finding("driver", "ok", "; ".join(gpus.splitlines()))


def check_jetpack(release: str) -> Finding:
    match = re.search(r"R(\d+).*?REVISION: (\d+)", release)
    version = (int(match[1]), int(match[2])) if match else (0, 0)
    name = f"Jetson Linux {version[0]}.{version[1]}"
    if version < (36, 4):
        return Finding(
            "driver", "broken", f"{name} has no TensorRT 10", "flash JetPack 6.1 or later"
        )
    return Finding("driver", "ok", name)


def check_packages(installed: dict[str, str], on_jetson: bool) -> list[Finding]:
    clashes = []
    if "onnxruntime" in installed and "onnxruntime-gpu" in installed:
        clashes.append(
            ("onnxruntime and onnxruntime-gpu overwrite each other", gpu_runtime_command())
        )
    if len(copies := [name for name in _OPENCV if name in installed]) > 1:
        fix = f"pip uninstall -y {' '.join(copies)} && pip install {copies[0]}"
        clashes.append((f"{' and '.join(copies)} overwrite each other", fix))
    if on_jetson and installed.get("numpy", "1")[0] != "1":
        clashes.append(
            ("JetPack's own packages cannot load beside numpy 2", 'pip install "numpy>=1.26,<2"')
        )
    if on_jetson and (wheels := [name for name in installed if name.startswith("tensorrt-cu")]):
        clashes.append(
            ("pip's TensorRT hides JetPack's", f"pip uninstall -y tensorrt {' '.join(wheels)}")
        )
    return [Finding("packages", "broken", *clash) for clash in clashes] or [
        Finding("packages", "ok", "no clashes")
    ]


def check_usb(root: Path) -> Iterator[Finding]:
    """Asks the kernel, which sees a camera even where librealsense cannot."""
    for vendor in sorted(root.glob("sys/bus/usb/devices/*/idVendor")):
        port = vendor.parent
        if (vendor.read_text().strip(), (port / "idProduct").read_text().strip()) != (
            _INTEL,
            _D435I,
        ):
            continue
        speed = float((port / "speed").read_text())
        if speed < 5000:
            yield Finding(
                "USB",
                "broken",
                f"the D435i has a {speed:.0f} Mb/s link, enough for 640x480 only",
                "use a USB 3 port and cable",
            )
        else:
            yield Finding("USB", "ok", f"the D435i has a {speed:.0f} Mb/s link")
        nodes = [root / "dev" / video.name for video in port.glob("*/video4linux/video*")]
        if closed := [node for node in nodes if not os.access(node, os.R_OK | os.W_OK)]:
            yield Finding("permissions", "broken", f"this user cannot open {closed[0]}", UDEV_RULE)
        else:
            yield Finding("permissions", "ok", "this user can open the camera")


def check_power(report: str | None, modes: Path = Path("/etc/nvpmodel.conf")) -> Iterator[Finding]:
    """`report` is the output of `nvpmodel -q`. Mode numbers differ between modules."""
    if not report or not (current := re.search(r"Power Mode: *(\S+)", report)):
        return
    offered = re.findall(
        r"^< *POWER_MODEL +ID=(\d+) +NAME=(\S+) *>", modes.read_text(), re.MULTILINE
    )

    def watts(name: str) -> float:
        return (
            float(match[0])
            if (match := re.search(r"\d+", name)) and "MAXN" not in name
            else float("inf")
        )

    number, best = max(offered, key=lambda mode: watts(mode[1]), default=("0", current[1]))
    if watts(current[1]) < watts(best):
        yield Finding(
            "power",
            "absent",
            f"mode {current[1]} is slower than {best}",
            f"sudo nvpmodel -m {number}",
        )
    else:
        yield Finding("power", "ok", f"mode {current[1]}")
