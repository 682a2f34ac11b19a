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
from sillnet_edge.vision.crop import BenchRule

_CLASS_VIEWS, _FEWEST_VIEWS = 60, 2
_THRESHOLD_SHARE, _BENCH_SHARE = (
    0.5,
    0.66,
)  # a model from before the finder scores everything higher
_TRIAL_CROPS, _SPARE_CROPS = 96, 6


def picture_views(augmenter: ObjectAugmenter, example: Example, among: int) -> Pixels:
    """Always the same ones. `among` is how many pictures its class has."""
    count = max(_FEWEST_VIEWS, round(_CLASS_VIEWS / among))
    return augmenter.views(example, count, np.random.default_rng(crc32(example.pixels.tobytes())))


class ObjectEnroller(Enroller):
    def __init__(
        self, embed: Callable[[Pixels], Floats], augmenter: ObjectAugmenter, backgrounds: Floats
    ) -> None:
        super().__init__(backgrounds)
        self._embed, self._augmenter = embed, augmenter

    def embed_picture(self, example: Example, among: int) -> Floats:
        return np.asarray(self._embed(picture_views(self._augmenter, example, among)).mean(0))

    def fit(
        self, looks: Sequence[Look], load: Callable[[Sequence[int]], list[Example]]
    ) -> ClassVectors:
        share = _BENCH_SHARE if isinstance(self._augmenter.rule, BenchRule) else _THRESHOLD_SHARE
        return fit_object(np.stack([look.mean for look in looks]), self.backgrounds, share)

    def copies(self, example: Example, count: int, random: np.random.Generator) -> Pixels:
        return self._augmenter.views(example, count, random)[:count]

    def trial_crops(self, examples: Sequence[Example], seed: int) -> Pixels:
        crops = self.sample(
            examples, _TRIAL_CROPS + _SPARE_CROPS, seed
        )  # staging exposes some badly
        # A blank crop's embedding is noise, on which no two graphs agree.
        contrast = crops.std((1, 2)).mean(1) / (crops.mean((1, 2, 3)) + 10)
        return crops[np.sort(np.argsort(contrast)[_SPARE_CROPS:])]
