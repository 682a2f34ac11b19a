"""The whole job on the sample signs: train, export, and run on a moving scene under changing light."""

import logging
from collections.abc import Iterator, Sequence
from math import acos, cos, pi, sin
from pathlib import Path
from textwrap import fill

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from sillnet_edge.data.samples import sample_signs, speed_limit
from sillnet_edge.export.precision import export
from sillnet_edge.runtime import pipeline
from sillnet_edge.runtime.editing.enrolment import enroll
from sillnet_edge.runtime.feed import Feed
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.overlay import annotate
from sillnet_edge.runtime.outputs.saving import open_saver
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.results import Reading
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.store.atomic import unused_path
from sillnet_edge.support.arrays import Pixels, unit
from sillnet_edge.train.commands import train
from sillnet_edge.vision.fonts import label_font
from sillnet_edge.vision.lens import Intrinsics

logger = logging.getLogger(__name__)

_WIDTH, _HEIGHT, _FRAMES, _BAY = 640, 360, 160, 190
_LENS, _DISTANCE, _SIGN_WIDTH = Intrinsics(600, 600, 320, 180), 2.0, 0.3  # the last two in metres
_TURNED = "caution"
# Red, green and blue gains: daylight, sodium lamps, near darkness, blue dusk, and glare.
_LIGHTS = np.array(
    [(1, 1, 1), (1, 0.72, 0.36), (0.2, 0.17, 0.2), (0.36, 0.5, 0.85), (1.45, 1.45, 1.35)]
)


class Aisle(Source):
    """A camera that travels along shelves with a sign on each upright.

    One sign is turned, and one is a speed limit that the model has not been taught.
    """

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        self._signs = [
            (_printed(sign), -65 if name == _TURNED else random.uniform(-12, 12))
            for name, sign in sample_signs().items()
        ]
        self._signs.insert(3, (_printed(speed_limit(60)), 0))
        wall = Image.new("RGB", (_BAY * (len(self._signs) + 1), _HEIGHT), "#b9b7ae")
        pen = ImageDraw.Draw(wall)
        for floor in (110, 230, 350):
            left = 0
            while left < wall.width:
                width, height, tone = random.integers((35, 35, 120), (90, 90, 200)).tolist()
                pen.rectangle(
                    (left, floor - height, left + width, floor),
                    (tone, tone * 3 // 4, tone // 2),
                    "#543",
                )
                left += width + int(random.integers(4, 40))
            pen.rectangle((0, floor, wall.width, floor + 9), "#c8641e")
        for place in range(1, len(self._signs) + 1):
            pen.rectangle((_BAY * place - 7, 0, _BAY * place + 7, _HEIGHT), "#3c4c64")
        self._wall = np.asarray(wall)
        self._noise = random.normal(0, 2, (_HEIGHT + _FRAMES, _WIDTH, 1))

    def _view(self, left: int) -> Pixels:
        """The signs swing out from the shelves, each by its own angle."""
        view = Image.fromarray(self._wall[:, left : left + _WIDTH])
        for place, (sign, turn) in enumerate(self._signs, 1):
            centre = np.array([[_BAY * place - left, 110 + 130 * (place % 2)]])
            if abs(centre[0, 0] - _WIDTH / 2) < _WIDTH / 2 + _BAY / 2:
                swing, spin = (
                    cv2.Rodrigues(np.radians(axis))[0]
                    for axis in ([0, 35 * (-1) ** place, 0], [0, 0, turn])
                )
                axes = (swing @ spin)[:, :2] * _SIGN_WIDTH / sign.shape[1]
                corner = _LENS.rays(centre)[0] * _DISTANCE - axes @ sign.shape[1::-1] / 2
                to_view = _LENS.matrix @ np.column_stack([axes, corner])
                posed = Image.fromarray(cv2.warpPerspective(sign, to_view, (_WIDTH, _HEIGHT)))
                view.paste(posed, mask=posed)
        return np.asarray(cv2.GaussianBlur(np.asarray(view), (0, 0), 0.6), np.uint8)

    def __iter__(self) -> Iterator[Frame]:
        return map(self.frame, range(_FRAMES))

    def frame(self, index: int) -> Frame:
        progress = index / (_FRAMES - 1)
        view = self._view(round(progress * (self._wall.shape[1] - _WIDTH)))
        gains = [
            np.interp(progress, np.linspace(0, 1, len(_LIGHTS)), channel) for channel in _LIGHTS.T
        ]
        shade = np.linspace(
            0.85 + 0.15 * sin(4 * pi * progress), 0.85 + 0.15 * cos(3 * pi * progress), _WIDTH
        )
        lit = view * (shade[:, None] * gains) + self._noise[index : index + _HEIGHT]
        return Frame(lit.clip(0, 255).astype(np.uint8), index / self.fps, "demo", None, _LENS)


def _printed(drawing: Image.Image) -> Pixels:
    """Cut to its ink, and small enough for a warp not to alias."""
    ink = drawing.crop(drawing.getchannel("A").getbbox())
    return np.asarray(ImageOps.contain(ink, (128, 128), Image.Resampling.LANCZOS))


def _explained(rgb: Pixels, readings: Sequence[Reading]) -> Pixels:
    """With the axes of each pose, and the reason for each refusal."""
    picture = cv2.cvtColor(annotate(rgb, readings), cv2.COLOR_RGB2BGR)  # so that x is red
    for reading in readings:
        if reading.orientation:
            *axis, cosine = reading.orientation
            turn = 2 * acos(cosine) * unit(np.array(axis))
            centre = np.array(reading.position)
            cv2.drawFrameAxes(picture, _LENS.matrix, np.zeros(4), turn, centre, _SIGN_WIDTH / 3, 2)
    image = Image.fromarray(picture[..., ::-1])
    for reading in filter(_is_look_alike, readings):
        place, text = (
            (reading.box.centre[0], reading.box.y2 + 4),
            fill(f"unknown: {reading.reason}", 28),
        )
        ImageDraw.Draw(image).text(
            place, text, "white", label_font(13), "ma", stroke_width=2, stroke_fill="black"
        )
    return np.asarray(image)


def _is_look_alike(reading: Reading) -> bool:
    return reading.label is None and "differs at" in (reading.reason or "")


class _Commentary(Output):
    """Says what is seen, and keeps one annotated frame from each light after the first."""

    def __init__(self) -> None:
        self.stills: list[Pixels] = []
        self._refused: set[int | None] = set()

    def send(self, update: Update) -> None:
        readings = update.result.objects
        appeared = {event.track for event in update.result.events if event.type == "appeared"}
        for reading in readings:
            if reading.track in appeared and reading.position:
                where = f"{reading.position[2]:.2f} m away, turned by {reading.angle:.0f}°"
                logger.info("Frame %d: %s, %s", update.number, reading.label, where)
            is_central = abs(reading.box.centre[0] - _WIDTH / 2) < _BAY
            if is_central and _is_look_alike(reading) and reading.track not in self._refused:
                self._refused.add(reading.track)
                logger.info("Frame %d: unknown: %s", update.number, reading.reason)
        if (update.number + 1) % (_FRAMES // 4) == 0:
            self.stills.append(_explained(update.frame.rgb, readings))


def run_demo(folder: Path) -> tuple[Path, Path]:
    """Returns a picture and a video."""
    model = folder / "model"
    train(None, model, width=_SIGN_WIDTH)
    enroll(_TURNED, [], model, any_rotation=True)
    for agreement in export(model).agreements:
        logger.info("%s", agreement)
    picture, video = unused_path(folder / "demo.jpg"), unused_path(folder / "demo.mp4")
    aisle, commentary = Aisle(), _Commentary()
    with Recognizer(model) as recognizer, open_saver(video, aisle) as saver:
        pipeline.run([Feed(recognizer, aisle)], [commentary, saver])
    stills = commentary.stills
    Image.fromarray(np.vstack([np.hstack(stills[:2]), np.hstack(stills[2:])])).save(
        picture, quality=85
    )
    return picture, video
