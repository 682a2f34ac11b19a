"""Measures a gray card, and says why a measurement cannot be trusted."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.errors import CardError
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.geometry import Box

MID_GRAY = 118.0  # an 18% card in sRGB
_CLIPPED_LEVEL, _MOST_CLIPPED = 253, 0.02
_DARKEST = 32  # for the strongest channel: a strongly coloured light may leave another near 0
_MOST_UNEVEN = 0.4  # from the darkest cell to the brightest, over the mean
_MOST_MOVED = 0.06  # of the mean, in any cell
_MOST_DRIFT = 0.12  # from the first third of the frames to the last
_CELLS = 4


class Measurement(NamedTuple):
    rgb: tuple[float, float, float]
    frames: int


class Patch(NamedTuple):
    """The card in one frame."""

    cells: Floats  # the mean colour of each cell of a coarse grid
    rgb: Floats
    clipped: float  # the share of pixels with a channel at the top of its range

    @classmethod
    def of(cls, frame: Pixels, box: Box) -> "Patch":
        pixels = box.within(frame)
        grid = (min(_CELLS, pixels.shape[1]), min(_CELLS, pixels.shape[0]))
        cells = cv2.resize(pixels.astype(np.float32), grid, interpolation=cv2.INTER_AREA)
        intact = cv2.countNonZero(
            cv2.inRange(pixels, np.zeros(3), np.full(3, _CLIPPED_LEVEL - 1.0))
        )
        rgb = np.array(cv2.mean(pixels)[:3], np.float32)
        return cls(np.asarray(cells, np.float32).reshape(-1, 3), rgb, 1 - intact / box.area)

    @property
    def is_clipped(self) -> bool:
        return self.clipped > _MOST_CLIPPED

    @property
    def is_even(self) -> bool:
        return self._unevenness <= _MOST_UNEVEN

    @property
    def _unevenness(self) -> float:
        return float(np.ptp(self.cells, axis=0).max() / max(_DARKEST, self.rgb.max()))

    def fault(self) -> str | None:
        """Why this is no usable card, and what to do about it."""
        if self.is_clipped:
            return (
                f"the card is clipped ({self.clipped:.0%} of its pixels, limit {_MOST_CLIPPED:.0%}): "
                "lower the exposure, or tilt the card out of the glare"
            )
        if (level := self.rgb.max()) < _DARKEST:
            return (
                f"the card is too dark (level {level:.0f} of 255, limit {_DARKEST}): "
                "raise the exposure, or add light"
            )
        if not self.is_even:
            return (
                f"the card is uneven (by {self._unevenness:.0%}, limit {_MOST_UNEVEN:.0%}): keep "
                "shadows, glare and fingers off it, and any --roi inside it"
            )
        return None


def measure(frames: Iterable[Pixels], box: Box) -> Measurement:
    patches = [Patch.of(frame, box) for frame in frames]
    cells = np.stack([patch.cells for patch in patches])
    levels = cells.mean(2)
    # Flicker changes all cells alike, and averages out. Movement changes their pattern.
    patterns = levels / np.maximum(levels.mean(1, keepdims=True), _DARKEST)
    moved = np.quantile(np.abs(patterns - np.median(patterns, 0)).max(1), 0.97)
    colours = np.stack([patch.rgb for patch in patches]).astype(np.float64)
    rgb, third = colours.mean(0), max(1, len(patches) // 3)
    drift = np.abs(colours[:third].mean(0) - colours[-third:].mean(0)).max() / max(_DARKEST, *rgb)
    mean = Patch(
        cells.mean(0), rgb.astype(np.float32), float(np.mean([p.clipped for p in patches]))
    )
    if moved > _MOST_MOVED and rgb.max() >= _DARKEST:
        raise CardError("the card moved, or something passed over it: stand it up and keep clear")
    if drift > _MOST_DRIFT:
        raise CardError(
            f"the card moved or the light changed (by {drift:.0%}, limit {_MOST_DRIFT:.0%}): "
            "wait until both are steady"
        )
    if fault := mean.fault():
        raise CardError(fault)
    red, green, blue = (round(level, 2) for level in rgb.tolist())
    return Measurement((red, green, blue), len(patches))
