"""Writes that a kill or a full disk cannot leave half done."""

import hashlib
import os
import secrets
from itertools import chain, count
from pathlib import Path
from typing import TypeVar

import msgspec

from sillnet_edge.errors import InputError

_PARTIAL_SUFFIX = ".partial"
_LARGEST_FILE = 2 << 30  # no ONNX graph can be larger
_Record = TypeVar("_Record")


class _Version(msgspec.Struct):
    format: int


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


def to_json(record: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record))


def write_json(path: Path, record: msgspec.Struct) -> None:
    write_atomically(path, to_json(record))


def read_versioned(path: Path, layout: type[_Record], newest_format: int) -> _Record:
    """A JSON file whose `format` says whether this release understands the rest."""
    text = read_plain_file(path)
    try:
        version = msgspec.json.decode(text, type=_Version).format
        if version > newest_format:
            raise InputError(
                f"{path} has format {version}, and this sillnet-edge reads up to {newest_format}: "
                "upgrade it"
            )
        return msgspec.json.decode(text, type=layout)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged or not sillnet-edge's ({error})") from None


def read_plain_file(path: Path) -> bytes:
    """The folder may be a stranger's, so not a pipe, a device, or a link out of it."""
    if not path.is_file():
        raise InputError(f"{path} is missing: copy the whole folder again")
    if not path.resolve().is_relative_to(path.parent.resolve()):
        raise InputError(f"{path} links to outside its folder: copy the folder with cp -rL")
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is damaged: it is over {_LARGEST_FILE >> 30} GB")
    return path.read_bytes()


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
