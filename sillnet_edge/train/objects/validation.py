"""Looks over a class's photos: which repeat one another, and whether they share one light."""

from collections.abc import Sequence

import numpy as np

from sillnet_edge.data.examples import Example
from sillnet_edge.support.arrays import Indices, unit
from sillnet_edge.vision.crop import ThingRule
from sillnet_edge.vision.foreground import Foreground

_THUMBNAIL = ThingRule(20)
_NEAR_DUPLICATE = 0.9  # the correlation of two framed thumbnails
_HELD_SHARE, _MOST_HELD = 0.2, 100
_FEWEST_TO_SPLIT = 10
_ONE_COLOUR, _ONE_LEVEL = 0.15, 0.4  # spans of the surface's colour and level, as logs


def duplicate_groups(photos: Sequence[Example]) -> Indices:
    """A number for each photo. Near-duplicates share one, and so do chains of them, as in a video."""
    small = np.stack([_THUMBNAIL.cut(photo.pixels) for photo in photos]).astype(np.float32)
    patterns = unit((small - small.mean((1, 2), keepdims=True)).reshape(len(photos), -1))
    groups = np.full(len(photos), -1, np.intp)
    for first in range(len(photos)):
        reached = np.array([first] if groups[first] < 0 else [], np.intp)
        while len(reached):
            groups[reached] = first
            is_near = (patterns @ patterns[reached].T).max(1) > _NEAR_DUPLICATE
            reached = np.flatnonzero(is_near & (groups < 0))
    return groups


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Those to learn from, and up to a fifth of the photos with no near-duplicate among them."""
    photos = [example for example in examples if not example.drawn]
    if len(photos) < _FEWEST_TO_SPLIT:
        return list(examples), []
    groups, room = duplicate_groups(photos), min(_HELD_SHARE * len(photos), _MOST_HELD)
    is_held = np.zeros(len(photos), bool)
    for group in np.random.default_rng(seed).permutation(np.unique(groups)):
        if (with_it := is_held | (groups == group)).sum() <= room:
            is_held = with_it
    kept = [photo for photo, held in zip(photos, is_held, strict=True) if not held]
    drawings = [example for example in examples if example.drawn]
    return drawings + kept, [photos[index] for index in np.flatnonzero(is_held)]


def has_one_light(photos: Sequence[Example]) -> bool:
    """Judged by the surface, so another surface counts as another light."""
    red, green, blue = np.log(np.array([Foreground(photo.pixels).colour for photo in photos]) + 4).T
    low, high = np.quantile([red - green, blue - green, green], [0.05, 0.95], axis=1)
    return bool((high - low < (_ONE_COLOUR, _ONE_COLOUR, _ONE_LEVEL)).all())
