"""Checks of what Python callers pass, which the command line's own types make needless."""

from numbers import Integral
from os import PathLike
from pathlib import Path

from sillnet_edge.errors import InputError


def require_count(name: str, value: object, least: int = 0) -> None:
    """None stands for the default."""
    if value is not None and not (isinstance(value, Integral) and least <= int(value) < 2**31):
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}")


def require_path(value: object, of: str) -> Path:
    if not isinstance(value, str | PathLike):
        raise InputError(f"{of} must be a path, not {type(value).__name__}")
    return Path(value)
