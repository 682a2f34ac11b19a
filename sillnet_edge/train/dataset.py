"""Decides what a training run learns, and finds the user's mistakes before torch is loaded."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sillnet_edge.data import folders
from sillnet_edge.data.examples import (
    Example,
    load_examples,
    named_by_camera,
    photo_example,
    read_examples,
)
from sillnet_edge.data.folders import UNKNOWN, ClassFiles
from sillnet_edge.data.samples import sample_signs
from sillnet_edge.errors import InputError
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import MAX_CLASSES, Kind
from sillnet_edge.support.progress import track
from sillnet_edge.vision.io import DETAIL, is_svg, read_rgb


@dataclass
class TrainingSet:
    classes: dict[str, list[Example]] = field(default_factory=dict)
    unknown: list[Example] = field(default_factory=list)
    kind: Kind = "symbols"
    validation: dict[str, list[Example]] = field(default_factory=dict)  # never learnt from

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


def from_samples() -> TrainingSet:
    return TrainingSet({name: [Example(np.asarray(sign))] for name, sign in sample_signs().items()})


def from_folder(data: Path, kind: Kind | None) -> TrainingSet:
    splits = folders.splits(data)
    found = _beside_splits(data, splits) if splits else folders.scan(data)
    _check_count(len(found) - (UNKNOWN in found))
    if kind is None:
        _refuse_loose_photos(data, found)
    has_loose = any(files.loose for files in found.values())
    training_set = _read(found, kind or ("symbols" if has_loose else "objects"))
    if not training_set.classes:
        raise InputError(f"{data} has only things to reject: add a picture of each class")
    # Photos are cut differently for each kind, so a wrong first guess means reading them again.
    if kind is None and (evident := _evident_kind(training_set, found)) != training_set.kind:
        training_set = _read(found, evident)
    if training_set.kind == "objects" and "val" in splits:
        training_set.validation = read_validation(splits["val"], training_set)
    return training_set


def _beside_splits(data: Path, splits: dict[str, Path]) -> dict[str, ClassFiles]:
    """The train folder, with any drawings and things to reject that lie beside it."""
    drawings = folders.loose_pictures(data)
    if not (drawings or "train" in splits):
        raise InputError(f"{data} has {next(iter(splits.values())).name} but no train folder")
    found = folders.scan(splits["train"]) if "train" in splits else {}
    for name, paths in drawings.items():
        found.setdefault(name, ClassFiles()).loose += paths
    if rejects := folders.pictures_under(data / UNKNOWN):
        found.setdefault(UNKNOWN, ClassFiles()).filed += rejects
    return dict(sorted(found.items()))


def has_only_photos(data: Path) -> bool:
    """A guess from the files' names alone."""
    pictures = folders.pictures_under(data)
    return bool(pictures) and not any(p.suffix.lower() in (".png", ".svg") for p in pictures)


def read_validation(folder: Path, training_set: TrainingSet) -> dict[str, list[Example]]:
    return {
        name: [photo_example(read_rgb(path, DETAIL), training_set.kind) for path in files.filed]
        for name, files in folders.scan(folders.photos_to_score(folder)).items()
        if name in training_set.classes
    }


def _read(found: dict[str, ClassFiles], kind: Kind) -> TrainingSet:
    training_set = TrainingSet(kind=kind)
    for name, files in track(found.items(), "Reading pictures"):
        loose = read_examples(files.loose, kind, drawn=kind == "symbols")
        training_set.add(name, loose + read_examples(files.filed, kind))
    return training_set


def _check_count(classes: int) -> None:
    if classes > MAX_CLASSES:
        raise InputError(f"that makes {classes} classes, and a model holds at most {MAX_CLASSES}")


def _refuse_loose_photos(data: Path, found: dict[str, ClassFiles]) -> None:
    if photos := [
        path for files in found.values() for path in files.loose if named_by_camera(path)
    ]:
        raise InputError(
            f"{photos[0].name} looks like a photo, but a loose file in {data} is a class's drawing: "
            "move photos into a folder per class, or give --kind symbols or --kind objects"
        )


def _evident_kind(training_set: TrainingSet, found: dict[str, ClassFiles]) -> Kind:
    """A few classes with no drawing are fine among many, and so is a photo that looks drawn."""
    drawn = [
        name for name, examples in training_set.classes.items() if any(e.drawn for e in examples)
    ]
    if 2 * len(drawn) >= len(training_set.classes):
        return "symbols"
    meant = [
        path
        for name in drawn
        for path in (*found[name].loose, *(p for p in found[name].filed if is_svg(p)))
    ]
    if meant:
        raise InputError(
            f"{meant[0]} counts as a drawing, but most classes have only photos: move it into its "
            "class's folder or remove it, or give --kind objects (solid things) or --kind symbols"
        )
    return "objects"
