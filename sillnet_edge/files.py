"""Writes that a kill or a full disk cannot leave half done."""

import hashlib
import os
import secrets
from itertools import chain, count
from pathlib import Path

from sillnet_edge.errors import InputError

_PARTIAL_SUFFIX = ".partial"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{_PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def remove_partial_files(folder: Path) -> None:
    """What a killed writer left. Call it only while no other can be at work."""
    for partial in folder.glob(f".{'[0-9a-f]' * 16}{_PARTIAL_SUFFIX}"):
        partial.unlink()


def require_new(path: Path) -> Path:
    """Ready to be written: its folder exists and it does not."""
    if path.exists():
        raise InputError(f"{path} exists already: choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def unused_path(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(candidate for candidate in chain([path], numbered) if not candidate.exists())
