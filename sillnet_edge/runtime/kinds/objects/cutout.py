"""Lifts a part from its photo, so that it can be laid on another surface."""

import cv2
import numpy as np

from sillnet_edge.data.examples import Example
from sillnet_edge.support.arrays import Floats, Mask
from sillnet_edge.vision.foreground import Foreground

_SHADOW_EDGE, _SHADOW_TINT, _DEEPEST_SHADOW = 0.09, 0.12, 0.45  # as shares of the surface's level
_LEAST_SOLID = 0.45


class Cutout:
    """A picture as two layers: the part, and the shade and faint detail that it lays on a surface."""

    def __init__(self, example: Example) -> None:
        self.colours = example.pixels[..., :3].astype(np.float32)
        self.drawn = example.drawn
        height, width = self.colours.shape[:2]
        self.centre, self.extent = (width / 2, height / 2), float(max(height, width))
        self.cover: Floats | None = None  # None if the part could not be told from its surface
        self.surface: list[float] = [128.0] * 3
        self.shade = np.ones_like(self.colours)
        if example.drawn:
            self.cover = np.asarray(example.pixels[..., 3] / 255, np.float32)
        elif part := (foreground := Foreground(example.pixels)).main_part():
            self.centre = part.box.centre
            self.extent = max(part.box.x2 - part.box.x1, part.box.y2 - part.box.y1)
            self.surface = foreground.colour
            surface = cv2.resize(foreground.surface, (width, height)).clip(4)
            self.shade = np.asarray((self.colours / surface).clip(0, 1.3), np.float32)
            self.cover = _without_shadow(part.mask, self.shade)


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
