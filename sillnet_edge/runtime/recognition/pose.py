"""Where a thing is, in the camera's frame."""

import numpy as np

from sillnet_edge.runtime.recognition.results import Position
from sillnet_edge.support.arrays import Floats
from sillnet_edge.vision.geometry import Box, Intrinsics


def locate(box: Box, depth: Floats, lens: Intrinsics) -> Position | None:
    """The box's centre at the median depth of its middle half, which is all object."""
    dx, dy = (box.x2 - box.x1) // 4, (box.y2 - box.y1) // 4
    middle = depth[box.y1 + dy : box.y2 - dy, box.x1 + dx : box.x2 - dx]
    readings = middle[np.isfinite(middle) & (middle > 0)]
    if not readings.size:
        return None
    z, (u, v) = float(np.median(readings)), box.centre
    # Pixel centres lie at whole numbers in a camera model, and at halves in a box.
    x, y = (u - 0.5 - lens.ppx) / lens.fx * z, (v - 0.5 - lens.ppy) / lens.fy * z
    return round(x, 4), round(y, 4), round(z, 4)
