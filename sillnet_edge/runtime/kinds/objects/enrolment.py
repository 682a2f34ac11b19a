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

_CLASS_VIEWS, _FEWEST_VIEWS = 96, 2
_TRIAL_CROPS = 256


class ObjectEnroller(Enroller):
    def __init__(
        self, embed: Callable[[Pixels], Floats], augmenter: ObjectAugmenter, backgrounds: Floats
    ) -> None:
        super().__init__(backgrounds)
        self._embed, self._augmenter = embed, augmenter

    def embed_picture(self, example: Example, among: int) -> Floats:
        count = max(_FEWEST_VIEWS, round(_CLASS_VIEWS / among))
        random = np.random.default_rng(crc32(example.pixels.tobytes()))
        return np.asarray(self._embed(self._augmenter.views(example, count, random)).mean(0))

    def fit(
        self, looks: Sequence[Look], load: Callable[[Sequence[int]], list[Example]]
    ) -> ClassVectors:
        return fit_object(np.stack([look.mean for look in looks]), self.backgrounds)

    def copies(self, example: Example, count: int, random: np.random.Generator) -> Pixels:
        return self._augmenter.views(example, count, random)[:count]

    def trial_crops(self, examples: Sequence[Example], seed: int) -> Pixels:
        return self.sample(examples, _TRIAL_CROPS, seed)  # staging exposes some badly
