"""Understands a DATA folder: which files are drawings, which are photos, and of which class."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from sillnet_edge.errors import InputError
from sillnet_edge.store.folder import has_model
from sillnet_edge.store.manifest import UNKNOWN
from sillnet_edge.support.names import clean_name
from sillnet_edge.vision.io import is_picture

logger = logging.getLogger(__name__)

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass
class ClassFiles:
    loose: list[Path] = field(default_factory=list)  # beside the folders: drawings, as a rule
    filed: list[Path] = field(default_factory=list)  # in the class's folder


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
    if (folder / "images").is_dir() and any((folder / "labels").rglob("*.txt")):
        raise InputError(f"{folder} is laid out for detection: give a folder of crops per class")
    for entry in class_folders(folder):
        if not has_model(entry) and (pictures := pictures_under(entry)):
            found[clean_name(entry.name)].filed += pictures
    for name, paths in loose_pictures(folder).items():
        found[name].loose += paths
    if not found:
        raise InputError(f"{folder} has no pictures: add one per class, such as stop.png")
    return dict(sorted(found.items()))


def loose_pictures(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for entry in sorted(folder.iterdir()):
        if is_picture(entry) and not entry.is_dir():
            found[clean_name(entry.stem)].append(entry)
    return found


def splits(folder: Path) -> dict[str, Path]:
    """Its train, val and test folders, if they hold folders of pictures. A class may be a train."""
    named = {
        SPLITS[entry.name.lower()]: entry
        for entry in class_folders(folder)
        if entry.name.lower() in SPLITS
    }
    nested = [entry for entry in named.values() if any(map(pictures_under, class_folders(entry)))]
    others = (e for e in class_folders(folder) if e not in named.values() and e.name != UNKNOWN)
    stands_alone = not any(pictures_under(entry) for entry in others if not has_model(entry))
    if not nested and stands_alone and {"train", "val"} <= set(named):
        raise InputError(f"{named['train']} has no folder per class: make one for each")
    return named if len(nested) > 1 or (nested and stands_alone) else {}


def photos_to_score(folder: Path) -> Path:
    """Of a folder of splits, the test photos or else the validation ones."""
    if not (found := splits(folder)):
        return folder
    if not (chosen := found.get("test") or found.get("val")):
        raise InputError(f"{folder} has no val or test folder: give {found['train']} to score that")
    logger.info("Scoring on %s", chosen)
    return chosen


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
