"""Fits "unknown" with no photos, from the negatives that come with the base."""

import numpy as np

from sillnet_edge.arrays import Floats

# Photos score lower than rendered copies do, so these were set on photos: see docs/results.md.
_LOWEST, _HIGHEST = 0.35, 0.6
_OVER_CROWD = 0.18
_OVER_BACKGROUND = 0.05
_NEAREST_STRANGERS = 4


def fit_thresholds(vectors: Floats, strangers: Floats, backgrounds: Floats) -> list[float]:
    """A class that many other symbols resemble must be matched more closely than a distinctive one."""
    crowd = np.sort(vectors @ strangers.T)[:, -_NEAREST_STRANGERS:].mean(1)
    background = (vectors @ backgrounds.T).max(1)
    fitted = np.maximum(
        np.clip(crowd + _OVER_CROWD, _LOWEST, _HIGHEST), background + _OVER_BACKGROUND
    )
    return [round(float(value), 3) for value in fitted]
