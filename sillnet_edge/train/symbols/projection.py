"""Fits the embedding to the user's classes in closed form: one matrix, after the last layer."""

import numpy as np

from sillnet_edge.support.arrays import Floats, unit

# How far classes are moved apart: at 1 they would be at right angles. The slack spares twins,
# whose difference is only noise.
_SEPARATION, _SLACK = 0.75, 0.05
_ANCHOR_WEIGHT = 0.5  # over that of all the copies


def fit_projection(copies: Floats, anchors: Floats) -> Floats:
    """Least squares that takes each copy to its class and leaves the anchors, so `enroll` still works.

    `copies` is classes x copies x length. The result multiplies embeddings from the right.
    """
    means, identity = copies.mean(1), np.eye(copies.shape[2])
    directions = unit(means)
    strengths, axes = np.linalg.eigh(directions.T @ directions + _SLACK * identity)
    apart = unit(directions @ (axes * strengths ** (-_SEPARATION / 2)) @ axes.T)
    targets = apart * np.linalg.norm(means, axis=1, keepdims=True)
    flat = copies.reshape(-1, len(identity))
    held = _ANCHOR_WEIGHT * anchors.T @ anchors / len(anchors) + 1e-5 * identity
    projection = np.linalg.solve(
        flat.T @ flat / len(flat) + held, means.T @ targets / len(means) + held
    )
    return np.asarray(projection, np.float32)
