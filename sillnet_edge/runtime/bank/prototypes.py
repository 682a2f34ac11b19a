"""A class's prototypes: one mean embedding for each distinct look."""

from collections.abc import Iterable, Sequence

import numpy as np

from sillnet_edge.data.examples import Example
from sillnet_edge.support.arrays import Floats, unit

_PHOTO_WEIGHT, _DRAWING_WEIGHT = 1.0, 2.0
_SAME_LOOK = 0.5  # a cosine
_MOST_LOOKS = 8


def prototypes(
    examples: Sequence[Example],
    means: Iterable[Floats],
    same: float = _SAME_LOOK,
    most: int = _MOST_LOOKS,
) -> Floats:
    """Mean embeddings. Photos that agree share one; a drawing or an odd photo starts its own.

    The drawings' come first, and then the others by how many photos they have.
    """
    pairs = sorted(zip(examples, means, strict=True), key=lambda pair: not pair[0].drawn)
    sums = np.zeros((len(pairs), len(pairs[0][1])), np.float32)
    weights = np.zeros((len(pairs), 1), np.float32)
    count = 0
    for example, mean in pairs:
        cosines = unit(sums[:count]) @ unit(mean)
        if example.drawn or not count or (cosines.max() < same and count < most):
            look, count = count, count + 1
        else:
            look = int(cosines.argmax())
        weight = _DRAWING_WEIGHT if example.drawn else _PHOTO_WEIGHT
        sums[look] += weight * mean
        weights[look] += weight
    drawings = sum(example.drawn for example in examples)
    order = [*range(drawings), *(drawings + np.argsort(-weights[drawings:count, 0], kind="stable"))]
    return np.asarray(sums[order] / weights[order], np.float32)
