"""Cuts things out of photos that show each alone, on black."""

from pathlib import Path
from typing import cast

import cv2
import numpy as np

from sillnet_edge.data import folders
from sillnet_edge.errors import InputError
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.io import read_rgb

_ABOVE_BLACK = 11  # levels
_LEAST_AREA = 250


def read_cutouts(folder: Path) -> list[Pixels]:
    """Premultiplied RGBA. A thing too dark to have a clear outline is left out."""
    photos = (read_rgb(path, 256) for path in folders.pictures_under(folder))
    if not (cutouts := [cut for photo in photos if (cut := cut_out(photo)) is not None]):
        raise InputError(f"{folder} has no photos of one thing on black")
    return cutouts


def cut_out(photo: Pixels) -> Pixels | None:
    level = cv2.GaussianBlur(photo.max(2), (0, 0), 0.7)
    lit = (level > np.percentile(level, 30) + _ABOVE_BLACK).view(np.uint8)
    lit = cv2.morphologyEx(lit, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    if max(areas, default=0) < max(_LEAST_AREA, 0.9 * sum(areas)):
        return None
    mask = cv2.drawContours(np.zeros_like(lit), outlines, int(np.argmax(areas)), (255,), -1)
    # Its edge is mixed with the black.
    mask = cv2.GaussianBlur(cv2.erode(mask, np.ones((3, 3), np.uint8)), (0, 0), 0.5)
    x, y, width, height = cv2.boundingRect(mask)
    if min(width, height) < 4:
        return None
    gain = min(3.0, 215 / np.percentile(level[mask > 0], 97))
    rgba = np.dstack([cv2.convertScaleAbs(photo, alpha=gain), mask])[y : y + height, x : x + width]
    return cast(Pixels, cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA))
