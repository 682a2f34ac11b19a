"""Sees what reaches into a fixed camera's view from outside it, as a hand must."""

from collections.abc import Iterable

import cv2
import numpy as np

from sillnet_edge.support.arrays import Floats, Mask, Pixels
from sillnet_edge.vision.geometry import Box

_WIDTH = 96
_CHANGED = 0.13  # in the logarithm of a level
_DRIFT = 0.05  # of the difference, followed in each frame
_SPECK = 4  # cells
# How long a change must keep still to become the scene: a part that was put down or a place that
# was uncovered; most of the view, as after a knock; and anything else that reaches the edge.
_PART_SECONDS, _VIEW_SECONDS, _ARM_SECONDS = 0.4, 3.0, 30.0
_KERNEL = np.ones((3, 3), np.uint8)


class IntrusionWatch:
    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()

    def observe(self, rgb: Pixels, time: float) -> None:
        step = max(1, rgb.shape[1] // (3 * _WIDTH))
        size = _WIDTH, int(np.clip(_WIDTH * len(rgb) // rgb.shape[1], 8, 4 * _WIDTH))
        small = cv2.resize(rgb[::step, ::step], size, interpolation=cv2.INTER_AREA)
        view = np.log(small.astype(np.float32) + 20)
        if self._shape != rgb.shape:
            self._shape, self._scene, self._last = rgb.shape, view.copy(), view
            self._moved_at = np.full(view.shape[:2], time)
        self._moving, self._last = _differs(view, self._last), view
        self._moved_at[self._moving] = time
        changed = _differs(view, self._scene)
        joined = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, _KERNEL)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
        at_edge = {*labels[[0, -1]].ravel().tolist(), *labels[:, [0, -1]].ravel().tolist()}
        self._intruder = np.zeros_like(changed)
        self._scene[~changed] += _DRIFT * (view - self._scene)[~changed]
        for label in range(1, count):
            region = labels == label
            still = abs(time - float(np.percentile(self._moved_at[region], 95)))
            is_arm = label in at_edge and stats[label, cv2.CC_STAT_AREA] > _SPECK
            patience = _VIEW_SECONDS if changed.mean() > 0.5 else _ARM_SECONDS
            if still > _PART_SECONDS and (
                not is_arm
                or still > patience
                or _outline(view, region) < 0.6 * _outline(self._scene, region)
            ):
                self._scene[region] = view[region]
            elif is_arm:
                self._intruder |= region

    def is_reached(self, boxes: Iterable[Box]) -> bool:
        return any(self._within(self._intruder, box).any() for box in boxes)

    def has_motion(self, boxes: Iterable[Box]) -> bool:
        return any(np.count_nonzero(self._within(self._moving, box)) > _SPECK for box in boxes)

    def _within(self, cells: Mask, box: Box) -> Mask:
        x1, y1, x2, y2 = np.multiply(
            box, 2 * np.divide(cells.shape, self._shape[:2])[::-1].tolist()
        )
        return cells[int(y1) : int(y2) + 1, int(x1) : int(x2) + 1]


def _differs(view: Floats, other: Floats) -> Mask:
    """Apart from a change of exposure or white balance."""
    gaps = view - other
    return np.asarray(np.abs(gaps - np.median(gaps[::4, ::4], (0, 1))).max(2) > _CHANGED)


def _outline(view: Floats, region: Mask) -> float:
    """How strong the edges are along it. An arm brings them; a place that it left has none."""
    border = cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_GRADIENT, _KERNEL) > 0
    return float(cv2.morphologyEx(view, cv2.MORPH_GRADIENT, _KERNEL)[border].sum())
