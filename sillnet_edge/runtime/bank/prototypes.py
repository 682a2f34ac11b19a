"""Groups a class's pictures by look. Each look's mean embedding is one of its prototypes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sillnet_edge.data.examples import even_spread
from sillnet_edge.support.arrays import Floats, unit

_PHOTO_WEIGHT, _DRAWING_WEIGHT = 1.0, 2.0
_SAME_LOOK, _FINE_LOOK = 0.5, 0.7  # cosines
_DRIFT = 0.15
_MOST_LOOKS = 8
_MISFILED = 0.85  # a cosine


class Look(NamedTuple):
    mean: Floats
    members: list[int]  # places among the pictures; a drawing's comes first


def group_looks(
    embeddings: Floats, drawn: Sequence[bool], same: float = _SAME_LOOK, most: int = _MOST_LOOKS
) -> list[Look]:
    """Photos that agree share a look; a drawing or an odd photo starts its own.

    The drawings' looks come first, and then the others by how many photos they have.
    """
    directions = unit(embeddings)
    weighted = embeddings * np.where(drawn, _DRAWING_WEIGHT, _PHOTO_WEIGHT)[:, None]
    sums, centres = np.zeros_like(embeddings), np.zeros_like(embeddings)
    groups: list[list[int]] = []
    fits = np.zeros(len(embeddings))  # each picture's cosine to its look, when it joined
    for place in np.argsort(np.logical_not(drawn), kind="stable").tolist():
        cosines = centres[: len(groups)] @ directions[place]
        if drawn[place] or not groups or (cosines.max() < same and len(groups) < most):
            groups.append([])
            look = len(groups) - 1
        else:
            look = int(cosines.argmax())
        groups[look].append(place)
        sums[look] += weighted[place]
        centres[look] = unit(sums[look])
        fits[place] = centres[look] @ directions[place]
    looks = [
        Look(sums[look] / np.float32(len(group) + drawn[group[0]] * (_DRAWING_WEIGHT - 1)), group)
        for look, group in enumerate(groups)
    ]
    # Many later photos can pull a mean away from the few that it began with. Those stay apart too.
    left_behind = [
        place
        for look, group in enumerate(groups)
        for place in group
        if centres[look] @ directions[place] < min(_FINE_LOOK, fits[place] - _DRIFT)
    ]
    if left_behind:
        again = group_looks(embeddings[left_behind], [drawn[p] for p in left_behind], same, most)
        looks += [Look(mean, [left_behind[m] for m in members]) for mean, members in again]
    return sorted(looks, key=lambda look: 0 if drawn[look.members[0]] else 1 / len(look.members))


def covering(embeddings: Floats, most: int) -> list[int]:
    """The places of at most `most` photos: one of each look, and the rest in proportion."""
    if len(embeddings) <= most:
        return list(range(len(embeddings)))
    looks = group_looks(embeddings, [False] * len(embeddings), _FINE_LOOK, max(1, most // 2))[:most]
    spare = (most - len(looks)) / sum(len(look.members) for look in looks)
    shares = (even_spread(look.members, 1 + int(spare * len(look.members))) for look in looks)
    return sorted({place for share in shares for place in share})


def misfiled(vectors: Floats, leading: Floats, own: int) -> dict[int, int]:
    """The looks that are another class's, and which's. `leading` has each class's first prototype."""
    cosines = vectors @ leading.T
    strays = (cosines.max(1) > _MISFILED) & (cosines.argmax(1) != own)
    return {look: int(cosines[look].argmax()) for look in np.flatnonzero(strays).tolist() if look}
