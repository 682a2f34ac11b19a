"""Looks for one place in which an otherwise exact print has other ink than its drawing."""

import cv2
import numpy as np

from sillnet_edge.support.arrays import Floats, Mask, Pixels
from sillnet_edge.vision.pairs import SQUARE
from sillnet_edge.vision.registration import Pattern

_LARGEST = 110  # pixels across what is compared
# Differences, as shares of the print's contrast: worth a look; a misprint; not one of its inks.
_NOTICEABLE, _GLARING, _FOREIGN = 0.15, 0.4, 0.12
_STANDS_OUT = 1.7  # times the worst difference elsewhere
_INKS = 48


def misprint(rgb: Pixels, pattern: Pattern, corners: Floats) -> tuple[float, float] | None:
    """Where it is, across and down from 0 to 1, or None. `corners` must be exact."""
    lengths = np.linalg.norm(corners - np.roll(corners, -1, 0), axis=1).reshape(2, 2).mean(0)
    size = float(lengths.prod()) ** 0.5
    width, height = (max(8, round(length * min(1, _LARGEST / size))) for length in lengths)
    fine = np.array([width, height]) * min(4, max(1, round(size / _LARGEST)))
    to_frame = cv2.getPerspectiveTransform(
        ((SQUARE + 1) * fine / 2 - 0.5).astype(np.float32), corners
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpPerspective(rgb, to_frame, fine.tolist(), None, flags, cv2.BORDER_REPLICATE)
    seen, drawn = _softened(view, width, height, 0.6), _softened(pattern.ink, width, height, 1.0)
    shown = (drawn[..., 3] > 250) | (drawn[..., 3].mean() < 110)  # all around a bare mark
    inside = cv2.erode(np.pad(shown, 1).view(np.uint8), np.ones((5, 5), np.uint8))[1:-1, 1:-1] > 0
    if inside.sum() < 100:
        return None
    errors = _other_inks(seen, _as_printed(drawn, seen, inside), inside)
    local = cv2.blur(errors, (max(3, round(0.05 * (width * height) ** 0.5) | 1),) * 2)
    _, worst, _, (x, y) = cv2.minMaxLoc(local)
    # Another letter moves the rest of its line, and a digit may be half the sign's height.
    down, across = np.abs(np.mgrid[:height, :width] - np.array([y, x])[:, None, None])
    is_far = (down > 0.3 * height) | ((down > 0.15 * height) & (across > 0.3 * width))
    stands_out = worst > max(_GLARING, _STANDS_OUT * (local[is_far].max() + 0.02))
    return ((x + 0.5) / width, (y + 0.5) / height) if stands_out else None


def _softened(picture: cv2.typing.MatLike, width: int, height: int, blur: float) -> Floats:
    small = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(small.astype(np.float32), (0, 0), blur), np.float32)


def _as_printed(drawn: Floats, seen: Floats, inside: Mask) -> Floats:
    """The drawing in the photo's colours, light and blur."""
    height, width = inside.shape
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].astype(np.float32)[..., None]
    inks = drawn / 255
    gray, softer = inks[..., :3].mean(2, keepdims=True), cv2.GaussianBlur(inks, (0, 0), 1.2) - inks
    terms = np.dstack([inks, softer, np.ones_like(x), x, y, gray * x, gray * y, gray * gray])
    known, target = terms[inside][::3], seen[inside][::3]
    weights, ridge = np.ones_like(target[:, :1]), 0.01 * np.eye(terms.shape[2])
    for _ in range(3):
        weighted = (known * weights).T
        mixture = np.linalg.solve(weighted @ known + ridge, weighted @ target).astype(np.float32)
        errors = np.square(target - known @ mixture).sum(1, keepdims=True)
        weights = 1 / (1 + errors / (4 * errors.mean() + 1))
    return np.asarray(terms.reshape(width * height, -1) @ mixture, np.float32).reshape(
        height, width, 3
    )


def _other_inks(seen: Floats, expected: Floats, inside: Mask) -> Floats:
    """Tape, glare and dirt have colours of their own. A look-alike has the drawing's, misplaced."""
    colours = expected[inside]
    contrast = (
        float(np.linalg.norm(np.ptp(np.percentile(colours[::3], (2, 98), axis=0), axis=0))) + 10
    )
    errors: Floats = np.linalg.norm(seen - expected, axis=2) * inside / np.float32(contrast)
    colours = colours[np.argsort(colours.sum(1))]
    levels, suspects = colours.sum(1), errors > _NOTICEABLE
    inks = colours[np.searchsorted(levels[:-1], np.linspace(levels[0], levels[-1], _INKS))]
    errors[suspects] *= (
        np.linalg.norm(seen[suspects][:, None] - inks, axis=2).min(1) < _FOREIGN * contrast
    )
    return errors
