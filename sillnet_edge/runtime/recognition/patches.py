"""Small samples of a frame, by which things are followed and changes noticed with no network."""

from typing import NamedTuple, cast

import cv2
import numpy as np

from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.resize import resize_roughly

Shift = tuple[float, float]  # pixels across and down

_SIDE, _REACH = 24, 8  # samples across a box, and around it in a search
_LEAST_LIKENESS = 0.8  # a correlation
_MOST_CHANGE = 0.2  # of a patch's contrast, in any one place
_THUMBNAIL = 96, 64
_NOISE, _NOTICEABLE = 6, 0.2  # levels; a share of the frame's mean level


def _sample(rgb: Pixels, box: Box, shift: Shift, around: int = 0) -> Pixels:
    """At one cost, whatever the box's size. The frame's edge is repeated outside."""
    across, down = (box.x2 - box.x1) / _SIDE / 2, (box.y2 - box.y1) / _SIDE / 2
    start, side = 0.5 - 2 * around, _SIDE + 2 * around
    left, top = box.x1 + shift[0] + start * across - 0.5, box.y1 + shift[1] + start * down - 0.5
    to_frame = np.array([[across, 0, left], [0, down, top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(rgb, to_frame, (2 * side, 2 * side), None, flags, cv2.BORDER_REPLICATE)
    return cast(Pixels, cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA))


def _summit(before: float, peak: float, after: float) -> float:
    """Of the parabola through three samples, from the middle one."""
    return (after - before) / (2 * (2 * peak - before - after) + 1e-6)


class Patch(NamedTuple):
    """How a box looked."""

    box: Box
    pixels: Pixels

    @classmethod
    def of(cls, rgb: Pixels, box: Box) -> "Patch":
        return cls(box, _sample(rgb, box, (0, 0)))

    def locate(self, rgb: Pixels, expected: Shift) -> Shift | None:
        """How far it has moved, if that is about as expected and it looks much the same."""
        window, wanted = (
            cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
            for pixels in (_sample(rgb, self.box, expected, _REACH), self.pixels)
        )
        likeness = cv2.matchTemplate(window, wanted, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(likeness)
        if best < _LEAST_LIKENESS or not (0 < x < 2 * _REACH and 0 < y < 2 * _REACH):
            return None
        across = x - _REACH + _summit(*likeness[y, x - 1 : x + 2].tolist())
        down = y - _REACH + _summit(*likeness[y - 1 : y + 2, x].tolist())
        x1, y1, x2, y2 = self.box
        return expected[0] + across * (x2 - x1) / _SIDE, expected[1] + down * (y2 - y1) / _SIDE

    def is_unchanged(self, rgb: Pixels, shift: Shift) -> bool:
        """In every place and colour, so that a look-alike cannot take over a name."""
        change = cv2.blur(cv2.absdiff(_sample(rgb, self.box, shift), self.pixels), (3, 3)).max()
        return bool(change < _MOST_CHANGE * np.ptp(self.pixels))

    def is_in(self, rgb: Pixels, expected: Shift) -> bool:
        shift = self.locate(rgb, expected)
        return shift is not None and self.is_unchanged(rgb, shift)


def overall_shift(first: Pixels, second: Pixels) -> Shift:
    """Of most of the picture, as when the camera pans."""
    grays = (resize_roughly(rgb, *_THUMBNAIL)[..., 1].astype(np.float32) for rgb in (first, second))
    (across, down), _ = cv2.phaseCorrelate(next(grays), next(grays))
    return across * first.shape[1] / _THUMBNAIL[0], down * len(first) / _THUMBNAIL[1]


class SceneChange:
    """Tells a cut, or a thing that turns up at once, from the motion that a video has had so far."""

    _CUT, _SUDDEN = 0.35, 0.001  # shares of the frame; the latter beyond twice the usual

    def __init__(self) -> None:
        self._last: Pixels | None = None
        self._usual = 0.0

    def is_sudden(self, rgb: Pixels) -> bool:
        """Call it with every frame."""
        now = resize_roughly(rgb, *_THUMBNAIL)
        last, self._last = self._last, now
        if last is None:
            return True
        least = _NOISE + _NOTICEABLE * sum(cv2.mean(now)) / 3
        alike = cv2.inRange(cv2.absdiff(last, now), np.zeros(3), np.full(3, least))
        change, usual = 1 - cv2.countNonZero(alike) / alike.size, self._usual
        self._usual = (usual + change) / 2
        return change > min(self._CUT, 2 * usual + self._SUDDEN)
