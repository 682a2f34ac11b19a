"""Lifts a part from its photo, so that it can be laid on another surface."""

from math import atan2, degrees

import cv2
import numpy as np

from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.kinds.objects.subject import CROP_SHARE, cover_of, find_subject
from sillnet_edge.support.arrays import Floats, Mask, Pixels
from sillnet_edge.vision.foreground import Foreground
from sillnet_edge.vision.geometry import whole

_SHADOW_EDGE, _SHADOW_TINT, _DEEPEST_SHADOW = 0.09, 0.12, 0.45  # as shares of the surface's level
_LEAST_SOLID = 0.45
_MIDDLE = 0.84


class Cutout:
    """A picture as two layers: the part, and the shade and faint detail that it lays on a surface."""

    def __init__(self, example: Example) -> None:
        self.colours = example.pixels[..., :3].astype(np.float32)
        self.drawn, photo = example.drawn, example.pixels
        self.surface: list[float] | None = None  # its colour, if it is plain
        self.shade = np.ones_like(self.colours)
        cover: Floats | None = None
        if example.drawn:
            cover = np.asarray(photo[..., 3] / 255, np.float32)
        elif part := (bench := Foreground(photo)).lone_part():
            self.surface = bench.colour
            surface = cv2.resize(bench.surface, photo.shape[1::-1]).clip(4)
            self.shade = np.asarray((self.colours / surface).clip(0, 1.3), np.float32)
            cover = _without_shadow(part.mask, self.shade)
        elif (subject := find_subject(photo)) and subject.box.area > CROP_SHARE * whole(photo).area:
            cover = cover_of(photo, subject.box)
        self.is_outlined = cover is not None and bool((cover > 0.5).any())
        self.cover = cover if cover is not None and self.is_outlined else _middle(photo)
        x, y, across, down = cv2.boundingRect((self.cover > 0.5).view(np.uint8))
        self.centre, self.extent = (x + across / 2, y + down / 2), max(across, down)
        moments = cv2.moments(self.cover)
        # Of its long axis, in degrees clockwise.
        self.slant = degrees(atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])) / 2


def _middle(photo: Pixels) -> Floats:
    """Where the thing is in a photo that is taken for a crop of it."""
    y, x = np.ogrid[-1 : 1 : photo.shape[0] * 1j, -1 : 1 : photo.shape[1] * 1j]
    return np.asarray(abs(x) ** 3 + abs(y) ** 3 < _MIDDLE**3, np.float32)


def _without_shadow(mask: Mask, shade: Floats) -> Floats:
    """A shadow has the surface's colour, and fades into it with no edge."""
    inside = cv2.resize(mask.astype(np.uint8) * 255, shade.shape[1::-1]) > 127
    level = shade.mean(2)
    kernel = np.ones((3, 3), np.uint8)
    is_smooth = cv2.morphologyEx(level, cv2.MORPH_GRADIENT, kernel) < _SHADOW_EDGE
    is_shadow = is_smooth & (np.ptp(shade, axis=2) < _SHADOW_TINT) & (level > _DEEPEST_SHADOW)
    open_ground = np.pad(~inside | is_shadow, 1, constant_values=True).astype(np.uint8)
    labels = cv2.connectedComponents(open_ground, connectivity=4)[1]
    solid = (labels != labels[0, 0])[1:-1, 1:-1].astype(np.float32)
    # A part of the surface's own colour would go with its shadow, and leave a ghost.
    if solid.sum() < _LEAST_SOLID * inside.sum():
        outlines, _ = cv2.findContours(
            inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        cv2.drawContours(solid, outlines, -1, (1,), cv2.FILLED)
    return np.asarray((cv2.blur(solid, (3, 3)) * 1.5 - 0.5).clip(0, 1) ** 2, np.float32)
