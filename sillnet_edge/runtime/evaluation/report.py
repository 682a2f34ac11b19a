"""One self-contained HTML page about an evaluation."""

import base64
import io
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from PIL import Image, ImageDraw

from sillnet_edge.data.examples import load_examples
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.evaluation.light_bands import (
    BRIGHTNESS,
    CAST,
    UNTOLD,
    highlights,
    light_bands,
)
from sillnet_edge.runtime.evaluation.scores import Evaluation, Tally, Trial, batches
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.store.atomic import write_atomically
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.fonts import label_font

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_MOST_CROPS, _MOST_FRAMES, _MOST_CONFUSIONS = 48, 24, 20
_THUMBNAIL, _FRAME_SIDE = 96, 800
_TITLE = b"<title>sillnet-edge evaluation</title>"
_WRONG, _MISSED = "#ff3b30", "#ffcc00"


def write_report(photos: str | Path, recognizer: Recognizer, path: Path) -> Evaluation:
    _require_ours(path)
    engine, report = recognizer.engine, _Report(recognizer.model)
    banks = [engine.bank, *(Bank.load(engine.model, threshold) for threshold in THRESHOLDS)]
    evaluations = [Evaluation() for _ in banks]
    # Each row of the threshold table is a run at that threshold, so the two cannot disagree.
    for batch in batches(Path(photos), recognizer, evaluations[0]):
        runs = engine.at_each(banks, batch)
        report.observe(runs[0])
        for evaluation, trials in zip(evaluations, runs, strict=True):
            for trial in trials:
                evaluation.add(trial)
    write_atomically(path, report.render(evaluations).encode(errors="replace"))
    return evaluations[0]


def _require_ours(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page, so name it like report.html, not {path.name}")
    if path.exists():
        with path.open("rb") as file:
            if _TITLE not in file.read(400):
                raise InputError(f"{path} exists and is not an earlier report: choose another name")


def _data_url(picture: Image.Image, side: int) -> str:
    picture.thumbnail((side, side))
    form = "PNG" if picture.mode == "RGBA" else "JPEG"
    picture.save(encoded := io.BytesIO(), form, quality=85)
    return f"data:image/{form.lower()};base64,{base64.b64encode(encoded.getvalue()).decode()}"


class _Gallery:
    """The worst few. Each class's worst comes before any class's second."""

    def __init__(self, most: int) -> None:
        self._most, self.count = most, 0
        self.entries: list[tuple[float, Trial, str]] = []

    def offer(self, badness: float, trial: Trial, draw: Callable[[], str]) -> None:
        self.count += 1
        entry = badness, trial._replace(rgb=trial.rgb[:0, :0].copy()), ""
        entries, ranks, seen = (
            sorted([*self.entries, entry], key=lambda e: -e[0]),
            [],
            Counter[str](),
        )
        for _, kept, _ in entries:
            seen[kept.folder] += 1
            ranks.append(seen[kept.folder])
        best = sorted(range(len(entries)), key=ranks.__getitem__)[: self._most]
        self.entries = [(*entries[n][:2], entries[n][2] or draw()) for n in sorted(best)]


class _Report:
    def __init__(self, model: Model) -> None:
        firsts = {entry.name: entry.pictures[:1] for entry in model.manifest.classes}
        self._model, self._names = model, firsts.keys()
        self._picture: Callable[[str], Pixels] = lambda name: (
            load_examples(model, firsts[name])[0].pixels
        )
        self._highlights = cache(lambda name: highlights(self._picture(name)))
        self._by_brightness = {name: Tally() for name in BRIGHTNESS}
        self._by_cast = {name: Tally() for name in (*CAST, UNTOLD)}
        self._confusions: Counter[tuple[str, str]] = Counter()
        self._misnamed, self._missed = _Gallery(_MOST_CROPS), _Gallery(_MOST_CROPS)
        self._frames = _Gallery(_MOST_FRAMES)

    def observe(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            self._observe(trial)
        if faults := [t for t in trials if t.box and (t.is_misnamed or t.is_missed)]:
            badness = sum(3 if fault.is_misnamed else 1 for fault in faults)
            self._frames.offer(badness, faults[0], lambda: _marked(faults))

    def _observe(self, trial: Trial) -> None:
        if trial.is_class:
            brightness, cast = light_bands(trial.crop, self._highlights(trial.folder))
            self._by_brightness[brightness].add(trial)
            self._by_cast[cast].add(trial)
        if trial.is_misnamed:
            self._confusions[trial.folder, trial.reading.nearest] += 1
        if trial.is_misnamed or trial.is_missed:
            gallery = self._misnamed if trial.is_misnamed else self._missed
            gallery.offer(
                trial.reading.score,
                trial,
                lambda: _data_url(Image.fromarray(trial.crop), _THUMBNAIL),
            )

    def render(self, evaluations: Sequence[Evaluation]) -> str:
        trials = [trial for _, trial, _ in self._misnamed.entries + self._missed.entries]
        shown = {name for trial in trials for name in (trial.folder, trial.reading.nearest)}
        templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        templates.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"  # noqa: RUF001
        scores: list[dict[str, Any]] = [evaluation.as_json() for evaluation in evaluations]
        return templates.get_template("report.html").render(
            model=self._model.manifest.id,
            scores=scores[0],
            at_thresholds=zip(("As run", *THRESHOLDS), scores, strict=True),
            misnamed=self._misnamed,
            missed=self._missed,
            frames=self._frames,
            classes=sorted(
                evaluations[0].per_class.items(), key=lambda c: c[1].named / c[1].images
            ),
            brightness=self._by_brightness.items(),
            cast=self._by_cast.items(),
            confusions=self._confusions.most_common(_MOST_CONFUSIONS),
            pictures={
                name: _data_url(Image.fromarray(self._picture(name)), _THUMBNAIL)
                for name in shown & self._names
            },
        )


def _marked(faults: Sequence[Trial]) -> str:
    frame = Image.fromarray(rgb := faults[0].rgb)
    frame.thumbnail((_FRAME_SIDE, _FRAME_SIDE))
    pen, zoom = ImageDraw.Draw(frame), frame.width / rgb.shape[1]
    for fault in faults:
        assert fault.box
        x1, y1, x2, y2 = (zoom * edge for edge in fault.box)
        colour, text = (
            (_WRONG, f"not {fault.reading.label}") if fault.is_misnamed else (_MISSED, fault.folder)
        )
        pen.rectangle((x1, y1, x2, y2), outline=colour, width=3)
        pen.text(
            (x1, max(0, y1 - 22)), text, colour, label_font(18), stroke_width=2, stroke_fill="black"
        )
    return _data_url(frame, _FRAME_SIDE)
