"""Fits a drawing to a frame to a fraction of a pixel, along all of its edges at once."""

from functools import lru_cache
from math import log2
from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.support.arrays import Doubles, Floats, Pixels
from sillnet_edge.vision.lens import Intrinsics
from sillnet_edge.vision.pairs import SQUARE

# From coarse to fine: the most pixels across the sign, the points taken, and the most steps.
_STAGES = ((40, 250, 4), (130, 300, 2), (400, 1100, 3))
_NEAR_ENOUGH = 0.6, 0.25  # pixels in a step, after which the next stage takes over, or it is done
_SIZES_AN_OCTAVE = 3
_PADDING, _SOFTNESS = 6, 0.7  # pixels
_GRID = 11  # points a side at which the lens's distortion is worked out
_REACH = 1.35  # of the drawing, for that grid and the patch of the frame
_LEAST_LIKENESS, _FURTHEST = 0.8, 0.2  # a correlation; a corner's move in halves of the drawing
_LOOSE = 0.03  # the error of corners that were not refined, likewise
_CORRELATED = 12  # pixels that share one error, through blur and compression
_UNMODELLED = 0.03  # pixels
_SMALLEST = 32  # pixels across, below which the aligner's corners are within a pixel


def is_worth_refining(corners: Floats) -> bool:
    return cv2.contourArea(corners) >= _SMALLEST**2


class Fit(NamedTuple):
    corners: Doubles  # in ideal pixels
    covariance: Doubles  # of those eight numbers
    aspect: float  # of the rectangle that they are the corners of


class _Edges(NamedTuple):
    """Points along a drawing's edges, at one size."""

    points: Floats  # N x 2, from -1 to 1; and then for each the nearest that is off the drawing
    planes: Floats  # value, two slopes and curvature x premultiplied RGBA x N
    motion: Floats  # 2 x 8 x N: how a homography's eight numbers move each point


def _motion(points: Floats) -> Floats:
    x, y = points.T
    zero, one = np.zeros_like(x), np.ones_like(x)
    return np.array(
        [
            [x, y, one, zero, zero, zero, -x * x, -x * y],
            [zero, zero, zero, x, y, one, -x * y, -y * y],
        ]
    )


_AT_CORNERS = _motion(SQUARE).transpose(2, 0, 1).reshape(8, 8).astype(float)
_ROUGH_SPREAD = np.linalg.inv(_AT_CORNERS.T @ _AT_CORNERS) * _LOOSE**2
_KNOTS = np.mgrid[-1 : 1 : _GRID * 1j, -1 : 1 : _GRID * 1j][::-1].reshape(2, -1).T * _REACH


class Pattern:
    def __init__(self, rgba: Pixels, aspect: float, rim: float = 0) -> None:
        """`rgba` is cut to the ink, with straight alpha. A `rim`, in its widths, lies around it."""
        margin = round(rim * rgba.shape[1])
        whole = np.pad(rgba, ((margin,), (margin,), (0,)), constant_values=255)
        self._drawing = cv2.cvtColor(whole, cv2.COLOR_RGBA2mRGBA)
        self.ink = self._drawing[margin : margin + len(rgba), margin : margin + rgba.shape[1]]
        self._span = np.divide(whole.shape, rgba.shape)[1::-1]
        self.height, self.edges = len(rgba), lru_cache(8)(self._edges)
        reach = 1 + 2 * rim * np.array([1, aspect])
        self._aspect, self._outline = aspect * reach[0] / reach[1], SQUARE * reach
        self._motion = _motion(self._outline.astype(np.float32)).transpose(2, 0, 1)

    def placed(self, corners: Floats, lens: Intrinsics | None) -> Fit:
        """With the corners of its ink taken as they are."""
        return self.at(_homography(corners, lens), _ROUGH_SPREAD)

    def at(self, homography: Doubles, spread: Doubles) -> Fit:
        corners = _project(homography, self._outline)
        depths = self._outline @ homography[2, :2] + homography[2, 2]
        local = (homography[:2, :2] - corners[..., None] * homography[2, :2]) / depths[
            :, None, None
        ]
        motion = (local @ self._motion).reshape(8, 8)
        return Fit(corners, motion @ spread @ motion.T + np.eye(8) * _UNMODELLED**2, self._aspect)

    def _edges(self, width: int, height: int, count: int) -> _Edges:
        width, height = (self._span * (width, height)).round().astype(int).tolist()
        small = cv2.resize(self._drawing, (width, height), interpolation=cv2.INTER_AREA)
        small = np.pad(small, ((_PADDING,), (_PADDING,), (0,)))
        value = cv2.GaussianBlur(small.astype(np.float32) / 255, (0, 0), _SOFTNESS + 0.25)
        across, down = (
            cv2.Sobel(value, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1))
        )
        slope = cv2.magnitude(across, down).max(2).ravel()
        steep = np.flatnonzero(slope >= 0.12 * slope.max())
        y, x = np.divmod(np.random.default_rng(0).permutation(steep)[:count], value.shape[1])
        # What lies behind the drawing's outline is read from the frame, just outside it.
        covered = cv2.dilate((value[..., 3] > 0.02).view(np.uint8), np.ones((3, 3), np.uint8))
        _, nearest = cv2.distanceTransformWithLabels(
            covered, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        outside = np.argwhere(covered == 0)[nearest[y, x].astype(np.intp) - 1, ::-1]
        pixels = np.vstack([np.column_stack([x, y]), outside])
        pitch = 2 * self._span / (width, height)
        points = ((pixels + 0.5 - _PADDING) * pitch - self._span).astype(np.float32)
        planes = [value, across / float(pitch[0]), down / float(pitch[1]), cv2.Laplacian(value, -1)]
        sampled = np.array([plane[y, x].T for plane in planes])
        return _Edges(points, sampled, _motion(points[: len(x)]))


def register(rgb: Pixels, pattern: Pattern, corners: Floats, lens: Intrinsics | None) -> Fit:
    """`corners` must be within a twentieth of its size. They stay if the print is another's."""
    fitted = refine(rgb, pattern, corners, lens)
    return pattern.at(*fitted) if fitted else pattern.placed(corners, lens)


def refine(
    rgb: Pixels, pattern: Pattern, corners: Floats, lens: Intrinsics | None
) -> tuple[Doubles, Doubles] | None:
    """The homography from the ink's square to ideal pixels, and the covariance of its eight numbers."""
    rough = homography = _homography(corners, lens)
    seen = _project(rough, _KNOTS)
    seen = lens.to_pixels(seen) if lens else seen
    lengths = np.linalg.norm(corners - np.roll(corners, -1, 0), axis=1).reshape(2, 2).mean(0)
    left, top = np.clip(seen.min(0) - _PADDING, 0, rgb.shape[1::-1]).astype(int).tolist()
    right, bottom = np.clip(seen.max(0) + _PADDING, 0, rgb.shape[1::-1]).astype(int).tolist()
    if min(right - left, bottom - top, *lengths) < 8:
        return None
    gray = cv2.cvtColor(rgb[top:bottom, left:right], cv2.COLOR_RGB2GRAY)
    area = float(lengths.prod())
    for number, (most, count, steps) in enumerate(_STAGES, 1):
        zoom = min(1, most / area**0.5)
        if zoom > 0.7 and number == len(_STAGES) - 1:
            continue
        size = [max(4, round(length * zoom)) for length in gray.shape[::-1]]
        small = cv2.resize(gray, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        picture = cv2.GaussianBlur(small, (5, 5), _SOFTNESS)
        edges = pattern.edges(*(_usual_size(length * zoom) for length in lengths), count)
        offsets = np.float32(0.5) - np.array([left, top], np.float32)
        if lens and lens.distortion:
            knots = _project(homography, _KNOTS)
            bends = (lens.to_pixels(knots) - knots).astype(np.float32).reshape(_GRID, _GRID, 2)
            places = (edges.points[None] / _REACH + 1) * ((_GRID - 1) / 2)
            offsets = offsets + _sample(bends, places, 0, cv2.BORDER_REPLICATE)
        scales = np.divide(size, gray.shape[::-1]).astype(np.float32)
        weights = np.ones(len(edges.points) // 2, np.float32)
        for _ in range(steps):
            places = (_project(homography, edges.points) + offsets) * scales - 0.5
            levels = _sample(picture, places[None], np.nan, cv2.BORDER_CONSTANT)
            step, spread, likeness, weights = _improve(edges, levels, weights)
            homography = homography @ (np.eye(3) + np.append(step, 0).reshape(3, 3))
            if (
                np.abs(_AT_CORNERS @ step).max() * zoom * area**0.5 / 2
                < _NEAR_ENOUGH[number == len(_STAGES)]
            ):
                break
    move = np.abs(_project(np.linalg.solve(rough, homography).astype(float), SQUARE) - SQUARE).max()
    if not (likeness > _LEAST_LIKENESS and move < _FURTHEST):
        return None
    spread[4, 4] += (0.15 / pattern.height) ** 2  # the drawing's shape is known to a pixel
    return homography, spread


def _improve(
    edges: _Edges, levels: Floats, weights: Floats
) -> tuple[Doubles, Doubles, float, Floats]:
    """A Gauss-Newton step, its covariance, the likeness after it, and each point's new weight."""
    seen, behind = levels.reshape(2, -1)
    clear = 1 - edges.planes[0, 3]
    behind = np.where(clear < 0.01, 0, behind)
    is_in_view = np.isfinite(seen + behind)
    weights, behind = weights * is_in_view, np.where(is_in_view, behind, 0)
    seen = np.where(is_in_view, seen, 0)
    printed = seen - clear * behind
    inks = _solve(edges.planes[0], printed, weights)[0].astype(np.float32)
    value, across, down, curvature = inks @ edges.planes
    across, down, curvature = (across, down, curvature) - behind * edges.planes[1:, 3]
    x, y = edges.motion[0, :2]
    terms = np.vstack(
        [
            -(across * edges.motion[0] + down * edges.motion[1]),
            edges.planes[0],
            # Uneven light, another blur, and white that bleeds into black move no edge.
            [value * x, value * y, curvature, np.sqrt(across * across + down * down)],
        ]
    )
    answer, inverse = _solve(terms, printed, weights)
    errors = np.square(printed - answer.astype(np.float32) @ terms)
    total = float(weights.sum()) + 1e-6
    variance = float(weights @ errors) / total + 0.05
    contrast = float(weights @ np.square(seen)) / total
    contrast -= (float(weights @ seen) / total) ** 2
    likeness = (1 - variance / (contrast + 1e-6)) * (is_in_view.mean() > 0.5)
    # Tape, glare and dirt count for little.
    return (
        answer[:8],
        inverse[:8, :8] * variance * _CORRELATED,
        likeness,
        1 / (1 + errors / (4 * variance)),
    )


def _solve(terms: Floats, target: Floats, weights: Floats) -> tuple[Doubles, Doubles]:
    """Weighted least squares, and the inverse of its normal matrix."""
    weighted = terms * weights
    normal = (weighted @ terms.T).astype(float)
    normal.flat[:: len(normal) + 1] += 1e-5 * normal.diagonal() + 1e-4  # gray has no three inks
    inverse = np.asarray(cv2.invert(normal, flags=cv2.DECOMP_CHOLESKY)[1], float)
    return inverse @ (weighted @ target), inverse


def _homography(corners: Floats, lens: Intrinsics | None) -> Doubles:
    ideal = lens.to_ideal(corners).astype(np.float32) if lens else corners
    return np.asarray(cv2.getPerspectiveTransform(SQUARE, ideal), float)


def _project(homography: Doubles, points: Floats | Doubles) -> Doubles:
    return np.asarray(cv2.perspectiveTransform(points[None], homography)[0])


def _sample(
    picture: cv2.typing.MatLike, places: Floats | Doubles, beyond: float, border: int
) -> Floats:
    maps = places.astype(np.float32, copy=False)
    return np.asarray(cv2.remap(picture, maps, None, cv2.INTER_LINEAR, None, border, beyond)[0])  # type: ignore[call-overload]


def _usual_size(length: float) -> int:
    """So that a sign that comes nearer seldom needs its edges found again."""
    return round(2 ** (round(log2(np.clip(length, 4, 1024)) * _SIZES_AN_OCTAVE) / _SIZES_AN_OCTAVE))
