"""Learns a solid thing from staged views of its photos."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.bank.prototypes import prototypes
from sillnet_edge.runtime.bank.scoring import ClassVectors
from sillnet_edge.runtime.bank.thresholds import fit_object
from sillnet_edge.runtime.kinds.interface import Enroller
from sillnet_edge.runtime.kinds.objects.augmenter import ObjectAugmenter
from sillnet_edge.support.arrays import Floats, Pixels

_CLASS_VIEWS, _UNKNOWN_VIEWS = 96, 8


class ObjectEnroller(Enroller):
    def __init__(
        self, embed: Callable[[Pixels], Floats], augmenter: ObjectAugmenter, backgrounds: Floats
    ) -> None:
        super().__init__(backgrounds)
        self._embed, self._augmenter = embed, augmenter

    def learn(self, examples: Sequence[Example]) -> ClassVectors:
        chosen, views = self._augmenter.class_views(
            examples, _CLASS_VIEWS, np.random.default_rng(0)
        )
        ends = np.cumsum([len(of_example) for of_example in views])
        embeddings = np.split(self._embed(np.concatenate(views)), ends[:-1])
        return fit_object(
            prototypes(chosen, (part.mean(0) for part in embeddings)), self.backgrounds
        )

    def mean_embeddings(self, examples: Sequence[Example]) -> Iterator[Floats]:
        random = np.random.default_rng(0)
        for example in examples:
            yield self._embed(self._augmenter.views(example, _UNKNOWN_VIEWS, random)).mean(0)

    def copies(self, example: Example, count: int, random: np.random.Generator) -> Pixels:
        return self._augmenter.views(example, count, random)[:count]
