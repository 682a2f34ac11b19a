"""Brings a drawing, however it was saved, to the one form that the renderer takes."""

from math import ceil
from typing import NamedTuple, cast

import cv2
import numpy as np
from PIL import Image

from sillnet_edge.store.manifest import Shape
from sillnet_edge.support.arrays import Floats, Mask, Pixels
from sillnet_edge.vision.resize import stretch

_KEPT_SIDE = 384
_PAPER_LEVEL = 228  # at least this in every channel is white paper, allowing for JPEG
_VISIBLE = 32
_PLATE_SOLIDITY = 0.93  # a plate fills its convex hull; lettering and emblems do not
_BORDER_COVER = 0.9  # of the hull's outline: this much ink along it is a plate's border
_MAX_ASPECT = 12.0
_WIDEST_RIM = 0.05


class Drawing(NamedTuple):
    rgba: Pixels  # square, cut to the ink, alpha premultiplied
    traits: Floats  # width over height; then 1 for a bare mark, 0 for one on its own plate


def drawing_size(input_size: int) -> int:
    """A third more, in whole cells of the renderer's 16 x 16 outline."""
    return 16 * ceil(input_size / 12)


def clean_drawing(rgba: Pixels) -> tuple[Pixels, Shape] | None:
    """Cut the symbol from its paper and margins. None if there is no symbol."""
    visible = rgba[..., 3] > _VISIBLE
    if not visible.any():
        return None
    rgba = _trim(rgba, visible)
    on_paper = bool(np.mean(rgba[..., 3] > 250) > 0.999)
    ink = rgba[..., :3].min(2) < _PAPER_LEVEL if on_paper else rgba[..., 3] > _VISIBLE
    if not ink.any():
        return None
    if on_paper:
        ink = _without_specks(ink)
    shape = _shape(ink)
    rgba, ink = _trim(rgba, ink), _trim(ink.astype(np.uint8), ink) > 0
    picture = Image.fromarray(rgba)
    hull = _hull(ink)
    if on_paper:
        # White inside a plate is paint; inside lettering it is the paper showing through.
        picture.putalpha(Image.fromarray(hull if _has_border(ink, hull) else ink).convert("L"))
    elif _has_border(ink, hull) and rgba[ink, :3].mean() < _PAPER_LEVEL:
        inside = cv2.erode(np.pad(hull, 1).astype(np.uint8), np.ones((3, 3), np.uint8))[1:-1, 1:-1]
        plate = Image.new("RGBA", picture.size, "white")
        plate.putalpha(Image.fromarray(inside * np.uint8(255)))
        picture = Image.alpha_composite(plate, picture)
    picture.thumbnail((_KEPT_SIDE, _KEPT_SIDE), Image.Resampling.LANCZOS)
    return np.asarray(picture), shape


def _shape(ink: Mask) -> Shape:
    """A narrow, even white margin around a rectangular plate is the sign's own rim."""
    left, top, width, height = cv2.boundingRect(ink.view(np.uint8))
    margins = np.array([left, top, ink.shape[1] - left - width, len(ink) - top - height])
    is_even = np.ptp(margins) <= 2 and margins.max() <= _WIDEST_RIM * max(ink.shape)
    is_rim = is_even and margins.any() and _hull(ink).sum() > 0.95 * width * height
    return Shape(round(width / height, 5), round(float(margins.mean()) / width, 5) * bool(is_rim))


def prepare_drawing(rgba: Pixels, input_size: int) -> Drawing:
    """`rgba` is a clean drawing, with straight alpha."""
    cut = _trim(rgba, rgba[..., 3] > 0.125 * rgba[..., 3].max())
    solid = cut[..., 3] > cut[..., 3].max() // 2
    bare = np.count_nonzero(solid) < _PLATE_SOLIDITY * np.count_nonzero(_hull(solid))
    aspect = np.clip(cut.shape[1] / cut.shape[0], 1 / _MAX_ASPECT, _MAX_ASPECT)
    premultiplied = cast(Pixels, cv2.cvtColor(cut, cv2.COLOR_RGBA2mRGBA))
    return Drawing(
        stretch(premultiplied, drawing_size(input_size)), np.array([aspect, bare], np.float32)
    )


def looks_drawn(rgba: Pixels) -> bool:
    """Cut out, or in a few flat colours. Sensor noise gives a photo thousands."""
    if np.mean(rgba[..., 3] < _VISIBLE) > 0.005:
        return True
    colours, counts = np.unique(np.ascontiguousarray(rgba).view(np.uint32), return_counts=True)
    commonest = np.argsort(counts)[-6:]
    levels = colours[commonest].view(np.uint8).reshape(-1, 4)[:, :3].astype(int)
    # A dark or blown-out photo is flat too, but in one tone.
    large = levels[counts[commonest] > 0.02 * counts.sum()]
    contrast = np.ptp(large, axis=0).max() if len(large) else 0
    return bool(counts[commonest].sum() > 0.75 * counts.sum() and contrast > 100)


def _trim(picture: Pixels, wanted: Mask) -> Pixels:
    x, y, width, height = cv2.boundingRect(wanted.astype(np.uint8))
    return picture[y : y + height, x : x + width]


def _without_specks(ink: Mask) -> Mask:
    """Dust on a scan, or JPEG ringing, would stretch the box around the symbol."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    large: Mask = areas >= 5e-4 * areas[1:].max()
    return ink & large[labels.astype(np.intp, copy=False)]


def _hull(mask: Mask) -> Mask:
    outlines, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    corners = cv2.convexHull(np.vstack(outlines))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, (1,)) > 0


def _has_border(ink: Mask, hull: Mask) -> bool:
    outlines, _ = cv2.findContours(hull.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    x, y = np.vstack(outlines).reshape(-1, 2).astype(int).T
    distance = cv2.distanceTransform((~ink).astype(np.uint8), cv2.DIST_L2, 3)
    return bool(np.mean(distance[y, x] <= 1 + 0.008 * min(ink.shape)) > _BORDER_COVER)
