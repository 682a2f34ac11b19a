"""Names embeddings by their nearest vector in the bank."""

from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np

from sillnet_edge.errors import InputError
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import Floats


class Match(NamedTuple):
    label: str | None  # None is "unknown"
    nearest: str
    score: float  # the cosine to the nearest class
    threshold: float  # what the score had to reach

    def with_margin(self, extra: float) -> "Match":
        """As it would be with a threshold this much higher."""
        threshold = self.threshold + extra
        return Match(
            self.label if self.score >= threshold else None, self.nearest, self.score, threshold
        )


class ClassVectors(NamedTuple):
    vectors: Floats  # one unit vector for each distinct look of the class
    thresholds: list[float]


class Bank:
    def __init__(
        self, classes: dict[str, ClassVectors], unknown: Floats, threshold: float | None = None
    ) -> None:
        """`unknown` holds the things taught to be rejected. `threshold` replaces the fitted ones."""
        self.classes, self.unknown = classes, unknown
        self._names = [name for name, entry in classes.items() for _ in entry.thresholds]
        fitted = [value for entry in classes.values() for value in entry.thresholds]
        self._thresholds = fitted if threshold is None else [threshold] * len(fitted)
        self._vectors = np.concatenate([*(entry.vectors for entry in classes.values()), unknown])

    @classmethod
    def load(cls, model: Model, threshold: float | None = None) -> "Bank":
        arrays = model.read_arrays("bank")
        entries = model.manifest.classes
        ends = np.cumsum([len(entry.thresholds) for entry in entries])
        if ends[-1] != len(arrays["vectors"]):
            raise InputError(f"the classes in {model.folder} do not match its bank: was it edited?")
        parts = zip(entries, np.split(arrays["vectors"], ends[:-1]), strict=True)
        classes = {entry.name: ClassVectors(part, entry.thresholds) for entry, part in parts}
        return cls(classes, arrays["unknown"], threshold)

    def arrays(self) -> dict[str, Floats]:
        return {"vectors": self._vectors[: len(self._names)], "unknown": self.unknown}

    def judge(self, embedding: Floats) -> Match:
        scores, known = self._vectors.dot(embedding), len(self._names)
        best = int(scores[:known].argmax())
        rival = float(scores[known:].max()) if len(scores) > known else -1.0
        return self._match(best, float(scores[best]), rival)

    def judge_all(self, embeddings: Floats) -> list[Match]:
        scores, known = embeddings @ self._vectors.T, len(self._names)
        own, rivals = scores[:, :known], scores[:, known:].max(1, initial=-1)
        return list(map(self._match, own.argmax(1).tolist(), own.max(1).tolist(), rivals.tolist()))

    def _match(self, best: int, score: float, rival: float) -> Match:
        """A class must reach its threshold, and beat the nearest thing taught to be rejected."""
        name, threshold = self._names[best], max(self._thresholds[best], rival)
        if not isfinite(score):
            return Match(None, name, 0.0, threshold)
        return Match(name if score >= threshold else None, name, score, threshold)

    def closest_pairs(self, above: float, involving: Sequence[str]) -> list[tuple[float, str, str]]:
        """Pairs of classes whose vectors have a cosine of at least `above`, closest first."""
        pairs: dict[tuple[str, ...], float] = {}
        for name in involving:
            cosines = (self._vectors[: len(self._names)] @ self.classes[name].vectors.T).max(1)
            for index in np.flatnonzero(cosines >= above):
                if self._names[index] != name:
                    key = tuple(sorted((name, self._names[index])))
                    pairs[key] = max(pairs.get(key, -1), float(cosines[index]))
        return sorted(((cosine, a, b) for (a, b), cosine in pairs.items()), reverse=True)
