"""The classic peer for flat things: SIFT matches to each drawing, and a homography."""

from pathlib import Path

import cv2
import numpy as np

from sillnet_edge.data.examples import read_example
from sillnet_edge.runtime.results import Reading
from sillnet_edge.vision.geometry import Box

RATIO, LEAST_INLIERS, MOST_OF_A_CLASS = 0.75, 10, 3


class Sift:
    def __init__(self, drawings: Path) -> None:
        self._sift, self._matcher, self._drawings = cv2.SIFT.create(), cv2.BFMatcher(), {}
        for path in sorted(drawings.iterdir()):
            rgba = read_example(path, drawn=True).pixels
            alpha = rgba[..., 3:] / 255
            on_white = (rgba[..., :3] * alpha + 255 * (1 - alpha)).astype(np.uint8)
            ink = cv2.convexHull(cv2.findNonZero(rgba[..., 3])).astype(np.float32)
            self._drawings[path.stem] = (*self._describe(on_white), ink)

    def _describe(self, rgb: np.ndarray):
        points, descriptors = self._sift.detectAndCompute(
            cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None
        )
        return np.array([point.pt for point in points], np.float32), descriptors

    def find(self, rgb: np.ndarray) -> list[Reading]:
        """Where two classes claim one place, the one with more inliers wins."""
        points, descriptors = self._describe(rgb)
        found = []
        for name, (own_points, own, ink) in self._drawings.items():
            if descriptors is None or own is None or len(own) < 2:
                continue
            # From the frame to the drawing, so that each copy of a symbol gets its matches.
            pairs = self._matcher.knnMatch(descriptors, own, 2)
            good = np.array(
                [(a.trainIdx, a.queryIdx) for a, b in pairs if a.distance < RATIO * b.distance]
            )
            for _ in range(MOST_OF_A_CLASS):
                if len(good) < LEAST_INLIERS:
                    break
                pose, fits = cv2.findHomography(
                    own_points[good[:, 0]], points[good[:, 1]], cv2.RANSAC, 4
                )
                if pose is None or len(set(good[fits.ravel() > 0, 0])) < LEAST_INLIERS:
                    break
                outline = cv2.perspectiveTransform(ink, pose)
                x, y, width, height = cv2.boundingRect(
                    outline.clip(0, rgb.shape[1::-1]).astype(np.float32)
                )
                if np.linalg.det(pose[:2, :2]) > 0 and min(width, height) > 12:
                    found.append(
                        Reading(name, name, float(fits.sum()), Box(x, y, x + width, y + height))
                    )
                good = good[fits.ravel() == 0]
        kept = []
        for reading in sorted(found, key=lambda reading: -reading.score):
            if all(reading.box.iou(other.box) < 0.4 for other in kept):
                kept.append(reading)
        return kept
