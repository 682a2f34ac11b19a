"""Turns a class's picture, for the prototypes of a class that lies at an angle."""

from typing import cast

import cv2
import numpy as np
from PIL import Image

from sillnet_edge.support.arrays import Pixels

_SIDE = 128  # enough for any input size


def rotated(picture: Pixels, degrees: float) -> Pixels:
    """Clockwise. A drawing keeps all of its ink; a photo is framed as a finder would frame it."""
    if picture.shape[2] == 4:
        drawing = Image.fromarray(picture)
        drawing.thumbnail((_SIDE, _SIDE))
        return np.asarray(drawing.rotate(-degrees, Image.Resampling.BILINEAR, expand=True))
    half = np.array(picture.shape[1::-1]) / 2
    pose = cv2.getRotationMatrix2D((0, 0), -degrees, 1)
    # Its outline is not known, so this takes the box of an ellipse.
    reach = np.linalg.norm(pose[:, :2] * half, axis=1)
    pose[:, 2] = reach - pose[:, :2] @ half
    size = np.ceil(2 * reach).astype(int).tolist()
    return cast(Pixels, cv2.warpAffine(picture, pose, size, borderMode=cv2.BORDER_REPLICATE))
