"""Finds a gray card in a frame, or says that there is none."""

from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.calibration.card import MID_GRAY, Patch
from sillnet_edge.calibration.colour import tint
from sillnet_edge.errors import CardError
from sillnet_edge.support.arrays import Floats, Mask, Pixels
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.resize import resize

_SEARCH_SIDE = 240
_EDGE = 0.045  # a change of log level over three pixels that ends a surface
_SMALLEST_SHARE, _AMPLE_SHARE, _WHOLE_VIEW = 0.012, 0.05, 0.995
_NEARLY_GRAY = 0.3
_CHART_PATCHES, _PATCH_SHARE = 12, 0.0004
_ROI_HINT = "give --roi X,Y,W,H"


class _Surface(NamedTuple):
    mask: Mask
    share: float  # of the frame
    squareness: float  # how much of its bounding box it fills
    sides: int  # of the frame, that it touches


class _Traits(NamedTuple):
    """How unlike a card a surface is, in each of several ways."""

    hollow: float  # the share of its convex hull that it does not fill
    narrow: float  # the log of its length over its breadth
    fading: float  # the share of its outline that has no clear step
    mottled: float  # how far its log level strays from an even slope
    coloured: float  # its tint, against neutral or against the scene's
    level: float  # its log level, against mid gray or against the scene's
    small: float  # the log of how far it falls short of a card held near
    cut: float  # 1 if the frame's edge cuts it


# Set on rooms and tables without a card, and on cards pasted into other rooms.
_LIMITS = _Traits(0.1, 2.4, 0.13, 0.015, 0.22, 0.5, 0.85, 2.3)
_NEAR_MISS = 1.2  # a bad exposure alone can put a card this far out


def find_card(frame: Pixels) -> Box:
    """A box within the card: a plain, convex, mid-toned surface with an outline of its own."""
    height, width = frame.shape[:2]
    scale = min(1, _SEARCH_SIDE / (height * width) ** 0.5)
    small = resize(frame, max(1, round(width * scale)), max(1, round(height * scale)))
    logs = np.asarray(cv2.GaussianBlur(np.log(small + np.float32(24)), (5, 5), 1), np.float32)
    surfaces = _plain_surfaces(logs)
    _refuse_charts(surfaces)
    # A wall or a table runs out of the frame on several sides.
    judged = [
        (_unlikeness(surface, small, logs), surface.share, _box_within(surface.mask))
        for surface in surfaces
        if surface.share >= _SMALLEST_SHARE and (surface.sides < 2 or _is_close_up(surface, small))
    ]
    cards = [(unlikeness / share**0.2, box) for unlikeness, share, box in judged if unlikeness < 1]
    if not cards:
        for unlikeness, _, box in sorted(judged):
            if unlikeness < _NEAR_MISS and (fault := Patch.of(small, box).fault()):
                raise CardError(fault)
        raise CardError(
            "no gray card was found: stand one in full view, against a lighter or darker "
            f"background, or {_ROI_HINT}"
        )
    x1, y1, x2, y2 = (round(edge / scale) for edge in min(cards)[1])
    return Box(x1, y1, min(max(x2, x1 + 1), width), min(max(y2, y1 + 1), height))


def _is_close_up(surface: _Surface, small: Pixels) -> bool:
    """With nothing else in view, only a nearly gray surface can be trusted to be a card."""
    return (
        surface.share > _WHOLE_VIEW and np.abs(tint(cv2.mean(small)[:3]) - 1).max() < _NEARLY_GRAY
    )


def _square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)


def _steps(logs: Floats, reach: int) -> Floats:
    return np.asarray(cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, _square(reach)).max(2), np.float32)


def _plain_surfaces(logs: Floats) -> list[_Surface]:
    steps = _steps(logs, 3)
    plain = (steps < _EDGE + np.quantile(steps, 0.2)).astype(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(plain, connectivity=4)
    height, width = plain.shape
    return [
        _Surface(
            labels == label,
            area / plain.size,
            area / (across * down),
            (x == 0) + (y == 0) + (x + across == width) + (y + down == height),
        )
        for label, (x, y, across, down, area) in enumerate(stats.tolist())
        if label and area >= _PATCH_SHARE * plain.size
    ]


def _refuse_charts(surfaces: list[_Surface]) -> None:
    shares = np.array([s.share for s in surfaces if s.squareness > 0.8 and not s.sides])
    shares = shares[shares < 0.03]
    if len(shares) and np.sum(np.abs(np.log2(shares / np.median(shares))) < 1) >= _CHART_PATCHES:
        raise CardError(f"this looks like a chart of many patches: {_ROI_HINT} of a gray one")


def _box_within(mask: Mask) -> Box:
    padded = np.pad(mask, 1).astype(np.uint8)
    depth = cv2.distanceTransform(padded, cv2.DIST_C, 3)[1:-1, 1:-1]
    deepest = np.argwhere(depth >= 0.95 * depth.max())
    y, x = deepest[np.abs(deepest - deepest.mean(0)).sum(1).argmin()].tolist()
    reach = int(0.7 * (depth[y, x] - 1))
    return Box(x - reach, y - reach, x + reach + 1, y + reach + 1)


def _unlikeness(surface: _Surface, small: Pixels, logs: Floats) -> float:
    """Below 1 for a card. Several middling traits count as much as a bad one."""
    return float(np.linalg.norm(np.divide(_traits(surface, small, logs), _LIMITS)))


def _traits(surface: _Surface, small: Pixels, logs: Floats) -> _Traits:
    # Creases and scratches do not end a card.
    mask = cv2.morphologyEx(surface.mask.astype(np.uint8), cv2.MORPH_CLOSE, _square(5))
    points = cv2.findNonZero(mask)
    hull = cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(points), (1,))
    sides = np.add(cv2.minAreaRect(points)[1], 1)
    outline = cv2.dilate(hull, _square(3)) > hull
    rgb, scene = small[surface.mask].mean(0), np.array(cv2.mean(small)[:3])
    inner = cv2.erode(hull, _square(3)) > 0
    inner = inner if inner.any() else surface.mask
    places, levels = np.argwhere(inner[..., None]) + np.array([0, 0, 1.0]), logs[inner].mean(1)
    # Either the camera has evened out the light, or the whole scene shares its level and colour.
    return _Traits(
        1 - mask.sum() / hull.sum(),
        np.log(sides.max() / sides.min()),
        float(np.mean(_steps(logs, 7)[outline] < 0.15)) if outline.any() else 0.0,
        np.median(np.abs(levels - places @ np.linalg.lstsq(places, levels, rcond=None)[0])),
        min(np.abs(tint(rgb) - usual).max() for usual in (1, tint(scene))),
        min(abs(np.log((rgb.mean() + 8) / (usual + 8))) for usual in (MID_GRAY, scene.mean())),
        max(0, np.log(_AMPLE_SHARE / surface.share)),
        surface.sides == 1,
    )
