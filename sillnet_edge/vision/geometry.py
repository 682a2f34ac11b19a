"""Boxes. It needs no OpenCV."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sillnet_edge.errors import InputError
from sillnet_edge.support.arrays import Doubles, Pixels


class Box(NamedTuple):
    """Source pixels; `x2` and `y2` are one past the last."""

    x1: int
    y1: int
    x2: int
    y2: int

    @property
    def area(self) -> int:
        return (self.x2 - self.x1) * (self.y2 - self.y1)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x1 + self.x2) / 2, (self.y1 + self.y2) / 2

    def shared_area(self, other: "Box") -> int:
        across = min(self.x2, other.x2) - max(self.x1, other.x1)
        return max(0, across) * max(0, min(self.y2, other.y2) - max(self.y1, other.y1))

    def iou(self, other: "Box") -> float:
        shared = self.shared_area(other)
        return shared / (self.area + other.area - shared)

    def gap(self, other: "Box") -> int:
        """Negative if they overlap."""
        return max(self.x1 - other.x2, other.x1 - self.x2, self.y1 - other.y2, other.y1 - self.y2)

    def grown(self, margin: float, frame: Pixels) -> "Box":
        """By a share of its longer side, as far as the frame reaches."""
        extra, (height, width) = (
            round(margin * max(self.x2 - self.x1, self.y2 - self.y1)),
            frame.shape[:2],
        )
        x2, y2 = min(width, self.x2 + extra), min(height, self.y2 + extra)
        return Box(max(0, self.x1 - extra), max(0, self.y1 - extra), x2, y2)

    def adjusted(self, moves: Sequence[float], frame: Pixels) -> "Box":
        """Each edge moved by a share of its side, within the frame. It never becomes empty."""
        edges = np.array(self) + np.multiply(moves, [self.x2 - self.x1, self.y2 - self.y1] * 2)
        box = Box(*edges.round().clip(0, frame.shape[1::-1] * 2).astype(int).tolist())
        return box if box.x1 < box.x2 and box.y1 < box.y2 else self

    def within(self, frame: Pixels) -> Pixels:
        height, width = frame.shape[:2]
        if min(self) < 0 or self.x2 > width or self.y2 > height:
            raise InputError(
                f"the region {self.as_option()} reaches outside a {width}x{height} frame"
            )
        return frame[self.y1 : self.y2, self.x1 : self.x2]

    def as_option(self) -> str:
        return f"{self.x1},{self.y1},{self.x2 - self.x1},{self.y2 - self.y1}"


def shared_areas(first: Sequence[Box], second: Sequence[Box]) -> Doubles:
    """Of each pair: a row for each of the first."""
    a, b = np.array(first, float).reshape(-1, 1, 4), np.array(second, float).reshape(-1, 4)
    sides = (np.minimum(a[..., 2:], b[:, 2:]) - np.maximum(a[..., :2], b[:, :2])).clip(0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def ious(first: Sequence[Box], second: Sequence[Box]) -> Doubles:
    shared = shared_areas(first, second)
    areas = np.add.outer([box.area for box in first], [box.area for box in second])
    return np.asarray(shared / (areas - shared))


def enclosing(boxes: Sequence[Box]) -> Box:
    x1, y1, x2, y2 = zip(*boxes, strict=True)
    return Box(min(x1), min(y1), max(x2), max(y2))


def parse_box(text: str | Sequence[int], others: str = "") -> Box:
    """From X,Y,W,H, as text or numbers. `others` is what else the option takes, for the message."""
    if isinstance(text, Box):
        return text
    if not isinstance(text, str):
        text = ",".join(
            str(number).removesuffix(".0") for number in np.ravel(np.array(text, object))
        )
    if not (
        match := re.fullmatch(
            r"(\d{1,9}),(\d{1,9}),([1-9]\d{0,8}),([1-9]\d{0,8})", text.replace(" ", "")
        )
    ):
        raise InputError(f"{text!r} is not a region: use {others}X,Y,W,H in pixels")
    x, y, width, height = map(int, match.groups())
    return Box(x, y, x + width, y + height)


def around(picture: Pixels, box: Box, margin: float) -> Pixels:
    """The box with as much of its margin, a share of its longer side, as the picture has."""
    return box.grown(margin, picture).within(picture)


def whole(picture: Pixels) -> Box:
    return Box(0, 0, picture.shape[1], picture.shape[0])
