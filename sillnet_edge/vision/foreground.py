"""Finds the one part in a photo by how it differs from the plain surface that it lies on."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.support.arrays import Floats, Mask, Pixels
from sillnet_edge.vision.geometry import Box, enclosing
from sillnet_edge.vision.resize import resize

_SIDE_FOR_ONE, SIDE_FOR_MANY = 96, 256
_RIM = 0.05  # of each side: taken at first to be all surface
_SAMPLES = 1200
_NOISE_LEVELS, _NOISE_SHARE, _SHADING_SHARE = 0.7, 0.008, 0.012  # the least that a surface varies
_FAINT, _CLEAR, _PLAIN = 3.6, 6.0, 12.0  # in standard deviations of the surface
_LEAST_WEIGHT = 45.0
_DOMINANT = 0.45  # of all that stands out
_COMPANION, _REACH = 0.04, 0.3  # a piece's weight and gap, over the main piece's weight and size
_MOST_MISFIT, _BUSY_SHARE, _SMALL_SHARE = 18, 0.1, 0.4  # levels, and shares of the picture
_GRAIN = 7  # of the survey's pixels
_SPECK = 0.05  # of the strongest contrast in the picture


class Piece(NamedTuple):
    label: int
    box: Box  # in the survey's pixels
    weight: float  # its area, counted by how clearly each pixel differs from the surface


class Part(NamedTuple):
    box: Box  # in the picture's pixels
    mask: Mask  # at the survey's size
    faintness: float  # 0 if it is clear, to 1 if it can barely be told from the surface


@lru_cache(32)
def _grid(height: int, width: int) -> tuple[Floats, Mask]:
    """Each pixel's terms of a quadratic surface, and whether it is on the rim."""
    y, x = (axis.ravel() for axis in np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j])
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x, y * y], 1).astype(np.float32)
    return terms, np.maximum(abs(x), abs(y)) >= 1 - 2 * _RIM


class Foreground:
    """A small copy of a picture, the smooth surface that fits it, and the pieces that do not."""

    def __init__(self, rgb: Pixels, side: int = _SIDE_FOR_ONE) -> None:
        self._shape = rgb.shape[:2]
        scale = min(1, side / max(self._shape))
        height, width = (max(2, round(length * scale)) for length in self._shape)
        pixels = resize(rgb, width, height).reshape(-1, 3).astype(np.float32)
        terms, rim = _grid(height, width)
        coefficients, whitening = _fit_surface(pixels, terms, rim)
        self.surface: Floats = (terms @ coefficients).reshape(height, width, 3)
        self.colour: list[float] = self.surface[height // 2, width // 2].clip(0, 255).tolist()
        self._misfit = pixels - self.surface.reshape(-1, 3)
        errors = self._misfit @ whitening
        distance = np.sqrt(np.einsum("ij,ij->i", errors, errors)).reshape(height, width)
        apart = (distance > _FAINT).astype(np.uint8)
        bridge = np.ones((max(3, max(height, width) // 50 | 1),) * 2, np.uint8)
        joined = cv2.morphologyEx(apart, cv2.MORPH_CLOSE, bridge)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
        self._labels = labels.astype(np.intp)
        self._peak = float(distance.max())
        clarity = np.sqrt((distance - max(_CLEAR, _SPECK * self._peak)).clip(0))
        weights = np.bincount(self._labels.ravel(), clarity.ravel(), count)
        self.pieces = [
            Piece(label, Box(x, y, x + across, y + down), float(weights[label]))
            for label in np.flatnonzero(weights).tolist()
            for x, y, across, down in [stats[label, :4].tolist()]
            if label
        ]

    def main_part(self) -> Part | None:
        """None unless one thing clearly stands out."""
        height, width = self._labels.shape

        def prominence(piece: Piece) -> float:
            x, y = piece.box.centre
            return piece.weight * (
                1.1 - float(max(abs(2 * x / width - 1), abs(2 * y / height - 1)))
            )

        main = max(self.pieces, key=prominence, default=None)
        if main is None:
            return None
        # What reaches in from outside the picture is a neighbour, or the surface's edge.
        inner = [p for p in self.pieces if p is main or not sides_touched(p.box, width, height)]
        group = _companions(main, inner)
        share = sum(map(prominence, group)) / sum(map(prominence, self.pieces))
        if share < _DOMINANT or sum(piece.weight for piece in group) < _LEAST_WEIGHT:
            return None
        mask = np.isin(self._labels, [piece.label for piece in group])
        faintness = float(np.clip(2 - self._peak / _PLAIN, 0, 1))
        return Part(self.in_picture(enclosing([piece.box for piece in group])), mask, faintness)

    def lone_part(self) -> Part | None:
        """The main part, if all else is a plain surface."""
        part = self.main_part()
        return part if part and self.is_plain_around(part) else None

    def is_plain_around(self, part: Part) -> bool:
        """If not, it is a patch of a busy picture, or the picture is a crop already."""
        height, width = self._shape
        is_small = part.box.area < _SMALL_SHARE * height * width
        # Averaged, since grain does not make a surface busy.
        outside = np.where(part.mask[..., None], 0, self._misfit.reshape(*part.mask.shape, 3))
        rest = np.abs(cv2.blur(outside, (_GRAIN, _GRAIN))[~part.mask]).max(1)
        return bool(
            sides_touched(part.box, width, height) <= is_small
            and np.mean(rest > _MOST_MISFIT) < _BUSY_SHARE
        )

    def in_picture(self, box: Box) -> Box:
        down, across = np.divide(self._shape, self._labels.shape).tolist()
        x1, y1 = int(box.x1 * across), int(box.y1 * down)
        return Box(x1, y1, max(x1 + 1, round(box.x2 * across)), max(y1 + 1, round(box.y2 * down)))


def _fit_surface(pixels: Floats, terms: Floats, rim: Mask) -> tuple[Floats, Floats]:
    """A surface for each channel, and the matrix that turns errors into standard deviations."""
    edge, edge_terms = pixels[rim], terms[rim]
    errors = edge - np.median(edge, 0)
    gaps = np.abs(errors).sum(1)
    plain = gaps <= 2.5 * np.median(gaps) + 3
    samples, sample_terms = edge[plain], edge_terms[plain]
    step = len(pixels) // _SAMPLES | 1
    # The rim gives a plane. Whatever agrees with it then shows how the light curves.
    for stiffness in (1e4, 2.0, 0.5):
        ridge = np.diag([0, 0.1, 0.1, stiffness, stiffness, stiffness])
        surface = np.linalg.solve(sample_terms.T @ sample_terms + ridge, sample_terms.T @ samples)
        errors = samples - sample_terms @ surface
        colour = surface[0]
        spread = errors.T @ errors / len(errors) + np.outer(colour, colour) * _SHADING_SHARE**2
        spread += np.eye(3) * (_NOISE_LEVELS + _NOISE_SHARE * abs(colour.mean())) ** 2
        whitening = np.linalg.cholesky(np.linalg.inv(spread))
        misfit = (pixels[::step] - terms[::step] @ surface) @ whitening
        agrees = np.einsum("ij,ij->i", misfit, misfit) < _FAINT**2
        if not agrees.any():
            break
        samples, sample_terms = pixels[::step][agrees], terms[::step][agrees]
    return surface.astype(np.float32), whitening.astype(np.float32)


def sides_touched(box: Box, width: int, height: int) -> int:
    return (box.x1 == 0) + (box.y1 == 0) + (box.x2 == width) + (box.y2 == height)


def _companions(main: Piece, pieces: list[Piece]) -> list[Piece]:
    """A shiny or clear stretch matches the surface, and so breaks a part into pieces."""
    reach = _REACH * max(main.box.x2 - main.box.x1, main.box.y2 - main.box.y1)
    near = (piece for piece in pieces if piece.box.gap(main.box) <= reach)
    return [piece for piece in near if piece.weight >= _COMPANION * main.weight]
