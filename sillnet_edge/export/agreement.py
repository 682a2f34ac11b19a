"""Compares what an exported graph answers with what the trained model does."""

from dataclasses import dataclass

import numpy as np

from sillnet_edge.data.examples import Example, even_spread, load_examples
from sillnet_edge.errors import DisagreementError
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Floats

_MOST_EXAMPLES = 256
# The least share of equal answers, and the most that any score may move.
_LIMITS: dict[Precision, tuple[float, float]] = {
    "fp32": (0.995, 0.02),
    "fp16": (0.99, 0.05),
    "int8": (0.97, 0.15),
}


@dataclass(frozen=True)
class Agreement:
    subject: str
    precision: Precision
    crops: int
    same: int  # the same label, where "unknown" counts as one
    worst_gap: float

    def __str__(self) -> str:
        return (
            f"{self.subject}: same answer on {self.same} of {self.crops} crops, "
            f"worst score gap {self.worst_gap:.4f} (limit {_LIMITS[self.precision][1]})"
        )

    def require(self) -> "Agreement":
        least_share, widest_gap = _LIMITS[self.precision]
        if not (
            self.crops and self.same >= least_share * self.crops and self.worst_gap <= widest_gap
        ):
            raise DisagreementError(f"{self}; that is too far apart, so it was not kept")
        return self


def compare(
    subject: str, precision: Precision, bank: Bank, output: Floats, reference: Floats
) -> Agreement:
    pairs = list(zip(bank.judge_all(output), bank.judge_all(reference), strict=True))
    gaps = [abs(ours.score - theirs.score) for ours, theirs in pairs]
    worst = max(gaps, default=0.0) if np.isfinite(output).all() else float("nan")
    same = sum(ours.label == theirs.label for ours, theirs in pairs)
    return Agreement(subject, precision, len(pairs), same, worst)


def stored_examples(model: Model) -> list[Example]:
    """A few, spread over the classes."""
    pictures = [picture for entry in model.manifest.classes for picture in entry.pictures[:4]]
    return load_examples(model, even_spread(pictures, _MOST_EXAMPLES))
