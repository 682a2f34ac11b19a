"""Turns a class's pictures into bank vectors with the model's own graphs, and no torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.bank.prototypes import prototypes
from sillnet_edge.runtime.bank.scoring import ClassVectors
from sillnet_edge.support.arrays import Floats, Pixels, unit

_SAME_UNKNOWN = 0.8  # a cosine


class Enroller(ABC):
    def __init__(self, backgrounds: Floats) -> None:
        """`backgrounds` are embeddings of crops with nothing in them."""
        self.backgrounds = backgrounds

    @abstractmethod
    def learn(self, examples: Sequence[Example]) -> ClassVectors: ...

    @abstractmethod
    def mean_embeddings(self, examples: Sequence[Example]) -> Iterable[Floats]:
        """For each example, the mean over its varied copies."""

    @abstractmethod
    def copies(self, example: Example, count: int, random: np.random.Generator) -> Pixels:
        """Crops that the camera might give of it."""

    def learn_unknown(self, examples: Sequence[Example]) -> Floats:
        if not examples:
            return self.backgrounds[:0]
        return unit(
            prototypes(examples, self.mean_embeddings(examples), _SAME_UNKNOWN, len(examples))
        )

    def sample(self, examples: Sequence[Example], count: int, seed: int) -> Pixels:
        """Fresh crops of these pictures, taken in turn."""
        random = np.random.default_rng(seed)
        shares = np.diff(np.linspace(0, count, len(examples) + 1).round().astype(int))
        pairs = zip(examples, shares.tolist(), strict=True)
        return np.concatenate([self.copies(e, share, random) for e, share in pairs if share])
