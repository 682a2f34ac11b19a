"""Tells paint from light: the cast that would explain a view's colours, if its scene allows it."""

import numpy as np

from sillnet_edge.calibration.colour import apply_gains, tint
from sillnet_edge.support.arrays import Pixels

_STRONGEST = 0.7  # the log of a gain
_SLACK = 1.3


def without_cast(pair: Pixels, scene: Pixels | None) -> Pixels:
    """An aligned pair, its photo balanced towards its drawing.

    A scene bounds the correction by its own cast, so a yellow sign in a neutral room stays yellow.
    """
    photo, drawing, alpha = pair[..., :3], pair[..., 3:6], pair[..., 6:7] / 255
    weights = alpha * (
        0.02 + (drawing.min(2, keepdims=True) / 255) ** 2
    )  # white shows a light best
    seen, drawn = (tint(((part + 4.0) * weights).sum((0, 1))) for part in (photo, drawing))
    gains = np.log(drawn / seen).clip(-_STRONGEST, _STRONGEST)
    if scene is not None:
        allowed = -_SLACK * np.log(tint(scene[::16, ::16].mean((0, 1)) + 4))
        gains = gains.clip(np.minimum(allowed, 0), np.maximum(allowed, 0))
    balanced = apply_gains(np.ascontiguousarray(photo), np.exp(gains - gains.max()))
    return np.dstack([balanced, pair[..., 3:]])
