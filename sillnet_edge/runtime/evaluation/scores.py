"""Scores a model on a folder of photos per class, or on frames with boxes, without holding the pictures."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from sillnet_edge.data import folders
from sillnet_edge.data.annotations import IGNORE, Frames, read_annotations
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.evaluation.matching import match_boxes
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.results import Reading
from sillnet_edge.support.arguments import require_path
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.names import clean_name, spelt_as
from sillnet_edge.support.progress import track
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.io import DETAIL, read_rgb

_DECODERS = 4
_CROPS_AT_ONCE = 64
NOWHERE = ""  # the folder of a name that was given where there is no box
_NOTHING_FOUND = Reading(None, "", 0.0, Box(0, 0, 0, 0), reason="nothing was found there")


class Trial(NamedTuple):
    path: Path
    folder: str
    is_class: bool  # if not, the photo should be rejected
    rgb: Pixels  # the photo, or the whole frame
    reading: Reading
    box: Box | None = None  # in the frame: the true one, or that of a name given to nothing

    @property
    def crop(self) -> Pixels:
        return self.box.within(self.rgb) if self.box else self.rgb

    @property
    def is_misnamed(self) -> bool:
        return self.reading.label not in (None, self.folder)

    @property
    def is_missed(self) -> bool:
        return self.is_class and self.reading.label is None


Batch = Callable[[], list[Trial]]  # recognises some pictures that have been read


@dataclass
class Tally:
    images: int = 0
    nearest: int = 0  # the right class was the nearest
    named: int = 0  # with the right name, for a class; with any name, for things to reject

    def add(self, trial: Trial) -> None:
        label = trial.reading.label
        self.images += 1
        self.nearest += trial.reading.nearest == trial.folder
        self.named += label == trial.folder if trial.is_class else label is not None

    def share(self, count: int) -> float | None:
        return count / self.images if self.images else None

    def as_json(self) -> dict[str, Any]:
        return {
            "images": self.images,
            "accuracy": self.share(self.nearest),
            "recall": self.share(self.named),
        }


@dataclass
class Evaluation:
    overall: Tally = field(default_factory=Tally)
    rejects: Tally = field(default_factory=Tally)
    per_class: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    reject_folders: set[str] = field(default_factory=set)
    names: int = 0  # that were given, right or wrong
    frames: int | None = None  # if the trials are the boxes of whole frames

    def add(self, trial: Trial) -> None:
        self.names += trial.reading.label is not None
        if trial.is_class:
            self.overall.add(trial)
            self.per_class[trial.folder].add(trial)
        elif trial.folder != NOWHERE:
            self.rejects.add(trial)
            self.reject_folders.add(trial.folder)

    def as_json(self) -> dict[str, Any]:
        return self.overall.as_json() | {
            "images": self.overall.images + self.rejects.images,
            "frames": self.frames,
            "precision": self.overall.named / self.names if self.names else None,
            "false_names": self.rejects.share(self.rejects.named),
            "per_class": {name: tally.as_json() for name, tally in self.per_class.items()},
            "rejected_folders": sorted(self.reject_folders),
        }


def evaluate(photos: str | Path, recognizer: Recognizer) -> Evaluation:
    """With no boxes, photos are crops if the recogniser's region is "full", and else the best find counts."""
    if not hasattr(recognizer, "process"):
        raise InputError("evaluate takes an open Recognizer: give Recognizer(model, region=...)")
    evaluation = Evaluation()
    for batch in batches(require_path(photos, "photos"), recognizer, evaluation):
        for trial in batch():
            evaluation.add(trial)
    return evaluation


def batches(photos: Path, recognizer: Recognizer, evaluation: Evaluation) -> Iterator[Batch]:
    """It notes the number of frames in `evaluation`, and expects the trials to be added to it."""
    are_crops = recognizer.stream.region == "full"

    def decode(chunk: list[tuple[str, Path]]) -> list[tuple[str, Path, Pixels]]:
        return [
            (name, path, read_rgb(path, DETAIL if are_crops and name else None))
            for name, path in chunk
        ]

    if frames := read_annotations(photos):
        evaluation.frames = len(frames)
        chunks = _ahead(decode, (("", path) for path in frames), 1)
        for [(_, path, rgb)] in track(chunks, "Scoring frames", len(frames)):
            yield partial(_box_trials, recognizer, frames, path, rgb)
        return
    for chunk in track(
        _ahead(decode, _listing(photos, recognizer.classes), _CROPS_AT_ONCE if are_crops else 1),
        "Scoring",
    ):
        yield partial(_photo_trials, recognizer, chunk)
    if not evaluation.overall.images + evaluation.rejects.images:
        raise InputError(
            f"{photos} has no folders of pictures and no boxes: give one folder per class, as in stop/1.jpg"
        )


def _box_trials(recognizer: Recognizer, frames: Frames, path: Path, rgb: Pixels) -> list[Trial]:
    classes, truths = (
        recognizer.engine.bank.classes,
        frames[path].in_frame(path, rgb.shape[1], len(rgb)),
    )
    readings, strays = match_boxes(truths, recognizer.process(rgb, track=False).objects)
    return [
        Trial(path, name, name in classes, rgb, readings.get(place, _NOTHING_FOUND), box)
        for place, (name, box) in enumerate(truths)
        if name != IGNORE
    ] + [Trial(path, NOWHERE, False, rgb, stray, stray.box) for stray in strays]


def _photo_trials(recognizer: Recognizer, chunk: list[tuple[str, Path, Pixels]]) -> list[Trial]:
    classes, pictures = recognizer.engine.bank.classes, [rgb for *_, rgb in chunk]
    are_crops = recognizer.stream.region == "full"
    readings = recognizer.classify_many(pictures) if are_crops else [_best(recognizer, pictures[0])]
    return [
        Trial(path, folder, folder in classes, rgb, reading)
        for (folder, path, rgb), reading in zip(chunk, readings, strict=True)
    ]


def _best(recognizer: Recognizer, rgb: Pixels) -> Reading:
    objects = recognizer.process(rgb, track=False).objects
    return max(
        objects, key=lambda reading: (bool(reading.label), reading.score), default=_NOTHING_FOUND
    )


def _listing(photos: Path, classes: Collection[str]) -> Iterator[tuple[str, Path]]:
    for folder in folders.class_folders(folders.photos_to_score(photos)):
        name = spelt_as(clean_name(folder.name), classes)
        yield from ((name, path) for path in folders.pictures_under(folder))


def _ahead(
    work: Callable[[list[Any]], list[Any]], items: Iterator[Any], size: int
) -> Iterator[list[Any]]:
    """Like Executor.map over chunks, but only a few chunks ahead, so that memory stays flat."""
    with ThreadPoolExecutor(_DECODERS) as pool:
        pending: deque[Future[list[Any]]] = deque()
        while chunk := list(islice(items, size)):
            pending.append(pool.submit(work, chunk))
            if len(pending) > _DECODERS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
