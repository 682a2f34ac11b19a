"""Names embeddings by their nearest vector in the bank."""

from collections.abc import Collection, Sequence
from functools import cached_property
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sillnet_edge.errors import InputError
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import Floats

TURNS = 12  # a prototype is kept at this many even turns
NOT_CLOSE, TAUGHT_UNKNOWN = "not close enough", "more like a thing taught as unknown"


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
    vectors: Floats  # one unit vector for each distinct look of the class, its drawings' first
    thresholds: list[float]
    turned: Floats | None = None  # looks x (TURNS - 1) x length, clockwise
    verified: Sequence[bool] = ()  # for each drawing: whether a crop must match it place by place


class Candidate(NamedTuple):
    """One way in which a crop might be a class."""

    name: str
    look: int
    turn: float  # degrees clockwise
    score: float
    threshold: float


class Bank:
    def __init__(
        self,
        classes: dict[str, ClassVectors],
        unknown: Floats,
        threshold: float | None = None,
        may_turn: Collection[str] = (),
    ) -> None:
        """`unknown` holds the things taught to be rejected. `threshold` replaces the fitted ones."""
        self.classes, self.unknown, self.may_turn = classes, unknown, frozenset(may_turn)
        self.threshold = threshold
        self._looks = [
            (name, look) for name, c in classes.items() for look in range(len(c.vectors))
        ]
        self._names = [name for name, _ in self._looks]
        self._upright = np.concatenate([entry.vectors for entry in classes.values()])
        fitted = [value for entry in classes.values() for value in entry.thresholds]
        self._thresholds = fitted if threshold is None else [threshold] * len(fitted)
        self._turns = np.array([name in self.may_turn for name in self._names])
        # Each row of the vectors is of one look: upright or, if its class may turn, turned.
        self._rows, rows = list(range(len(fitted))), [self._upright]
        if self._turns.any() and self._turned is not None:
            self._rows += np.flatnonzero(self._turns).repeat(TURNS - 1).tolist()
            rows.append(self._turned[self._turns].reshape(-1, unknown.shape[1]))
        self._vectors = np.concatenate([*rows, unknown])

    @cached_property
    def _turned(self) -> Floats | None:
        parts = [entry.turned for entry in self.classes.values() if entry.turned is not None]
        return np.concatenate(parts) if len(parts) == len(self.classes) else None

    @classmethod
    def load(cls, model: Model, threshold: float | None = None) -> "Bank":
        arrays, manifest = model.read_arrays("bank"), model.manifest
        ends = np.cumsum([len(entry.thresholds) for entry in manifest.classes]).tolist()
        if ends[-1] != len(arrays["vectors"]):
            raise InputError(f"the classes in {model.folder} do not match its bank: was it edited?")
        turned = arrays["turned"].astype(np.float32) if "turned" in arrays else None
        classes = {
            entry.name: ClassVectors(
                arrays["vectors"][rows],
                entry.thresholds,
                None if turned is None else turned[rows],
                entry.verified,
            )
            for entry, rows in zip(manifest.classes, map(slice, [0, *ends], ends), strict=True)
        }
        may_turn = [entry.name for entry in manifest.classes if manifest.may_turn(entry)]
        return cls(classes, arrays["unknown"], threshold, may_turn)

    def arrays(self) -> dict[str, NDArray[Any]]:
        turned = {} if self._turned is None else {"turned": self._turned.astype(np.float16)}
        return {"vectors": self._upright, "unknown": self.unknown, **turned}

    def judge(self, embedding: Floats) -> Match:
        scores, known = self._vectors.dot(embedding), len(self._rows)
        best = int(scores[:known].argmax())
        rival = float(scores[known:].max()) if len(scores) > known else -1.0
        return self._match(best, float(scores[best]), rival)

    def judge_all(self, embeddings: Floats) -> list[Match]:
        scores, known = embeddings @ self._vectors.T, len(self._rows)
        own, rivals = scores[:, :known], scores[:, known:].max(1, initial=-1)
        return list(map(self._match, own.argmax(1).tolist(), own.max(1).tolist(), rivals.tolist()))

    def score(self, name: str, embedding: Floats) -> float:
        """The cosine to one class."""
        vectors, _, turned, _ = self.classes[name]
        best = (vectors @ embedding).max()
        return float(
            max(best, (turned @ embedding).max())
            if name in self.may_turn and turned is not None
            else best
        )

    def rival(self, embedding: Floats) -> float:
        """The cosine to the nearest thing taught to be rejected."""
        return float((self.unknown @ embedding).max(initial=-1))

    def shortlist(self, embedding: Floats, most: int) -> list[Candidate]:
        """The nearest looks, each at its best turn; the nearest at its second best; and a forbidden one."""
        assert self._turned is not None
        turned = (self._turned.reshape(-1, len(embedding)) @ embedding).reshape(-1, TURNS - 1)
        scores = np.hstack([(self._upright @ embedding)[:, None], turned])
        allowed, forbidden = scores.copy(), scores
        allowed[~self._turns, 1:] = forbidden[self._turns] = -1
        forbidden[:, [0, 1, -1]] = -1  # the next turns are within a class's own tolerance

        def at_best(table: Floats, look: int) -> Candidate:
            turn = int(table[look].argmax())
            score = float(table[look, turn])
            table[look, np.arange(turn - 1, turn + 2) % TURNS] = -1
            return Candidate(*self._looks[look], turn * 360 / TURNS, score, self._thresholds[look])

        nearest = np.argsort(-allowed.max(1))[:most].tolist()
        return [
            *(at_best(allowed, look) for look in [*nearest, nearest[0]]),
            at_best(forbidden, int(forbidden.argmax()) // TURNS),
        ]

    def _match(self, best: int, score: float, rival: float) -> Match:
        """A class must reach its threshold, and beat the nearest thing taught to be rejected."""
        look = self._rows[best]
        name, threshold = self._names[look], max(self._thresholds[look], rival)
        if not isfinite(score):
            return Match(None, name, 0.0, threshold)
        return Match(name if score >= threshold else None, name, score, threshold)

    def turns_of_each_other(
        self, above: float, involving: Collection[str]
    ) -> list[tuple[str, str, int]]:
        """Each class that becomes another when it is turned, and by how many degrees."""
        found: dict[frozenset[str], tuple[str, str, int]] = {}
        names = np.array(self._names)
        for look, turned in enumerate(() if self._turned is None else self._turned):
            if self._names[look] not in involving:
                continue
            cosines = turned @ self._upright.T
            cosines[:, names == self._names[look]] = -1
            turn, other = divmod(int(cosines.argmax()), len(self._names))
            if cosines.max() > max(above, self._upright[look] @ self._upright[other]):
                pair = self._names[look], self._names[other]
                found.setdefault(frozenset(pair), (*pair, (turn + 1) * 360 // TURNS))
        return list(found.values())

    def closest_pairs(self, above: float, involving: Sequence[str]) -> list[tuple[float, str, str]]:
        """Pairs of classes whose vectors have a cosine of at least `above`, closest first."""
        pairs: dict[tuple[str, ...], float] = {}
        for name in involving:
            cosines = (self._upright @ self.classes[name].vectors.T).max(1)
            for index in np.flatnonzero(cosines >= above):
                if self._names[index] != name:
                    key = tuple(sorted((name, self._names[index])))
                    pairs[key] = max(pairs.get(key, -1), float(cosines[index]))
        return sorted(((cosine, a, b) for (a, b), cosine in pairs.items()), reverse=True)
