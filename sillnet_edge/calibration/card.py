"""Finds a gray card in a frame, measures it, and says why a measurement cannot be trusted."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.calibration.colour import tint
from sillnet_edge.errors import CardError
from sillnet_edge.support.arrays import Floats, Mask, Pixels
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.resize import resize

MID_GRAY = 118.0  # an 18% card in sRGB
_CLIPPED_LEVEL, _MOST_CLIPPED = 253, 0.02
_DARKEST = 32  # for the strongest channel: a strongly coloured light may leave another near 0
_MOST_UNEVEN = 0.4  # from the darkest cell to the brightest, over the mean
_MOST_MOVED = 0.06  # of the mean, in any cell
_MOST_DRIFT = 0.12  # from the first third of the frames to the last
_CELLS = 4

_SEARCH_SIDE = 240
_EDGE = 0.045  # a change of log level over three pixels that ends a surface
_SMALLEST_SHARE = 0.012
_CHART_PATCHES, _PATCH_SHARE = 12, 0.0004
_ROI_HINT = "give --roi X,Y,W,H"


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
        intact = cv2.countNonZero(cv2.inRange(pixels, (0,) * 3, (_CLIPPED_LEVEL - 1,) * 3))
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


class _Surface(NamedTuple):
    inside: Box  # a box well within it
    share: float  # of the frame
    squareness: float  # how much of its bounding box it fills
    sides: int  # of the frame, that it touches
    rgb: Floats


def find_card(frame: Pixels) -> Box:
    """The middle of the plain surface that is most like a card: central, compact and mid-toned.

    Colour counts for little, since the light may have any.
    """
    height, width = frame.shape[:2]
    scale = min(1, _SEARCH_SIDE / (height * width) ** 0.5)
    small = resize(frame, max(1, round(width * scale)), max(1, round(height * scale)))
    surfaces = _plain_surfaces(small)
    patches = [s for s in surfaces if s.squareness > 0.8 and not s.sides and s.share < 0.03]
    if sum(1 / 2 < s.share / np.median([p.share for p in patches]) < 2 for s in patches) >= (
        _CHART_PATCHES
    ):
        raise CardError(f"this looks like a chart of many patches: {_ROI_HINT} of a gray one")
    large = [surface for surface in surfaces if surface.share >= _SMALLEST_SHARE]
    if not large:
        raise CardError(f"no card was found: hold it nearer and in the middle, or {_ROI_HINT}")
    scene = np.array(cv2.mean(small)[:3], np.float32)
    best = max(large, key=lambda surface: _likeness(surface, scene, small.shape)).inside
    x1, y1, x2, y2 = (round(edge / scale) for edge in best)
    return Box(x1, y1, min(max(x2, x1 + 1), width), min(max(y2, y1 + 1), height))


def _plain_surfaces(small: Pixels) -> list[_Surface]:
    logs = cv2.GaussianBlur(np.log(small + np.float32(24)), (5, 5), 1)
    steps = cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(2)
    plain = (steps < _EDGE + np.quantile(steps, 0.2)).astype(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(plain, connectivity=4)
    height, width = plain.shape
    surfaces = []
    for label, (x, y, across, down, area) in enumerate(stats.tolist()):
        if label and area >= _PATCH_SHARE * plain.size:
            inside = _box_within(labels == label)
            sides = (x == 0) + (y == 0) + (x + across == width) + (y + down == height)
            rgb = np.array(cv2.mean(inside.within(small))[:3], np.float32)
            surfaces.append(_Surface(inside, area / plain.size, area / (across * down), sides, rgb))
    return surfaces


def _box_within(mask: Mask) -> Box:
    padded = np.pad(mask, 1).astype(np.uint8)
    depth = cv2.distanceTransform(padded, cv2.DIST_C, 3)[1:-1, 1:-1]
    deepest = np.argwhere(depth >= 0.95 * depth.max())
    y, x = deepest[np.abs(deepest - deepest.mean(0)).sum(1).argmin()].tolist()
    reach = int(0.7 * (depth[y, x] - 1))
    return Box(x - reach, y - reach, x + reach + 1, y + reach + 1)


def _likeness(surface: _Surface, scene: Floats, shape: tuple[int, ...]) -> float:
    x, y = surface.inside.centre
    off_centre = np.hypot(x / shape[1] - 0.5, y / shape[0] - 0.5)
    # Either the camera has evened out the light, or the whole scene shares its level and colour.
    brightness = min(
        abs(np.log((surface.rgb.mean() + 8) / (usual + 8))) for usual in (MID_GRAY, scene.mean())
    )
    colour = min(np.abs(tint(surface.rgb) - usual).max() for usual in (1, tint(scene)))
    # A wall runs out of the frame all round, and has the card as a hole in it.
    outline = surface.squareness**2 * 0.4 ** max(0, surface.sides - 1)
    penalty = (off_centre / 0.35) ** 2 + 2 * brightness**2 + 3 * colour
    return float(min(surface.share, 0.1) ** 0.5 * outline * np.exp(-penalty))
