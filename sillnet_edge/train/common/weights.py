"""Weights files."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from sillnet_edge.errors import InputError


def half_precision(module: nn.Module) -> dict[str, Tensor]:
    """Weights in FP16. Vectors stay as they are: a running variance can overflow it."""
    return {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for name, value in module.state_dict().items()
    }


def as_arrays(module: nn.Module) -> dict[str, NDArray[Any]]:
    return {name: value.cpu().numpy() for name, value in module.state_dict().items()}


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as stored:
            names = stored.keys()
            return {name: stored.get_tensor(name) for name in names}, stored.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise InputError(f"cannot read {path} ({error})") from None
