"""How a solid thing lies in the picture."""

from math import atan2, degrees
from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.geometry import Box, around
from sillnet_edge.vision.resize import resize

_SIDE, _MARGIN = 64, 0.12
_ROUND = 1.15  # its length over its width, below which it has no long axis


class Silhouette(NamedTuple):
    angle: float | None  # of its long axis, in degrees clockwise from -90 to 90
    length: float  # in pixels
    width: float


def silhouette(rgb: Pixels, box: Box) -> Silhouette | None:
    """Of whatever in the box has colours that do not occur just outside it."""
    patch = around(rgb, box, _MARGIN)
    zoom = _SIDE / max(patch.shape[:2])
    small = resize(patch, *(max(3, round(side * zoom)) for side in patch.shape[1::-1]))
    colours = small.astype(np.float32)
    rim = np.vstack([colours[[0, -1], ::6].reshape(-1, 3), colours[::6, [0, -1]].reshape(-1, 3)])
    flat = colours.reshape(-1, 3)
    gaps = np.square(flat).sum(1)[:, None] - 2 * flat @ rim.T + np.square(rim).sum(1)
    # The third nearest, since a neighbour of its own colour may cross the rim.
    apart = np.sqrt(np.partition(gaps, 2, 1)[:, 2].clip(0)).reshape(small.shape[:2])
    mask = apart > max(10, 0.3 * np.percentile(apart, 97))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if count < 2:
        return None
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(count) > 0)
    points = np.argwhere((areas > 0.2 * areas.max())[labels])[:, ::-1].astype(np.float32)
    if len(points) < 8:
        return None
    spreads, axes = np.linalg.eigh(np.cov(points.T))
    if spreads[1] < _ROUND**2 * spreads[0]:
        width, length = sorted(cv2.minAreaRect(points)[1])
        return Silhouette(None, (length + 1) / zoom, (width + 1) / zoom)
    width, length = ((np.ptp(points @ axes, axis=0) + 1) / zoom).tolist()
    return Silhouette((degrees(atan2(axes[1, 1], axes[0, 1])) + 90) % 180 - 90, length, width)
