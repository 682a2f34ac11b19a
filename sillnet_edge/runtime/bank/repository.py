"""The illumination repository: the light of real photos, ready to be mixed into any symbol."""

import cv2
import numpy as np

from sillnet_edge.support.arrays import Floats, Pixels

MAX_CENTRES = 256


def features_to_bytes(features: Floats) -> Pixels:
    """Features come out of a sigmoid, so a byte holds each to within 0.002."""
    return np.asarray(np.clip(features * 255, 0, 255).round(), np.uint8)


def features_from_bytes(stored: Pixels, side: int) -> Floats:
    """N x 3 x side x side, enlarged if the model's input is larger than the base's."""
    planes = stored.reshape(-1, *stored.shape[2:])
    if stored.shape[-1] != side:
        planes = np.stack([cv2.resize(plane, (side, side)) for plane in planes])
    return np.asarray(planes.reshape(len(stored), 3, side, side) / 255, np.float32)


def select_centres(illumination: Floats, seed: int, count: int = MAX_CENTRES) -> Floats:
    """Representative features by k-means (section 2.4.1 of the paper)."""
    if len(illumination) <= count:
        return illumination
    cv2.setRNGSeed(seed)
    stop = (cv2.TERM_CRITERIA_MAX_ITER, 12, 0.0)
    flat = np.asarray(illumination, np.float32).reshape(len(illumination), -1)
    labels = np.zeros((len(flat), 1), np.int32)
    _, _, centres = cv2.kmeans(flat, count, labels, stop, 1, cv2.KMEANS_PP_CENTERS)
    return np.asarray(centres, np.float32).reshape(count, *illumination.shape[1:])


def interpolate(repository: Floats, count: int, random: np.random.Generator) -> Floats:
    """New features between random pairs of stored ones (equation 12)."""
    first, second = repository[random.integers(len(repository), size=(2, count))]
    share = random.random((count, 1, 1, 1), np.float32)
    return np.asarray(share * first + (1 - share) * second)
