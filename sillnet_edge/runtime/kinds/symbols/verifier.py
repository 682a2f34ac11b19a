"""Aligns a find to each of its nearest few drawings, and names it only if one bears comparison."""

from collections.abc import Sequence
from math import copysign
from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.data.examples import load_examples
from sillnet_edge.runtime.bank.scoring import NOT_CLOSE, TAUGHT_UNKNOWN, Bank, Candidate
from sillnet_edge.runtime.finding.interface import Detection, Verification
from sillnet_edge.runtime.kinds.interface import Context, Verifier
from sillnet_edge.runtime.kinds.symbols.cast import without_cast
from sillnet_edge.runtime.kinds.symbols.comparison import Comparer, Pair, Template
from sillnet_edge.runtime.kinds.symbols.merit import (
    UPRIGHT_REACH,
    Evidence,
    cosine_merit,
    difference,
    merit,
    rank,
)
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.geometry import whole
from sillnet_edge.vision.pairs import SPAN, turn_of
from sillnet_edge.vision.resize import stretch

_SHORTLIST = 3
# Cosines: below its threshold or behind the best, by which a candidate is not worth aligning.
_BEYOND_RESCUE, _FURTHEST_BEHIND = 0.12, 0.25
# A symbol is taken to be upright unless a forbidden turn ranks this much higher.
_FORBIDDEN_HANDICAP, _NEARLY_SYMMETRIC = 0.15, 0.25
_WORTH_A_SECOND_HEARING = 0.2
_WHOLE_FRAME_MARGIN = 0.1
_CERTAIN = 6.0


class _Option(NamedTuple):
    verification: Verification
    rank: float
    turn: float
    is_allowed: bool  # for its class


class SymbolVerifier(Verifier):
    def __init__(self, comparer: Comparer) -> None:
        self._comparer = comparer
        self._templates: dict[tuple[str, int], Template] = {}
        self._model: Model | None = None

    def verify(
        self, found: Sequence[tuple[Pixels, Detection]], context: Context
    ) -> list[Detection]:
        options: list[list[_Option]] = [[] for _ in found]
        owners, candidates, pairs = [], [], []
        for place, (rgb, detection) in enumerate(found):
            for candidate in _plausible(detection, context.bank):
                if template := self._template(context, candidate.name, candidate.look):
                    # A crop has a margin, as a rule. The finder's boxes are tight.
                    share = 1 / SPAN if detection.box == whole(rgb) else 1
                    pairs.append(
                        Pair(rgb, template, template.filling(detection.box, candidate.turn, share))
                    )
                    owners.append(place)
                    candidates.append(candidate)
                else:
                    options[place].append(_without_drawing(candidate, detection, context.bank))
        if pairs:
            for _ in range(2):
                pairs = self._comparer.align(pairs, context.correct)
            inputs = self._comparer.inputs(pairs, context.correct)
            verdicts = self._in_either_light(inputs, [found[place] for place in owners], candidates)
            size = context.model.manifest.crop.size
            straight = context.embed(
                np.stack([stretch(np.ascontiguousarray(one[..., :3]), size) for one in inputs])
            )
            for place, candidate, pair, embedding, odds, places in zip(
                owners, candidates, pairs, straight, *verdicts, strict=True
            ):
                # The whole frame is looked at only in case it is a crop, and its size proves nothing.
                is_whole_frame = found[place][1].confidence == 0
                evidence = Evidence(
                    candidate,
                    found[place][1].threshold_margin + _WHOLE_FRAME_MARGIN * is_whole_frame,
                    float(odds),
                    places,
                    float(context.bank.classes[candidate.name].vectors[candidate.look] @ embedding),
                    0 if is_whole_frame else cv2.contourArea(pair.corners) ** 0.5,
                    turn_of(pair.corners, pair.template.aspect),
                    pair.template.is_bare,
                )
                options[place].append(_with_drawing(evidence, pair, context.bank))
        return [
            self._reboxed(rgb, _decide(detection, own, context.bank), context)
            for (rgb, detection), own in zip(found, options, strict=True)
        ]

    def follow(
        self, found: Sequence[tuple[Pixels, Detection]], context: Context
    ) -> list[Detection]:
        followed = [detection for _, detection in found]
        pairs = {
            place: Pair(rgb, template, known.corners)
            for place, (rgb, detection) in enumerate(found)
            if (known := detection.verification)
            and known.merit > 0
            and known.corners is not None
            and (template := self._template(context, known.name, known.look))
        }
        aligned = self._comparer.align(list(pairs.values()), context.correct) if pairs else []
        for place, (_, template, corners) in zip(pairs, aligned, strict=True):
            known = followed[place].verification
            assert known
            known = known._replace(corners=corners, angle=turn_of(corners, template.aspect))
            followed[place] = self._reboxed(
                found[place][0], followed[place]._replace(verification=known), context
            )
        return followed

    def close(self) -> None:
        self._comparer.close()

    def _reboxed(self, rgb: Pixels, detection: Detection, context: Context) -> Detection:
        """The finder may have boxed only part of a symbol, or its paper too. A given region stays."""
        known = detection.verification
        if not (
            known
            and detection.match.label
            and known.corners is not None
            and 0 < detection.confidence < 1
        ):
            return detection
        template = self._template(context, known.name, known.look)
        box = template and template.box_at(known.corners, rgb.shape[1], rgb.shape[0])
        return detection._replace(box=box) if box and box.area else detection

    def _in_either_light(
        self,
        inputs: Pixels,
        found: Sequence[tuple[Pixels, Detection]],
        candidates: Sequence[Candidate],
    ) -> tuple[Floats, Floats]:
        """A close match that fails gets a second hearing, in case it was the light that differed."""
        odds, places = self._comparer.verify(inputs)
        close = [c.score > c.threshold + _WORTH_A_SECOND_HEARING for c in candidates]
        if again := np.flatnonzero((odds < 1) & close).tolist():
            scenes = (None if found[n][1].box == whole(found[n][0]) else found[n][0] for n in again)
            second, its_places = self._comparer.verify(
                np.stack(list(map(without_cast, inputs[again], scenes)))
            )
            wins = second - 1 > odds[again]
            odds[np.compress(wins, again)], places[np.compress(wins, again)] = (
                second[wins] - 1,
                its_places[wins],
            )
        return odds, places

    def _template(self, context: Context, name: str, look: int) -> Template | None:
        """Read when it is first needed. The history keeps a file for a while after its removal."""
        if context.model is not self._model:
            self._model, self._templates = context.model, {}
        if look >= len(context.bank.classes[name].verified):
            return None
        if (name, look) not in self._templates:
            drawings = [p for p in context.model.manifest.pictures()[name] if p.drawn]
            self._templates[name, look] = Template.of(
                load_examples(context.model, [drawings[look]])[0].pixels
            )
        return self._templates[name, look]


def _plausible(detection: Detection, bank: Bank) -> list[Candidate]:
    shortlist = bank.shortlist(detection.embedding, _SHORTLIST)
    least = max(candidate.score for candidate in shortlist) - _FURTHEST_BEHIND
    slack = _BEYOND_RESCUE - detection.threshold_margin
    return [c for c in shortlist if c.score >= max(least, c.threshold - slack)]


def _is_allowed(candidate: Candidate, turn: float, bank: Bank) -> bool:
    return candidate.name in bank.may_turn or (candidate.turn == 0 and abs(turn) <= UPRIGHT_REACH)


def _without_drawing(candidate: Candidate, detection: Detection, bank: Bank) -> _Option:
    odds, turn = (
        cosine_merit(candidate, detection.threshold_margin),
        (candidate.turn + 180) % 360 - 180,
    )
    verification = Verification(candidate.name, odds, NOT_CLOSE, candidate.look)
    return _Option(
        verification, rank(candidate.score, odds), turn, _is_allowed(candidate, turn, bank)
    )


def _with_drawing(evidence: Evidence, pair: Pair, bank: Bank) -> _Option:
    (name, look, *_), odds, turn = evidence.candidate, merit(evidence), evidence.angle
    if not bank.classes[name].verified[look]:
        odds = max(odds, cosine_merit(evidence.candidate, evidence.margin))
    verification = Verification(name, odds, difference(evidence.places), look, pair.corners, turn)
    cosine = (evidence.candidate.score + evidence.straightened) / 2
    return _Option(
        verification, rank(cosine, evidence.odds), turn, _is_allowed(evidence.candidate, turn, bank)
    )


def _choose(options: list[_Option]) -> Verification | None:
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
    return best.verification if best else None


def _decide(detection: Detection, options: list[_Option], bank: Bank) -> Detection:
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
