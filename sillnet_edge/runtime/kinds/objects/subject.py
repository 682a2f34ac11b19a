"""Picks out the thing that a photo is of, on any background."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.runtime.backends.interface import OUTPUT, Backend
from sillnet_edge.runtime.backends.onnx_runtime import OnnxBackend, cpu_session
from sillnet_edge.runtime.finding.heatmap import CELL, Level, read_maps
from sillnet_edge.runtime.finding.masks import MASK_DETAIL, read_mask
from sillnet_edge.runtime.finding.suppression import WORTH_SHOWING, same_thing
from sillnet_edge.runtime.kinds.objects.shipped import finder_graph
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.foreground import sides_touched
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.resize import resize

# Square roots of areas: of the photo to find the thing, and of the thing to outline it.
_PHOTO_SIZES, _THING_SIZES = (64, 96, 192), (56, 80)
_PAD = 16
CROP_SHARE = 0.25  # of a photo: with a subject this large, it is a crop already
_MOST_RIVALRY = 0.3  # another find's prominence, over the subject's
_SAME_BOX = 0.5  # an IoU


class Subject(NamedTuple):
    box: Box
    is_alone: bool  # nothing else in the photo competes with it


@cache
def _backend() -> Backend:
    return OnnxBackend("cpu", "fp32", cpu_session(finder_graph()))


def _maps(photo: Pixels, scale: float) -> tuple[Floats, int, int]:
    """Also the photo's height and width in them, in pixels."""
    height, width = (min(640, max(2, round(length * scale))) for length in photo.shape[:2])
    borders = _PAD, _PAD + -height % _PAD, _PAD, _PAD + -width % _PAD
    padded = cv2.copyMakeBorder(resize(photo, width, height), *borders, cv2.BORDER_REPLICATE)
    return _backend().run(np.asarray(padded, np.uint8)[None])[OUTPUT][0], height, width


def find_subject(photo: Pixels) -> Subject | None:
    """The large, central, clear one."""
    height, width = photo.shape[:2]
    finds = []
    for size in _PHOTO_SIZES:
        maps, down, across = _maps(photo, size / (height * width) ** 0.5)
        for box, confidence, _ in read_maps(maps, [Level(_PAD, _PAD, across, down)], down, across):
            shares = np.divide(box, [across, down] * 2)
            off_centre = np.square(shares[:2] + shares[2:] - 1).sum()
            prominence = confidence * (box.area / across / down) ** 0.5 * np.exp(-2 * off_centre)
            if (box := Box(*(shares * [width, height, width, height]).astype(int).tolist())).area:
                finds.append((float(prominence), confidence, box))
    if not finds:
        return None
    prominence, confidence, box = max(finds)
    rival = max((find[0] for find in finds if not same_thing(find[2], box)), default=0)
    return Subject(box, confidence >= WORTH_SHOWING and rival < _MOST_RIVALRY * prominence)


def cover_of(photo: Pixels, box: Box) -> Floats | None:
    """How much of each pixel the thing in `box` covers; None if its outline is in doubt."""
    height, width = photo.shape[:2]
    logits = np.zeros((height, width), np.float32)
    for size in _THING_SIZES:
        maps, down, across = _maps(photo, size / box.area**0.5)
        mask = cv2.resize(read_mask(maps), None, fx=CELL / MASK_DETAIL, fy=CELL / MASK_DETAIL)
        logits += cv2.resize(mask[_PAD : _PAD + down, _PAD : _PAD + across], (width, height))
    # Generously: a rim of the old background does less harm than a hole in the thing.
    cover = (logits / len(_THING_SIZES) + 1).clip(0, 1)
    count, labels = cv2.connectedComponents((cover > 0.3).view(np.uint8))
    if count < 2:
        return None
    main = (
        1 + np.bincount(labels[box.y1 : box.y2, box.x1 : box.x2].ravel(), None, count)[1:].argmax()
    )
    piece = (labels == main).astype(np.uint8)
    x, y, across, down = cv2.boundingRect(piece)
    outlined = Box(x, y, x + across, y + down)
    if outlined.iou(box) < _SAME_BOX or sides_touched(outlined, width, height) > 1:
        return None
    return np.asarray(cover * cv2.dilate(piece, np.ones((5, 5), np.uint8)), np.float32)
