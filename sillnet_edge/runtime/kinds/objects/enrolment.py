"""Learns a solid thing from staged views of its photos."""

from collections.abc import Callable, Sequence
from zlib import crc32

import numpy as np

from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.bank.prototypes import Look
from sillnet_edge.runtime.bank.scoring import ClassVectors
from sillnet_edge.runtime.bank.thresholds import fit_object
from sillnet_edge.runtime.kinds.interface import Enroller
from sillnet_edge.runtime.kinds.objects.augmenter import ObjectAugmenter
from sillnet_edge.support.arrays import Floats, Pixels

_CLASS_VIEWS, _FEWEST_VIEWS = 60, 2
THRESHOLD_SHARE = 0.5  # of what a class's own views score
_TRIAL_CROPS, _SPARE_CROPS = 96, 6


def picture_views(augmenter: ObjectAugmenter, example: Example, among: int) -> Pixels:
    """Always the same ones. `among` is how many pictures its class has."""
    count = max(_FEWEST_VIEWS, round(_CLASS_VIEWS / among))
    return augmenter.views(example, count, np.random.default_rng(crc32(example.pixels.tobytes())))


class ObjectEnroller(Enroller):
    def __init__(
        self,
        embed: Callable[[Pixels], Floats],
        augmenter: ObjectAugmenter,
        backgrounds: Floats,
        threshold_share: float = THRESHOLD_SHARE,
    ) -> None:
        super().__init__(backgrounds)
        self._embed, self._augmenter, self._share = embed, augmenter, threshold_share

    def embed_picture(self, example: Example, among: int) -> Floats:
        return np.asarray(self._embed(picture_views(self._augmenter, example, among)).mean(0))

    def fit(
        self, looks: Sequence[Look], load: Callable[[Sequence[int]], list[Example]]
    ) -> ClassVectors:
        return fit_object(np.stack([look.mean for look in looks]), self.backgrounds, self._share)

    def copies(self, example: Example, count: int, random: np.random.Generator) -> Pixels:
        return self._augmenter.views(example, count, random)[:count]

    def trial_crops(self, examples: Sequence[Example], seed: int) -> Pixels:
        crops = self.sample(examples, _TRIAL_CROPS + _SPARE_CROPS, seed)
        # Staging leaves some blank, and their embeddings are noise on which no two graphs agree.
        contrast = crops.std((1, 2)).mean(1) / (crops.mean((1, 2, 3)) + 10)
        return crops[np.sort(np.argsort(contrast)[_SPARE_CROPS:])]
