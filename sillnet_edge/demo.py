"""The whole job on the sample signs: train, export, and run on a moving scene under changing light."""

import logging
from collections.abc import Iterator
from math import cos, pi, sin
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from sillnet_edge.data.samples import sample_signs
from sillnet_edge.export.precision import export
from sillnet_edge.runtime import pipeline
from sillnet_edge.runtime.feed import Feed
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.overlay import annotate
from sillnet_edge.runtime.outputs.saving import open_saver
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.store.atomic import unused_path
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.train.commands import train

logger = logging.getLogger(__name__)

_WIDTH, _HEIGHT, _FRAMES, _BAY = 640, 360, 160, 190
# Red, green and blue gains: daylight, sodium lamps, near darkness, blue dusk, and glare.
_LIGHTS = np.array(
    [(1, 1, 1), (1, 0.72, 0.36), (0.2, 0.17, 0.2), (0.36, 0.5, 0.85), (1.45, 1.45, 1.35)]
)


class Aisle(Source):
    """A camera that travels along shelves with a sign on each upright."""

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        signs = list(sample_signs().values())
        self._wall = Image.new("RGB", (_BAY * (len(signs) + 1), _HEIGHT), "#b9b7ae")
        pen = ImageDraw.Draw(self._wall)
        for floor in (110, 230, 350):
            left = 0
            while left < self._wall.width:
                width, height, tone = random.integers((35, 35, 120), (90, 90, 200)).tolist()
                pen.rectangle(
                    (left, floor - height, left + width, floor),
                    (tone, tone * 3 // 4, tone // 2),
                    "#543",
                )
                left += width + int(random.integers(4, 40))
            pen.rectangle((0, floor, self._wall.width, floor + 9), "#c8641e")
        for place, sign in enumerate(signs, 1):
            x, side = _BAY * place, int(random.integers(48, 96))
            pen.rectangle((x - 7, 0, x + 7, _HEIGHT), "#3c4c64")
            posed = sign.rotate(random.uniform(-12, 12), Image.Resampling.BICUBIC, expand=True)
            posed = posed.resize(
                (round(side * random.uniform(0.8, 1)), side), Image.Resampling.LANCZOS
            )
            self._wall.paste(
                posed, (x - posed.width // 2, 70 + 120 * (place % 2) + side // 4), posed
            )

    def __iter__(self) -> Iterator[Frame]:
        random = np.random.default_rng(1)
        for index in range(_FRAMES):
            progress = index / (_FRAMES - 1)
            left = round(progress * (self._wall.width - _WIDTH))
            view = self._wall.crop((left, 0, left + _WIDTH, _HEIGHT)).filter(
                ImageFilter.GaussianBlur(0.7)
            )
            gains = [
                np.interp(progress, np.linspace(0, 1, len(_LIGHTS)), channel)
                for channel in _LIGHTS.T
            ]
            shade = np.linspace(
                0.85 + 0.15 * sin(4 * pi * progress), 0.85 + 0.15 * cos(3 * pi * progress), _WIDTH
            )
            lit = np.asarray(view) * shade[:, None] * gains + random.normal(
                0, 2, (_HEIGHT, _WIDTH, 1)
            )
            yield Frame(lit.clip(0, 255).astype(np.uint8), index / self.fps, "demo")


class _Stills(Output):
    """Keeps one annotated frame from each light after the first."""

    def __init__(self) -> None:
        self.frames: list[Pixels] = []

    def send(self, update: Update) -> None:
        for event in update.result.events:
            logger.info("Frame %d: %s %s", update.number, event.label, event.type)
        if (update.number + 1) % (_FRAMES // 4) == 0:
            self.frames.append(annotate(update.frame.rgb, update.result.objects))


def run_demo(folder: Path) -> tuple[Path, Path]:
    """Returns a picture and a video."""
    model = folder / "model"
    train(None, model)
    for agreement in export(model, "fp16").agreements:
        logger.info("%s", agreement)
    picture, video = unused_path(folder / "demo.jpg"), unused_path(folder / "demo.mp4")
    aisle, stills = Aisle(), _Stills()
    with Recognizer(model) as recognizer, open_saver(video, aisle) as saver:
        pipeline.run([Feed(recognizer, aisle)], [stills, saver])
    Image.fromarray(np.vstack([np.hstack(stills.frames[:2]), np.hstack(stills.frames[2:])])).save(
        picture, quality=85
    )
    return picture, video
