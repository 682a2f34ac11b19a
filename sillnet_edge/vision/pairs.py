"""A crop beside the drawing that it may show: the input of the aligner and the verifier."""

from math import atan2, ceil, degrees, dist

import cv2
import numpy as np

from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.resize import stretch

# A view's side: the aligner needs less detail than the verifier.
COARSE, FINE = 64, 64
SPAN = 8 / 7  # a view's side over its drawing's
TEMPLATE_INPUT = 72  # for `prepare_drawing`
# The photo's RGB, the drawing's premultiplied RGBA, and 255 if the drawing is a bare mark.
CHANNELS = 8
# Top left, top right, bottom right, bottom left.
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)


def drawing_view(premultiplied: Pixels, bare: bool, side: int) -> Pixels:
    view, size = np.zeros((side, side, CHANNELS - 3), np.uint8), round(side / SPAN)
    inner = slice((side - size) // 2, (side + size) // 2)
    view[inner, inner, :4], view[..., 4] = stretch(premultiplied, size), 255 * bare
    return view


def photo_view(rgb: Pixels, corners: Floats, side: int) -> Pixels:
    """With these corners where the drawing's are. A pixel's centre is at whole numbers."""
    points = corners.tolist()
    longest = max(map(dist, points, [*points[1:], points[0]]))
    # Sampled finely and then averaged, since a warp alone would alias fine print.
    size = side * max(1, min(4, ceil(longest * SPAN / side / 1.4)))
    to_photo = cv2.getPerspectiveTransform(
        (SQUARE / np.float32(SPAN) + 1) * size / 2 - 0.5, corners
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpPerspective(rgb, to_photo, (size, size), None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(view, (side, side), interpolation=cv2.INTER_AREA), np.uint8)


def moved(corners: Floats, offsets: Floats) -> Floats:
    """`offsets` are the aligner's answer for the view of `corners`, in halves of a view."""
    to_photo = cv2.getPerspectiveTransform(SQUARE / np.float32(SPAN), corners)
    found = SQUARE / np.float32(SPAN) + offsets.reshape(4, 2)
    return np.asarray(cv2.perspectiveTransform(found[None], to_photo)[0], np.float32)


def turn_of(corners: Floats, aspect: float) -> float:
    """Degrees clockwise, from -180 to 180. `aspect` is the drawing's width over its height."""
    (ax, ay), (dx, dy) = (SQUARE.T @ corners).tolist()  # its across and its down, in the picture
    # The rotation that fits the corners best, in which the longer side counts for more.
    return degrees(atan2(aspect * ay - dx, aspect * ax + dy))
