"""Proposes things that stand out from the background in aligned depth."""

import cv2
import numpy as np

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.finding.interface import Proposal
from sillnet_edge.support.arrays import Floats, Mask
from sillnet_edge.vision.geometry import Box

_WORKING_WIDTH = 160
_PLANE_TRIALS, _PLANE_POINTS = 64, 1500
_LEAST_RELIEF = 0.008  # metres; stereo noise adds to it with the square of the distance
_NOISE_AT_ONE_METRE = 0.01
_SURFACE_SHARE, _SURFACE_FLATNESS = 0.25, 0.45
_SMALLEST_SHARE, _LARGEST_SHARE = 0.002, 0.6


def require_depth(depth: object, shape: tuple[int, ...]) -> Floats:
    if not (isinstance(depth, np.ndarray) and depth.dtype.kind == "f" and depth.shape == shape[:2]):
        raise InputError(
            f"depth must be a float array of metres, {shape[:2]}, aligned to the picture"
        )
    return depth.astype(np.float32, copy=False)


def standing_out(depth: Floats) -> list[Proposal]:
    """Patches in front of the surface that things rest on: a surface, a belt or a wall."""
    step = max(1, depth.shape[1] // _WORKING_WIDTH)
    z = np.nan_to_num(depth[::step, ::step], posinf=0, neginf=0)
    raised, _ = _in_front_of_plane(z, z > 0)
    patches = _patches(z, raised)
    if raised.mean() > _SURFACE_SHARE:  # the largest plane may be the floor under a surface
        on_surface, flat_share = _in_front_of_plane(z, raised)
        patches = (flat_share > _SURFACE_FLATNESS and _patches(z, on_surface)) or patches
    limits = depth.shape[::-1] * 2
    return [Proposal(Box(*np.clip(np.multiply(p, step), 0, limits).tolist())) for p in patches]


def _in_front_of_plane(z: Floats, among: Mask) -> tuple[Mask, float]:
    """Which of these pixels are nearer than their largest plane, and the share that lie on it."""
    rows, columns = np.nonzero(among)
    if len(rows) < 3:
        return np.zeros_like(among), 0.0
    # On a plane, inverse depth is linear in the pixel position.
    points = np.stack([columns, rows, np.ones_like(rows)], 1).astype(np.float64)
    distance = z[rows, columns]
    relief = 1 / np.maximum(points @ _largest_plane(points, distance), 1e-3) - distance
    raised = np.zeros_like(among)
    raised[rows, columns] = relief > _tolerance(distance)
    return raised, float(np.mean(np.abs(relief) <= _tolerance(distance)))


def _patches(z: Floats, raised: Mask) -> list[Box]:
    kernel = np.ones((3, 3), np.uint8)
    # A jump in depth parts two things that overlap in the picture.
    parted = raised & (cv2.dilate(z, kernel) - z < 2 * _tolerance(z))
    cleaned = cv2.morphologyEx(parted.astype(np.uint8), cv2.MORPH_OPEN, kernel)
    boxes = [
        Box(x - 1, y - 1, x + width + 1, y + height + 1)
        for x, y, width, height, area in cv2.connectedComponentsWithStats(cleaned)[2][1:].tolist()
        if _SMALLEST_SHARE < area / z.size < _LARGEST_SHARE
        and max(width / z.shape[1], height / z.shape[0]) < 0.95
    ]
    # A rim or a handle comes apart from its cup.
    return [a for a in boxes if not any(b.area > a.area == b.shared_area(a) for b in boxes)]


def _tolerance(distance: Floats) -> Floats:
    return _LEAST_RELIEF + _NOISE_AT_ONE_METRE * distance**2


def _largest_plane(
    points: np.typing.NDArray[np.float64], distance: Floats
) -> np.typing.NDArray[np.float64]:
    random = np.random.default_rng(0)
    some = random.integers(len(points), size=_PLANE_POINTS)
    points, distance = points[some], distance[some]
    triples = random.integers(_PLANE_POINTS, size=(_PLANE_TRIALS, 3))
    planes = (np.linalg.pinv(points[triples]) @ (1 / distance[triples])[..., None])[..., 0]
    fits = np.abs(planes @ points.T - 1 / distance) * distance**2 < _tolerance(distance) / 2
    best = fits[fits.sum(1).argmax()]
    return np.asarray(np.linalg.lstsq(points[best], 1 / distance[best], rcond=None)[0])
