"""Picks the device and number format that train fastest on this machine."""

import logging
import os
from typing import TypeVar

import torch
from torch import nn

from sillnet_edge.errors import BackendUnavailableError
from sillnet_edge.support.cores import usable_cores
from sillnet_edge.train.options import require_device

logger = logging.getLogger(__name__)

_Module = TypeVar("_Module", bound=nn.Module)


def pick_device(name: str) -> torch.device:
    require_device(name)
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise BackendUnavailableError("PyTorch finds no CUDA GPU: use --device cpu")
    try:  # a build that has no kernels for this GPU still finds it
        ones = torch.ones(1, 1, 2, 2, device=f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
        torch.conv2d(ones, ones).item()
    except RuntimeError as error:
        reason = f"PyTorch cannot run on this GPU ({str(error).splitlines()[0]})"
        if name == "cuda":
            raise BackendUnavailableError(f"{reason}: use --device cpu") from None
        logger.warning("%s, so it trains on the CPU", reason)
        return torch.device("cpu")
    return torch.device("cuda")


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
