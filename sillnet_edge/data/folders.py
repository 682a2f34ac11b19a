"""Understands a DATA folder: which files are drawings, which are photos, and of which class."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from sillnet_edge.data.drawings import looks_drawn
from sillnet_edge.errors import InputError
from sillnet_edge.store.folder import has_model
from sillnet_edge.support.names import UNKNOWN, clean_name, printable, spelt_as
from sillnet_edge.vision.io import (
    PDF_SUFFIXES,
    UNREAD_SUFFIXES,
    how_to_convert,
    is_picture,
    is_vector,
    read_rgba,
)

logger = logging.getLogger(__name__)

_MOST_WARNINGS = 5
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass
class ClassFiles:
    loose: list[Path] = field(default_factory=list)  # beside the folders: drawings, as a rule
    filed: list[Path] = field(default_factory=list)  # in the class's folder


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """In order. Links are followed, but not round in a circle."""
    if not folder.is_dir() or (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as listing:
        entries = sorted((e.name, e.is_dir()) for e in listing if not _is_hidden(e.name))
    for name, is_folder in entries:
        yield from files_under(folder / name, above | {real}) if is_folder else [folder / name]


def pictures_under(folder: Path, documents: bool = False) -> list[Path]:
    """A PDF counts only with `documents`: among frames or test photos, it is a note."""
    files = list(files_under(folder))
    pictures = [
        p for p in files if is_picture(p) and (documents or p.suffix.lower() not in PDF_SUFFIXES)
    ]
    unread = _unread(files, pictures)
    for path in unread[:_MOST_WARNINGS]:
        _warn_once(f"{printable(str(path))} is left out. It {how_to_convert(path)}")
    if len(unread) > _MOST_WARNINGS:
        _warn_once(f"In all, {len(unread)} such files in {printable(str(folder))} are left out")
    return pictures


def _unread(files: Sequence[Path], pictures: Sequence[Path]) -> list[Path]:
    """Pictures in other formats, unless each has a readable twin, as a raw file has its JPEG."""
    others = [path for path in files if path.suffix.lower() in UNREAD_SUFFIXES]
    twins = {path.with_suffix("") for path in pictures} if others else ()
    return [path for path in others if path.with_suffix("") not in twins]


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)


def unwrapped(folder: Path) -> Path:
    """Unzipping leaves a folder whose one entry is the real one."""
    filled = [entry for entry in class_folders(folder) if _has_pictures(entry)]
    if len(filled) != 1 or loose_pictures(folder) or filled[0].name.lower() in (*SPLITS, UNKNOWN):
        return folder
    [inner], own = filled, filled[0].name.casefold()
    loose = [path for paths in loose_pictures(inner).values() for path in paths]
    # One class's own pictures are photos, or are numbered, or are named after it.
    named = [
        p for p in loose if own not in p.stem.casefold() and not re.fullmatch(r"[\d\W_]+", p.stem)
    ]
    has_drawings = len(named) > 1 and all(
        is_vector(p) or looks_drawn(read_rgba(p, 512)) for p in named[:3]
    )
    if not (has_drawings or (not loose and any(map(_has_pictures, class_folders(inner))))):
        return folder
    logger.info("Taking the classes from within %s", printable(str(inner)))
    return unwrapped(inner)


def _has_pictures(folder: Path) -> bool:
    return not has_model(folder) and any(map(is_picture, files_under(folder)))


def class_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: give a folder of pictures")
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def scan(folder: Path) -> dict[str, ClassFiles]:
    """Classes by name, in order. Folders with no pictures are not classes, and nor are models."""
    found: dict[str, ClassFiles] = defaultdict(ClassFiles)
    entries, drawings = class_folders(folder), loose_pictures(folder)
    for entry in entries:
        if not has_model(entry) and (pictures := pictures_under(entry, documents=True)):
            found[spelt_as(clean_name(entry.name), drawings)].filed += pictures
    for name, paths in drawings.items():
        found[name].loose += paths
    if not found:
        raise InputError(f"{folder} has no pictures: add one per class, such as stop.png")
    return dict(sorted(found.items()))


def loose_pictures(folder: Path) -> dict[str, list[Path]]:
    """One that cannot be read is refused, since its class would be missing."""
    found = defaultdict(list)
    files = sorted(p for p in folder.iterdir() if not (p.is_dir() or _is_hidden(p.name)))
    pictures = list(filter(is_picture, files))
    if unread := _unread(files, pictures):
        raise InputError(f"{unread[0]} {how_to_convert(unread[0])}")
    for path in pictures:
        found[clean_name(path.stem)].append(path)
    return found


def splits(folder: Path) -> dict[str, Path]:
    """Its train, val and test folders, if they hold folders of pictures. A class may be a train."""
    named = {
        SPLITS[entry.name.lower()]: entry
        for entry in class_folders(folder)
        if entry.name.lower() in SPLITS
    }
    nested = [entry for entry in named.values() if any(map(_has_pictures, class_folders(entry)))]
    others = (
        e for e in class_folders(folder) if e not in named.values() and e.name.lower() != UNKNOWN
    )
    stands_alone = not any(map(_has_pictures, others))
    if not nested and stands_alone and {"train", "val"} <= set(named):
        raise InputError(f"{named['train']} has no folder per class: make one for each")
    return named if len(nested) > 1 or (nested and stands_alone) else {}


def photos_to_score(folder: Path) -> Path:
    """Of a folder of splits, the test photos or else the validation ones."""
    if not (found := splits(folder := unwrapped(folder))):
        return folder
    if not (chosen := found.get("test") or found.get("val")):
        raise InputError(f"{folder} has no val or test folder: give {found['train']} to score that")
    logger.info("Scoring on %s", chosen)
    return chosen


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
