"""Fits "unknown" with no photos, from a class's own copies and the base's sign-free crops."""

import numpy as np

from sillnet_edge.runtime.bank.scoring import ClassVectors
from sillnet_edge.support.arrays import Floats, unit

# Photos score lower than rendered copies. This share keeps 96% of BTSC's training photos,
# when two in five of them are made small and dark.
_SHARE_OF_OWN_SCORE = 0.48
_LOWEST = 0.3
_OVER_BACKGROUND = 0.05


def legible_part(means: Floats, backgrounds: Floats) -> Floats:
    """Copies too dark or blurred to read look like nothing, and must not pull a class that way."""
    nothing = unit(backgrounds.mean(0))
    return np.asarray(means - (means @ nothing)[..., None] * nothing, np.float32)


def fit_symbol(means: Floats, backgrounds: Floats) -> ClassVectors:
    """Each of `means` is a mean of unit vectors, so its length is the score that they average."""
    legible = legible_part(means, backgrounds)
    vectors = unit(legible)
    floor = np.maximum(_LOWEST, (vectors @ backgrounds.T).max(1) + _OVER_BACKGROUND)
    fitted = np.maximum(floor, _SHARE_OF_OWN_SCORE * np.linalg.norm(legible, axis=1))
    return ClassVectors(vectors, [round(float(value), 3) for value in fitted])


def fit_object(means: Floats, backgrounds: Floats, share: float) -> ClassVectors:
    """A class must reach this `share` of what its own views score."""
    vectors = unit(means)
    floor = np.maximum(
        _LOWEST, np.quantile(vectors @ backgrounds.T, 0.98, axis=1) + _OVER_BACKGROUND
    )
    fitted = np.maximum(floor, share * np.linalg.norm(means, axis=1))
    return ClassVectors(vectors, [round(float(value), 3) for value in fitted])
