"""Understands a DATA folder: which files are drawings, which are photos, and of which class."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from sillnet_edge.errors import InputError
from sillnet_edge.model import has_model
from sillnet_edge.pictures import is_picture

UNKNOWN = "_unknown"
_LONGEST_NAME = 255


@dataclass
class ClassFiles:
    loose: list[Path] = field(default_factory=list)  # beside the folders: always drawings
    filed: list[Path] = field(default_factory=list)  # in the class's folder


def class_name(text: str) -> str:
    """One spelling, since macOS writes accents in file names differently from a keyboard."""
    name = unicodedata.normalize("NFC", text).strip()
    # Control characters could drive a terminal; surrogates are bytes that are not text.
    is_text = not any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
    if not (is_text and 0 < len(name) <= _LONGEST_NAME):
        raise InputError(
            f"{text[:40]!r} cannot name a class: use 1 to {_LONGEST_NAME} characters of text"
        )
    return name


def pictures_under(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if is_picture(path)
        and path.is_file()
        and not any(map(_is_hidden, path.relative_to(folder).parts))
    )


def class_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: give a folder of pictures")
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def scan(folder: Path) -> dict[str, ClassFiles]:
    """Classes by name, in order. Folders with no pictures are not classes, and nor are models."""
    found: dict[str, ClassFiles] = defaultdict(ClassFiles)
    for entry in class_folders(folder):
        if not has_model(entry) and (pictures := pictures_under(entry)):
            found[class_name(entry.name)].filed += pictures
    for entry in sorted(folder.iterdir()):
        if is_picture(entry) and not entry.is_dir():
            found[class_name(entry.stem)].loose.append(entry)
    if not found:
        raise InputError(f"{folder} has no pictures: add one per class, such as stop.png")
    return dict(sorted(found.items()))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")
