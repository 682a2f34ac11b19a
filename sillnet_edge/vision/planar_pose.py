"""The poses at which a flat rectangle would look as it does."""

from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.support.arrays import Doubles
from sillnet_edge.vision.depth_alignment import Depth
from sillnet_edge.vision.lens import Intrinsics
from sillnet_edge.vision.pairs import SQUARE
from sillnet_edge.vision.registration import Fit

_SAMPLES = np.mgrid[-0.8:0.8:14j, -0.8:0.8:14j].reshape(2, -1).T
_FEWEST_READINGS = 30
_RIPPLE = 0.002  # metres at one metre: stereo's errors come in patches, which averaging leaves
_STEPS, _SETTLED, _HOPELESS = 5, 0.01, 2000  # the most steps; radians; chi-squared


class Plane(NamedTuple):
    """What depth shows of a sign."""

    inverse: Doubles  # its product with a ray is one over the depth
    tilt_error: float  # radians

    def depth_along(self, ray: Doubles) -> float:
        return float(ray[2] / (self.inverse @ ray))


class Pose(NamedTuple):
    rotation: Doubles  # 3 x 3, from the sign's axes to the camera's
    centre: Doubles  # in widths of the sign
    misfit: float  # chi-squared
    error: float  # of the rotation, in radians


def plane_under(corners: Doubles, depth: Depth, lens: Intrinsics) -> Plane | None:
    """`corners` are in the frame's pixels."""
    to_frame = cv2.getPerspectiveTransform(SQUARE, corners.astype(np.float32))
    pixels = cv2.perspectiveTransform(_SAMPLES[None], to_frame)[0].round().astype(int)
    pixels = pixels[((pixels >= 0) & (pixels < depth.shape[::-1])).all(1)]
    z = depth[pixels[:, 1], pixels[:, 0]].astype(float)
    known = np.isfinite(z) & (z > 0)
    if known.sum() < _FEWEST_READINGS:
        return None
    rays, z = lens.rays(lens.to_ideal(pixels[known])), z[known]
    errors = z - np.median(z)
    for _ in range(3):  # a round sign's corners show the wall behind it
        near = np.abs(errors) <= 2.5 * np.median(np.abs(errors)) + 1e-4
        inverse = np.linalg.lstsq(rays[near], 1 / z[near], rcond=None)[0]
        errors = z * (z * (rays @ inverse) - 1)
    points = rays[near] * z[near, None]
    narrowest = np.linalg.svd(points - points.mean(0), compute_uv=False)[1] / len(points) ** 0.5
    roughness = errors[near].std() / 2 + _RIPPLE * z[near].mean() ** 2 / 2
    return Plane(inverse, float(roughness / (narrowest + 1e-9)))


def poses(fit: Fit, lens: Intrinsics, plane: Plane | None) -> list[Pose]:
    """The better fit first. There are two, since a sign tilted either way looks much the same."""
    outline = np.column_stack([SQUARE * (0.5, 0.5 / fit.aspect), np.zeros(4)])
    camera, whiten = lens.matrix, np.linalg.cholesky(np.linalg.inv(fit.covariance)).T

    def polish(turn: Doubles, centre: Doubles) -> Pose:
        values = np.concatenate([turn, centre]).ravel()
        for _ in range(_STEPS):
            seen, slopes = cv2.projectPoints(outline, values[:3], values[3:], camera, np.zeros(4))
            errors, terms = whiten @ (fit.corners.ravel() - seen.ravel()), whiten @ slopes[:, :6]
            if plane:
                rotation, turning = cv2.Rodrigues(values[:3])
                normal = plane.inverse / np.linalg.norm(plane.inverse)
                errors = np.append(errors, (normal - rotation[:, 2]) / plane.tilt_error)
                tilting = np.hstack([turning[:, 2::3].T / plane.tilt_error, np.zeros((3, 3))])
                terms = np.vstack([terms, tilting])
            spread = np.linalg.inv(terms.T @ terms + 1e-6 * np.eye(6))
            step = spread @ (terms.T @ errors)
            step *= min(1, 0.3 / (np.abs(step[:3]).max() + 1e-12))  # near frontal, it overshoots
            values += step
            misfit = float(np.square(errors - terms @ step).sum())
            if np.abs(step[:3]).max() < _SETTLED or (misfit > _HOPELESS and not plane):
                break
        return Pose(
            np.asarray(cv2.Rodrigues(values[:3])[0], float),
            values[3:],
            misfit,
            float(spread[:3, :3].trace() ** 0.5),
        )

    _, turns, centres, _ = cv2.solvePnPGeneric(
        outline, fit.corners, camera, np.zeros(4), flags=cv2.SOLVEPNP_IPPE
    )
    starts = (pair for pair in zip(turns, centres, strict=True) if np.isfinite(pair).all())
    found = (polish(np.asarray(turn), np.asarray(centre)) for turn, centre in starts)
    return sorted((pose for pose in found if pose.centre[2] > 0), key=lambda pose: pose.misfit)


def angle_between(first: Doubles, second: Doubles) -> float:
    """Of two rotations, in radians."""
    return float(np.arccos(np.clip(((first * second).sum() - 1) / 2, -1, 1)))


def quaternion(rotation: Doubles) -> tuple[float, float, float, float]:
    """x, y, z, w."""
    turn = cv2.Rodrigues(rotation)[0].ravel()
    half = float(np.linalg.norm(turn)) / 2
    x, y, z = (turn * np.sinc(half / np.pi) / 2).tolist()
    return x, y, z, float(np.cos(half))
