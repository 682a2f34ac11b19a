"""Decides what a training run learns, and finds the user's mistakes before torch is loaded."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sillnet_edge import dataset
from sillnet_edge.dataset import UNKNOWN, ClassFiles
from sillnet_edge.errors import InputError
from sillnet_edge.examples import Example, load_examples, named_by_camera, read_examples
from sillnet_edge.manifest import MAX_CLASSES
from sillnet_edge.model import Model
from sillnet_edge.progress import track
from sillnet_edge.samples import sample_signs

logger = logging.getLogger(__name__)

_SPLITS = {"train", "val", "valid", "test"}


@dataclass
class Syllabus:
    classes: dict[str, list[Example]] = field(default_factory=dict)
    unknown: list[Example] = field(default_factory=list)

    def add(self, name: str, examples: list[Example]) -> None:
        if examples:
            (self.unknown if name == UNKNOWN else self.classes.setdefault(name, [])).extend(
                examples
            )

    def add_stored(self, model: Model, enrolled_only: bool) -> None:
        manifest = model.manifest
        stored = {entry.name: entry.pictures for entry in manifest.classes} | {
            UNKNOWN: manifest.unknown
        }
        for name, pictures in stored.items():
            self.add(
                name, load_examples(model, [p for p in pictures if p.enrolled or not enrolled_only])
            )
        _check_count(len(self.classes))


def from_samples() -> Syllabus:
    return Syllabus({name: [Example(np.asarray(sign))] for name, sign in sample_signs().items()})


def from_folder(data: Path, kind: str | None) -> Syllabus:
    found = dataset.scan(data)
    if (
        "train" in found
        and set(found) <= _SPLITS
        and any(p.is_dir() for p in (data / "train").iterdir())
    ):
        logger.info("Using %s, and leaving the other splits alone", data / "train")
        return from_folder(data / "train", kind)
    _check_count(len(found) - (UNKNOWN in found))
    if kind is None:
        _refuse_loose_photos(data, found)
    syllabus = Syllabus()
    for name, files in track(found.items(), "Reading pictures"):
        syllabus.add(name, read_examples(files.loose, drawn=True) + read_examples(files.filed))
    if not syllabus.classes:
        raise InputError(f"{data} has only things to reject: add a picture of each class")
    if kind is None:
        _refuse_photo_classes(syllabus)
    return syllabus


def _check_count(classes: int) -> None:
    if classes > MAX_CLASSES:
        raise InputError(f"that makes {classes} classes, and a model holds at most {MAX_CLASSES}")


def _refuse_loose_photos(data: Path, found: dict[str, ClassFiles]) -> None:
    if photos := [
        path for files in found.values() for path in files.loose if named_by_camera(path)
    ]:
        raise InputError(
            f"{photos[0].name} looks like a photo, but a loose file in {data} is a class's drawing: "
            "move photos into a folder per class, or give --kind symbols"
        )


def _refuse_photo_classes(syllabus: Syllabus) -> None:
    """A few classes with no drawing are fine among many. If most have none, they may be solid things."""
    undrawn = [
        name for name, examples in syllabus.classes.items() if not any(e.drawn for e in examples)
    ]
    if 2 * len(undrawn) > len(syllabus.classes):
        raise InputError(
            f"{len(undrawn)} of {len(syllabus.classes)} classes have photos but no drawing, such as "
            f"{undrawn[0]!r}: add a drawing of each or, if they show flat signs, labels or logos, "
            "give --kind symbols"
        )
