"""One self-contained HTML page about an evaluation."""

import base64
import heapq
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader

from sillnet_edge.data.examples import load_examples
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.evaluation.scores import Evaluation, Tally, Trial, evaluate
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.store.atomic import write_atomically
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.io import encode_png
from sillnet_edge.vision.resize import stretch

# Each band's name, and the value at which the next begins.
_BRIGHTNESS = {"very dark": 30, "dark": 60, "ordinary": 170, "bright": 256}
_CAST = {"neutral": 1.15, "slight": 1.4, "strong": float("inf")}
_THRESHOLDS = tuple(round(0.05 * step, 2) for step in range(4, 19))
_MOST_MISTAKES, _MOST_CONFUSIONS = 48, 20
_THUMBNAIL = 64


def light_bands(rgb: Pixels) -> tuple[str, str]:
    """Brightness is the mean level. Cast is how unequal the channels' highlights are."""
    pixels = stretch(rgb, 24).reshape(-1, 3)
    highlights = np.sort(pixels, axis=0)[-len(pixels) // 20] + 4.0
    return _band(_BRIGHTNESS, pixels.mean()), _band(_CAST, highlights.max() / highlights.min())


def _band(bands: dict[str, int] | dict[str, float], value: float) -> str:
    return list(bands)[bisect(list(bands.values()), value)]


def _data_url(pixels: Pixels) -> str:
    return (
        "data:image/png;base64,"
        + base64.b64encode(encode_png(stretch(pixels, _THUMBNAIL))).decode()
    )


def write_report(photos: str | Path, recognizer: Recognizer, path: Path) -> Evaluation:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page, so name it like report.html, not {path.name}")
    report = Report(recognizer.model)
    evaluation = evaluate(photos, recognizer, report.observe)
    report.write(path, evaluation)
    return evaluation


class Report:
    """Pass `observe` to `evaluate`, then `write`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.by_brightness = {name: Tally() for name in _BRIGHTNESS}
        self.by_cast = {name: Tally() for name in _CAST}
        self._confusions: Counter[tuple[str, str]] = Counter()
        self._passing: dict[str, Counter[float]] = defaultdict(Counter)
        self._mistakes: list[tuple[float, str, str, str, str]] = []

    def observe(self, trial: Trial) -> None:
        reading = trial.reading
        is_right = trial.is_class and reading.nearest == trial.folder
        outcome = "right" if is_right else "wrong" if trial.is_class else "false"
        self._passing[outcome].update(t for t in _THRESHOLDS if reading.score >= t)
        if trial.is_class:
            brightness, cast = light_bands(trial.rgb)
            self.by_brightness[brightness].add(trial)
            self.by_cast[cast].add(trial)
        if is_right or not (trial.is_class or reading.label):
            return
        self._confusions[trial.folder, reading.nearest] += 1
        if len(self._mistakes) < _MOST_MISTAKES or reading.score > self._mistakes[0][0]:
            mistake = (
                reading.score,
                trial.folder,
                reading.nearest,
                trial.path.name,
                _data_url(trial.rgb),
            )
            keep = heapq.heappush if len(self._mistakes) < _MOST_MISTAKES else heapq.heappushpop
            keep(self._mistakes, mistake)

    def write(self, path: Path, evaluation: Evaluation) -> None:
        shown = {name for mistake in self._mistakes for name in mistake[1:3]}
        pictures = {
            entry.name: _data_url(load_examples(self._model, entry.pictures[:1])[0].pixels)
            for entry in self._model.manifest.classes
            if entry.name in shown
        }
        templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        templates.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"  # noqa: RUF001
        page = templates.get_template("report.html").render(
            evaluation=evaluation,
            classes=sorted(
                evaluation.per_class.items(), key=lambda item: item[1].nearest / item[1].images
            ),
            brightness=self.by_brightness.items(),
            cast=self.by_cast.items(),
            confusions=self._confusions.most_common(_MOST_CONFUSIONS),
            thresholds=_THRESHOLDS,
            passing=self._passing,
            mistakes=sorted(self._mistakes, reverse=True),
            pictures=pictures,
        )
        write_atomically(path, page.encode(errors="replace"))
