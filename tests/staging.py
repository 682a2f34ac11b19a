"""Signs seen through a lens, at poses that are known exactly."""

import cv2
import numpy as np
from PIL import Image
from scenes import expose, wall

LENS = (600.0, 600.0, 320.0, 240.0)
_FINE = 3


def photographed(sign, width, turn, centre, distortion=(), seed=0):
    """The frame, its depth and the sign's corners. `turn` is a rotation vector."""
    camera = np.array([[LENS[0], 0, LENS[2]], [0, LENS[1], LENS[3]], [0, 0, 1]])
    rotation, size = (
        cv2.Rodrigues(np.array(turn, float))[0],
        np.array(sign.size) * width / sign.width,
    )
    outline = np.column_stack(
        [np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * size / 2, np.zeros(4)]
    )
    coefficients = np.array(distortion or [0.0] * 4)
    corners = cv2.projectPoints(outline, rotation, np.array(centre, float), camera, coefficients)[
        0
    ][:, 0]
    left, top = np.maximum(0, corners.min(0) - 12).astype(int)
    right, bottom = np.minimum((640, 480), corners.max(0) + 12).astype(int)
    y, x = (
        np.mgrid[top * _FINE : bottom * _FINE, left * _FINE : right * _FINE] + 0.5
    ) / _FINE - 0.5
    rays = cv2.undistortPoints(np.dstack([x, y]).reshape(-1, 1, 2), camera, coefficients)
    rays = np.dstack([rays.reshape(*x.shape, 2), np.ones_like(x)])
    z = (rotation[:, 2] @ centre) / (rays @ rotation[:, 2])
    on_sign = ((rays * z[..., None] - centre) @ rotation)[..., :2]
    places = ((on_sign / size + 0.5) * sign.size - 0.5).astype(np.float32)
    fine = cv2.remap(np.asarray(sign.convert("RGBa")), places, None, cv2.INTER_LINEAR)
    layer = cv2.resize(fine, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
    frame, depth, window = (
        np.array(wall(640, 480, seed)),
        np.full((480, 640), 5, np.float32),
        np.s_[top:bottom, left:right],
    )
    frame[window] = layer[..., :3] + frame[window] * (1 - layer[..., 3:] / 255)
    depth[window] = np.where(layer[..., 3] > 127, z[1::_FINE, 1::_FINE], 5)
    return expose(Image.fromarray(frame), (0.9, 0.9, 0.9), seed), depth, corners


def degrees_from(quaternion, turn):
    angle = np.linalg.norm(turn)
    true = [*(np.sinc(angle / 2 / np.pi) / 2 * np.array(turn)), np.cos(angle / 2)]
    likeness = abs(np.dot(quaternion, true)) / np.linalg.norm(quaternion)
    return np.degrees(2 * np.arccos(min(1, likeness)))
