"""Which candidates are worth comparing with a find, and which of them it then is."""

from math import copysign
from typing import NamedTuple

from sillnet_edge.runtime.bank.scoring import NOT_CLOSE, TAUGHT_UNKNOWN, Bank, Candidate
from sillnet_edge.runtime.finding.interface import Detection, Verification
from sillnet_edge.runtime.kinds.symbols.comparison import Pair
from sillnet_edge.runtime.kinds.symbols.merit import (
    UPRIGHT_REACH,
    Evidence,
    cosine_merit,
    difference,
    merit,
    rank,
)

_SHORTLIST = 4
# Cosines: below its threshold or behind the best, by which a candidate is not worth aligning.
_BEYOND_RESCUE, _FURTHEST_BEHIND = 0.12, 0.25
# A symbol is taken to be upright unless a forbidden turn ranks this much higher.
_FORBIDDEN_HANDICAP, _NEARLY_SYMMETRIC = 0.15, 0.25
_CERTAIN, _BEYOND_DOUBT, _EXACT, _CREDIBLE = 6.0, 2.0, 3.0, -1.0  # log odds
_OUT_OF_REACH, _TIED = 0.12, 0.04  # differences of rank


class Option(NamedTuple):
    verification: Verification
    rank: float
    turn: float
    is_allowed: bool  # for its class


def plausible(detection: Detection, bank: Bank) -> list[Candidate]:
    shortlist = bank.shortlist(detection.embedding, _SHORTLIST)
    least = max(candidate.score for candidate in shortlist) - _FURTHEST_BEHIND
    slack = _BEYOND_RESCUE - detection.threshold_margin
    kept = [c for c in shortlist if c.score >= max(least, c.threshold - slack)]
    return sorted(kept, key=lambda candidate: -candidate.score)


def can_rival(candidate: Candidate, options: list[Option]) -> bool:
    return not any(
        o.is_allowed
        and o.verification.merit > _BEYOND_DOUBT
        and o.rank > candidate.score + _OUT_OF_REACH
        for o in options
    )


def _is_allowed(candidate: Candidate, turn: float, bank: Bank) -> bool:
    return candidate.name in bank.may_turn or (candidate.turn == 0 and abs(turn) <= UPRIGHT_REACH)


def without_drawing(candidate: Candidate, detection: Detection, bank: Bank) -> Option:
    odds, turn = (
        cosine_merit(candidate, detection.threshold_margin),
        (candidate.turn + 180) % 360 - 180,
    )
    verification = Verification(candidate.name, odds, NOT_CLOSE, candidate.look)
    return Option(
        verification, rank(candidate.score, odds), turn, _is_allowed(candidate, turn, bank)
    )


def with_drawing(evidence: Evidence, pair: Pair, bank: Bank) -> Option:
    (name, look, *_), odds, turn = evidence.candidate, merit(evidence), evidence.angle
    if not bank.classes[name].verified[look]:
        odds = max(odds, cosine_merit(evidence.candidate, evidence.margin))
    verification = Verification(name, odds, difference(evidence.places), look, pair.corners)
    cosine = (evidence.candidate.score + evidence.straightened) / 2
    return Option(
        verification, rank(cosine, evidence.odds), turn, _is_allowed(evidence.candidate, turn, bank)
    )


def _choose(options: list[Option]) -> Verification | None:
    """A class that is turned too far can win. Then the answer is unknown, and not the runner-up."""
    best = max((o for o in options if o.is_allowed), key=lambda o: o.rank, default=None)
    turned = max((o for o in options if not o.is_allowed), key=lambda o: o.rank, default=None)
    if turned and turned.verification.merit > 0:
        name = turned.verification.name
        if best and best.verification.name == name:
            # Like a roundabout sign, it may look nearly the same at another turn.
            if best.verification.merit > 0 or turned.rank - best.rank < _NEARLY_SYMMETRIC:
                return (best if best.verification.merit > 0 else turned).verification
        elif best and best.verification.merit > 0 and turned.rank - best.rank < _FORBIDDEN_HANDICAP:
            return best.verification
        reason = f"turned by {turned.turn:.0f}°, and that class is upright only"
        return turned.verification._replace(merit=-_CERTAIN, reason=reason)
    return _unless_tied(best, options) if best else None


def _unless_tied(best: Option, options: list[Option]) -> Verification:
    """If it is not exactly one class, and another fits about as well, a name would be a guess."""
    chosen = best.verification
    for other, other_rank, _, is_allowed in options:
        is_close = is_allowed and other.merit > _CREDIBLE and best.rank - other_rank < _TIED
        if is_close and other.name != chosen.name and 0 < chosen.merit < _EXACT:
            return chosen._replace(merit=-0.5, reason=f"as much like {other.name}")
    return chosen


def decide(detection: Detection, options: list[Option], bank: Bank) -> Detection:
    if (best := _choose(options)) is None:
        is_all_named = bank.threshold is not None and bank.threshold <= 0
        return (
            detection
            if is_all_named
            else detection._replace(match=detection.match._replace(label=None))
        )
    score = bank.score(best.name, detection.embedding)
    if score < bank.rival(detection.embedding):
        best = best._replace(merit=-_CERTAIN, reason=TAUGHT_UNKNOWN)
    elif bank.threshold is not None and (score < bank.threshold or bank.threshold <= 0):
        best = best._replace(merit=copysign(_CERTAIN, score - bank.threshold), reason=NOT_CLOSE)
    return detection.with_verification(best, score)
