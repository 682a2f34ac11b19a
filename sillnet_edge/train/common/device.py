"""Picks the device and number format that train fastest on this machine."""

from typing import TypeVar

import torch
from torch import nn

from sillnet_edge.errors import BackendUnavailableError, InputError

_Module = TypeVar("_Module", bound=nn.Module)


def pick_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"{name!r} is not a device: use auto, cpu or cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise BackendUnavailableError("PyTorch finds no CUDA GPU: use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def place(module: _Module, device: torch.device) -> _Module:
    """Convolutions are fastest with channels last, on CPUs and on tensor cores alike."""
    module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return module


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than FP32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
