"""The one crop rule, shared by training, evaluation, enrolment and the camera."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, cast

import cv2

from sillnet_edge.arrays import Pixels

# Bilinear sampling starts to skip source pixels beyond this reduction.
_BILINEAR_REACH = 1.4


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


def stretch(picture: Pixels, size: int) -> Pixels:
    """Resize to a square, antialiased. Stretching spends every input pixel on a wide subject."""
    height, width = picture.shape[:2]
    across, down = ceil(width / size / _BILINEAR_REACH), ceil(height / size / _BILINEAR_REACH)
    # A whole-number reduction is several times faster than INTER_AREA at any other ratio.
    resized = cv2.resize(picture, (size * across, size * down), interpolation=cv2.INTER_LINEAR)
    if across > 1 or down > 1:
        resized = cv2.resize(resized, (size, size), interpolation=cv2.INTER_AREA)
    return cast(Pixels, resized)


@dataclass(frozen=True)
class CropRule:
    size: int
    margin: float = 0.06  # of the box's side, added on each side

    def cut(self, frame: Pixels, box: Box | None = None) -> Pixels:
        """The network's input for `box`, or for a picture that is a crop already."""
        return stretch(self.patch(frame, box), self.size)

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
