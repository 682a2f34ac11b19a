"""Weighs the evidence that a crop is a class, and puts the case against it into words."""

from typing import NamedTuple

import numpy as np

from sillnet_edge.runtime.bank.scoring import Candidate
from sillnet_edge.support.arrays import Floats

UPRIGHT_REACH = 55  # degrees
_ROWS, _COLUMNS = ("top", "middle", "bottom"), ("left", "centre", "right")
_MOST_LOCAL = 0.3  # the share of a drawing's cells that can differ in "one place"


class Evidence(NamedTuple):
    candidate: Candidate
    margin: float  # the finder's, on the threshold
    odds: float  # the verifier's
    places: Floats
    straightened: float  # the cosine of the aligned crop
    side: float  # in the frame's pixels
    angle: float
    is_bare: bool


def merit(evidence: Evidence) -> float:
    """Log odds. It must be like the class, and not a look-alike.

    The weights were set on BTSC's training photos, also made small and dark, and on printed labels.
    """
    candidate, places = evidence.candidate, np.sort(evidence.places)
    lead, straight_lead = (
        score - candidate.threshold for score in (candidate.score, evidence.straightened)
    )
    # A large crop that matches loosely is another printing. A small one may be anything.
    detail = float(np.log(np.clip(evidence.side, 50, 100) / 50))
    detail *= max(lead, straight_lead) > 0  # a blotchy wall is large too
    likeness = (
        4.5 * (lead + straight_lead)
        - 12.5 * evidence.margin
        + 0.35 * max(evidence.odds, -3)  # a backlit or faded sign can get far lower odds
        + 2.5 * detail
        - 0.6
    )
    # A look-alike matches exactly except in one place, so the worst place is set against the typical.
    sameness = 10 - 2.1 * float(places[-3:].mean()) + 1.3 * float(places[-25]) - 5 * straight_lead
    sameness = max(sameness, evidence.odds)
    if evidence.is_bare:  # a mark is printed in any colour and on anything
        return max(
            min(likeness, sameness),
            min(cosine_merit(candidate, evidence.margin), evidence.odds + 5),
        )
    # The verifier's firm no is final, and its doubt leaves a name open to proofreading.
    return min(likeness, sameness, evidence.odds + 9, max(evidence.odds, 0) + 2.9)


def rank(cosine: float, odds: float) -> float:
    """Which of several candidates is the likeliest. Very low odds are all alike."""
    return cosine + 0.015 * max(odds, -4)


def cosine_merit(candidate: Candidate, margin: float) -> float:
    """For a look that has no drawing to be held against."""
    return 15 * (candidate.score - candidate.threshold - margin)


def difference(places: Floats) -> str:
    side = round(len(places) ** 0.5)
    if np.mean(places > 0) > _MOST_LOCAL or places.max() < -2:
        return "differs all over" if places.max() > 0 else "too unclear to be sure"
    weights = np.exp(places - places.max()).reshape(side, side)
    thirds = np.linspace(0, 3, side)
    row, column = (min(2, int(thirds @ weights.sum(axis) / weights.sum())) for axis in (1, 0))
    return differing_at(column, row)


def differing_at(column: int, row: int) -> str:
    return "differs at the " + f"{_ROWS[row]} {_COLUMNS[column]}".replace("middle centre", "centre")
