"""Decides what a training run learns, and finds the user's mistakes before torch is loaded."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sillnet_edge.data import folders
from sillnet_edge.data.annotations import IGNORE, Frames, read_annotations
from sillnet_edge.data.examples import (
    Example,
    identified,
    load_examples,
    named_by_camera,
    photo_example,
    read_examples,
    source_name,
)
from sillnet_edge.data.folders import ClassFiles
from sillnet_edge.data.samples import sample_signs
from sillnet_edge.errors import InputError
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.editing.draft import Settings
from sillnet_edge.runtime.editing.update import own_settings, renamed_classes
from sillnet_edge.runtime.kinds.interface import Kind
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import MAX_CLASSES
from sillnet_edge.support.names import UNKNOWN, spelt_as
from sillnet_edge.support.progress import track
from sillnet_edge.vision.crop import CropRule
from sillnet_edge.vision.io import DETAIL, is_vector, read_rgb

logger = logging.getLogger(__name__)

_SMALLEST_BOX = 10  # pixels


@dataclass
class TrainingSet:
    classes: dict[str, list[Example]] = field(default_factory=dict)
    unknown: list[Example] = field(default_factory=list)
    kind: Kind = field(default_factory=lambda: kinds.named("symbols"))
    validation: dict[str, list[Example]] = field(default_factory=dict)  # never learnt from
    excluded: dict[str, list[Example]] = field(default_factory=dict)  # stored, but not learnt from
    unknown_files: list[Path] = field(default_factory=list)  # some may be whole frames
    removed: list[str] = field(default_factory=list)  # the ids of pictures that must not come back
    settings: dict[str, Settings] = field(default_factory=dict)

    def add(self, name: str, examples: list[Example]) -> None:
        for example in examples:
            if name == UNKNOWN:
                self.unknown.append(example)
            else:
                table = self.excluded if example.status == "excluded" else self.classes
                table.setdefault(name, []).append(example)

    def add_stored(self, model: Model, enrolled_only: bool) -> None:
        """The renames and removals that were made in the model apply to DATA too."""
        renamed, self.removed = renamed_classes(model.manifest), model.manifest.removed
        self.settings = own_settings(model.manifest)
        given, self.classes, self.unknown = self.classes | {UNKNOWN: self.unknown}, {}, []
        for name, examples in given.items():
            kept = [e for e in identified(name, examples) if e.id not in self.removed]
            if len(kept) < len(examples):
                logger.info(
                    "Leaving out %d removed pictures of %r", len(examples) - len(kept), name
                )
            if name in renamed:
                kept = [example._replace(filed_as=name) for example in kept]
            self.add(renamed.get(name, name), kept)
        for name, pictures in model.manifest.pictures().items():
            self.add(
                name, load_examples(model, [p for p in pictures if p.enrolled or not enrolled_only])
            )
        if not self.classes:
            raise InputError(
                "every picture in DATA was removed from the model: give --drop-enrolled"
            )
        _check_count(len(self.classes))


def from_samples() -> TrainingSet:
    return TrainingSet({name: [Example(np.asarray(sign))] for name, sign in sample_signs().items()})


def from_folder(data: Path, kind: Kind | None) -> TrainingSet:
    folders.class_folders(data)  # which refuses anything but a folder
    if frames := read_annotations(data, ["train"]):
        return _from_boxes(data, frames, kind)
    splits = folders.splits(data := folders.unwrapped(data))
    found = _beside_splits(data, splits) if splits else folders.scan(data)
    _check_count(len(found) - (UNKNOWN in found))
    if kind is None:
        _refuse_loose_photos(data, found)
    has_loose = any(files.loose for files in found.values())
    training_set = _read(found, kind or kinds.named("symbols" if has_loose else "objects"))
    if not training_set.classes:
        raise InputError(f"{data} has only things to reject: add a picture of each class")
    # Photos are cut differently for each kind, so a wrong first guess means reading them again.
    if kind is None and (evident := _evident_kind(training_set, found)) != training_set.kind:
        training_set = _read(found, evident)
    if not training_set.kind.from_drawings and "val" in splits:
        training_set.validation = read_validation(splits["val"], training_set)
    return training_set


def _from_boxes(data: Path, frames: Frames, kind: Kind | None) -> TrainingSet:
    """Each box is a photo of its class. Drawings may lie beside the frames."""
    loose = {
        name: ClassFiles(drawn)
        for name, paths in folders.loose_pictures(data).items()
        if (drawn := [path for path in paths if path not in frames])
    }
    training_set = _read(loose, kind or kinds.named("symbols" if loose else "objects"))
    for path, annotation in track(frames.items(), "Cutting out the boxes"):
        rgb = read_rgb(path)
        for name, box in annotation.in_frame(path, rgb.shape[1], len(rgb)):
            short, long = sorted(np.subtract(box[2:], box[:2]).tolist())
            if name != IGNORE and short >= max(_SMALLEST_BOX, long / 20):
                example = photo_example(CropRule(0).patch(rgb, box))._replace(
                    source=source_name(path)
                )
                training_set.add(UNKNOWN if name == "_other" else spelt_as(name, loose), [example])
    if not training_set.classes:
        raise InputError(f"{data} has no box of at least {_SMALLEST_BOX} px to learn from")
    _check_count(len(training_set.classes))
    return training_set


def _beside_splits(data: Path, splits: dict[str, Path]) -> dict[str, ClassFiles]:
    """The train folder, with any drawings and things to reject that lie beside it."""
    drawings = folders.loose_pictures(data)
    if not (drawings or "train" in splits):
        raise InputError(f"{data} has {next(iter(splits.values())).name} but no train folder")
    found = folders.scan(splits["train"]) if "train" in splits else {}
    found = {spelt_as(name, drawings): files for name, files in found.items()}
    for name, paths in drawings.items():
        found.setdefault(name, ClassFiles()).loose += paths
    beside = (entry for entry in folders.class_folders(data) if entry.name.lower() == UNKNOWN)
    if rejects := [path for entry in beside for path in folders.pictures_under(entry)]:
        found.setdefault(UNKNOWN, ClassFiles()).filed += rejects
    return dict(sorted(found.items()))


def read_validation(folder: Path, training_set: TrainingSet) -> dict[str, list[Example]]:
    return {
        name: [
            photo_example(read_rgb(path, DETAIL), training_set.kind.trim) for path in files.filed
        ]
        for name, files in folders.scan(folders.photos_to_score(folder)).items()
        if name in training_set.classes
    }


def _read(found: dict[str, ClassFiles], kind: Kind) -> TrainingSet:
    training_set = TrainingSet(kind=kind)
    for name, files in track(found.items(), "Reading pictures"):
        loose = read_examples(files.loose, kind.trim, drawn=kind.from_drawings)
        training_set.add(name, loose + read_examples(files.filed, kind.trim))
        training_set.unknown_files += files.filed * (name == UNKNOWN)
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
        return kinds.named("symbols")
    meant = [
        path
        for name in drawn
        for path in (*found[name].loose, *(p for p in found[name].filed if is_vector(p)))
    ]
    if meant:
        raise InputError(
            f"{meant[0]} counts as a drawing, but most classes have only photos: move it into its "
            "class's folder or remove it, or give --kind objects (solid things) or --kind symbols"
        )
    return kinds.named("objects")
