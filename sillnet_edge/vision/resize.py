"""Resizing, which is the same in training and live."""

from math import ceil
from typing import cast

import cv2

from sillnet_edge.support.arrays import Pixels

# Bilinear sampling starts to skip source pixels beyond this reduction.
_BILINEAR_REACH = 1.4
_MOST_SAMPLES = 12  # across one pixel of the result; more change nothing that shows


def resize(picture: Pixels, width: int, height: int) -> Pixels:
    """Antialiased."""
    across = min(_MOST_SAMPLES, ceil(picture.shape[1] / width / _BILINEAR_REACH))
    down = min(_MOST_SAMPLES, ceil(picture.shape[0] / height / _BILINEAR_REACH))
    # A whole-number reduction is several times faster than INTER_AREA at any other ratio.
    resized = cv2.resize(picture, (width * across, height * down), interpolation=cv2.INTER_LINEAR)
    if across > 1 or down > 1:
        resized = cv2.resize(resized, (width, height), interpolation=cv2.INTER_AREA)
    return cast(Pixels, resized)


def resize_roughly(picture: Pixels, width: int, height: int) -> Pixels:
    """From four samples a pixel, for whole frames: OpenCV halves faster than it does any other ratio."""
    double = cv2.resize(picture, (2 * width, 2 * height))
    return cast(Pixels, cv2.resize(double, (width, height), interpolation=cv2.INTER_AREA))


def stretch(picture: Pixels, size: int) -> Pixels:
    """To a square. Stretching spends every input pixel on a wide subject."""
    return resize(picture, size, size)
