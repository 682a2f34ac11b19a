"""Scores a model on a folder of photos per class, without holding the photos."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from sillnet_edge.data import folders
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.recognition.results import Reading
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.names import clean_name
from sillnet_edge.support.progress import track
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.io import DETAIL, read_rgb

_DECODERS = 4
_CROPS_AT_ONCE = 64
_NOTHING_FOUND = Reading(None, "", 0.0, Box(0, 0, 0, 0))


class Trial(NamedTuple):
    path: Path
    folder: str
    is_class: bool  # if not, the photo should be rejected
    rgb: Pixels
    reading: Reading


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

    def add(self, trial: Trial) -> None:
        if trial.is_class:
            self.overall.add(trial)
            self.per_class[trial.folder].add(trial)
        else:
            self.rejects.add(trial)
            self.reject_folders.add(trial.folder)

    def as_json(self) -> dict[str, Any]:
        return self.overall.as_json() | {
            "images": self.overall.images + self.rejects.images,
            "false_names": self.rejects.share(self.rejects.named),
            "per_class": {name: tally.as_json() for name, tally in self.per_class.items()},
            "rejected_folders": sorted(self.reject_folders),
        }


def evaluate(
    photos: str | Path, recognizer: Recognizer, observe: Callable[[Trial], None] | None = None
) -> Evaluation:
    """Photos are crops if the recogniser's region is "full". Otherwise the best find in each counts."""
    evaluation, classes = Evaluation(), set(recognizer.classes)
    are_crops = recognizer.stream.region == "full"

    def decode(chunk: list[tuple[str, Path]]) -> list[tuple[str, Path, Pixels]]:
        return [
            (folder, path, read_rgb(path, DETAIL) if are_crops else read_rgb(path))
            for folder, path in chunk
        ]

    def trials() -> Iterator[Trial]:
        for chunk in _ahead(decode, _listing(Path(photos)), _CROPS_AT_ONCE if are_crops else 1):
            pictures = [rgb for _, _, rgb in chunk]
            readings = (
                recognizer.classify_many(pictures)
                if are_crops
                else [_best(recognizer, pictures[0])]
            )
            for (folder, path, rgb), reading in zip(chunk, readings, strict=True):
                yield Trial(path, folder, folder in classes, rgb, reading)

    for trial in track(trials(), "Scoring"):
        evaluation.add(trial)
        if observe:
            observe(trial)
    if not evaluation.overall.images + evaluation.rejects.images:
        raise InputError(
            f"{photos} has no folders of pictures: give one folder per class, as in stop/1.jpg"
        )
    return evaluation


def _best(recognizer: Recognizer, rgb: Pixels) -> Reading:
    objects = recognizer.process(rgb, track=False).objects
    return max(
        objects, key=lambda reading: (bool(reading.label), reading.score), default=_NOTHING_FOUND
    )


def _listing(photos: Path) -> Iterator[tuple[str, Path]]:
    for folder in folders.class_folders(folders.photos_to_score(photos)):
        name = clean_name(folder.name)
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
