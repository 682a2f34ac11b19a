"""The crop rules, shared by training, evaluation, enrolment and the camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.foreground import SIDE_FOR_MANY, Foreground
from sillnet_edge.vision.geometry import Box, around
from sillnet_edge.vision.resize import resize, stretch


@dataclass(frozen=True)
class CropRule:
    size: int
    margin: float = 0.06  # of the box's side, added on each side

    def cut(self, frame: Pixels, box: Box | None = None) -> Pixels:
        """The network's input for `box`, or for a picture that is a crop already."""
        return stretch(self.patch(frame, box), self.size)

    def cut_batch(self, crops: Pixels) -> Pixels:
        """The inputs for crops of one size."""
        is_cut = crops.shape[1:3] == (self.size, self.size)
        return crops if is_cut else np.stack(list(map(self.cut, crops)))

    def patch(self, frame: Pixels, box: Box | None) -> Pixels:
        """The box and its margin at full resolution, with the frame's edge repeated outside."""
        height, width = frame.shape[:2]
        if box is None or box == (0, 0, width, height):
            return frame
        dx, dy = round((box.x2 - box.x1) * self.margin), round((box.y2 - box.y1) * self.margin)
        x1, y1, x2, y2 = box.x1 - dx, box.y1 - dy, box.x2 + dx, box.y2 + dy
        patch = frame[max(y1, 0) : y2, max(x1, 0) : x2]
        outside = max(-y1, 0), max(y2 - height, 0), max(-x1, 0), max(x2 - width, 0)
        if any(outside):
            patch = cast(Pixels, cv2.copyMakeBorder(patch, *outside, cv2.BORDER_REPLICATE))
        return patch


_UNSEEN = 0.2  # of its length: how far a faint part may reach beyond what was found of it
_SURFACE_AROUND = 0.08  # of a box's length, so that its rim is surface


@dataclass(frozen=True)
class ThingRule(CropRule):
    """The crop rule for solid things: a phone shot on a bench and a tight crop come out alike."""

    def cut(self, frame: Pixels, box: Box | None = None) -> Pixels:
        """Stretched half way to a square, which keeps its shape and spends more input on it."""
        patch = self.patch(frame, box or plain_part(frame))
        height, width = patch.shape[:2]
        narrow = max(1, round(self.size * (min(height, width) / max(height, width)) ** 0.5))
        small = resize(patch, *((self.size, narrow) if width > height else (narrow, self.size)))
        edges = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
        return _padded(small, self.size, edges.mean(0).tolist())

    def cut_batch(self, crops: Pixels) -> Pixels:
        return np.stack(list(map(self.cut, crops)))


@dataclass(frozen=True)
class BenchRule(ThingRule):
    """What models of objects from before the finder were trained on: every crop is cut again."""

    def cut(self, frame: Pixels, box: Box | None = None) -> Pixels:
        """The part, unstretched, on a square of the surface's colour."""
        patch = frame if box is None else around(frame, box, _SURFACE_AROUND)
        foreground = Foreground(patch)
        if part := foreground.main_part():
            patch = around(patch, part.box, self.margin + _UNSEEN * part.faintness)
        elif small := _small_part(patch):
            return self.cut(around(patch, small, 1))
        scale = self.size / max(patch.shape[:2])
        across, down = (max(1, round(length * scale)) for length in patch.shape[1::-1])
        return _padded(resize(patch, across, down), self.size, foreground.colour)


def _padded(picture: Pixels, size: int, colour: Sequence[float]) -> Pixels:
    down, across = picture.shape[:2]
    left, top = (size - across) // 2, (size - down) // 2
    borders = top, size - down - top, left, size - across - left
    return cast(Pixels, cv2.copyMakeBorder(picture, *borders, cv2.BORDER_CONSTANT, value=colour))


def plain_part(rgb: Pixels) -> Box | None:
    """Where the one part is, if the rest of the picture is a plain surface."""
    foreground = Foreground(rgb)
    if (part := foreground.main_part()) is None:
        return _small_part(rgb)
    if not foreground.is_plain_around(part):
        return None
    return part.box.grown(_UNSEEN * part.faintness, rgb)


def _small_part(rgb: Pixels) -> Box | None:
    """In a large picture, one that only a closer survey can see."""
    side = max(rgb.shape)
    part = Foreground(rgb, SIDE_FOR_MANY).main_part() if side > 2 * SIDE_FOR_MANY else None
    is_small = part and max(part.box.x2 - part.box.x1, part.box.y2 - part.box.y1) < side / 6
    return part.box if part and is_small else None
