"""Aligns a depth camera's picture to a colour camera's, only at the pixels that are asked for."""

from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sillnet_edge.support.arrays import Doubles, Floats
from sillnet_edge.vision.lens import Intrinsics

_NEAREST = 0.1  # metres; no stereo camera of this kind reads closer
_STRIDE = 2  # pixels of the depth picture between the trials along a ray
_AT_ONCE = 4096  # pixels
_WHOLE_WIDTH = 200  # samples across the whole frame


class CameraPair(NamedTuple):
    """The depth camera's picture is rectified, so its lens is a pinhole."""

    colour: Intrinsics
    shape: tuple[int, int]  # of the colour picture
    depth: Intrinsics
    rotation: Doubles  # from the colour camera's frame to the depth camera's
    translation: Doubles  # metres


class LazyDepth:
    """Indexed as the aligned array of metres would be. Aligning all of 1080p would take 10 ms."""

    def __init__(self, raw: NDArray[np.uint16], unit: float, cameras: CameraPair) -> None:
        """`unit` is in metres."""
        self._raw, self._unit, self._cameras = raw, np.float32(unit), cameras
        self.shape = cameras.shape

    def __getitem__(self, index: tuple[slice, slice] | tuple[NDArray[Any], NDArray[Any]]) -> Floats:
        rows, columns = np.arange(self.shape[0])[index[0]], np.arange(self.shape[1])[index[1]]
        if isinstance(index[0], slice):
            columns, rows = np.meshgrid(columns, rows)
        if not rows.size:
            return np.zeros(rows.shape, np.float32)
        pixels = np.column_stack([columns.ravel(), rows.ravel()])
        parts = np.split(pixels, range(_AT_ONCE, len(pixels), _AT_ONCE))
        return np.concatenate(list(map(self._at, parts))).reshape(rows.shape)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        """The whole frame, from fewer samples than it has pixels."""
        step = max(1, self.shape[1] // _WHOLE_WIDTH)
        coarse = self[step // 2 :: step, step // 2 :: step]
        whole = cv2.resize(coarse, self.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return np.asarray(whole, dtype)

    @cached_property
    def _nearest(self) -> float:
        """Of all readings. Zero, which is none, wraps round to the largest number."""
        return max(_NEAREST, float((self._raw[::2] - np.uint16(1)).min() * self._unit))

    def _at(self, pixels: NDArray[Any]) -> Floats:
        """Walks out along each pixel's ray, and takes the first surface that lies on it."""
        colour, _, lens, rotation, translation = self._cameras
        rays = colour.rays(colour.to_ideal(pixels)) @ (lens.matrix @ rotation).T
        x, y, w = np.ascontiguousarray(rays.T, np.float32)
        dx, dy, dw = (lens.matrix @ translation).astype(np.float32)

        def read(nearness: Floats) -> Floats:
            """One over the depth that is seen where the rays are at one over that depth."""
            scale = 1 / (w + dw * nearness)
            places = (x + dx * nearness) * scale, (y + dy * nearness) * scale
            raw = cv2.remap(self._raw, *places, cv2.INTER_NEAREST)
            return np.asarray(w * (raw > 0) / (np.maximum(raw, 1) * self._unit - dw), np.float32)

        # Trials are even in disparity. Cameras in one place need only one.
        step = _STRIDE / max(float(np.hypot(dx, dy)), 1e-6)
        trials = np.arange(0, 1 / self._nearest + step, step).astype(np.float32)[:, None]
        seen = read(trials)
        found = (seen * (np.abs(seen - trials) <= step)).max(0, keepdims=True)
        exact = read(found)
        found = np.where((exact > 0) & (np.abs(exact - found) <= step), exact, found)
        return np.asarray((found > 0) / np.maximum(found, 1e-9), np.float32).ravel()


Depth = Floats | LazyDepth  # metres, aligned to the colour picture; 0 where there is no reading
