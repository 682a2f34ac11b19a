"""Aligns a find to each of its nearest few drawings, and names it only if one bears comparison."""

import logging
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.data.examples import load_examples
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.bank.scoring import Bank, Candidate
from sillnet_edge.runtime.finding.interface import Detection, Verification
from sillnet_edge.runtime.kinds.interface import Context, Verifier
from sillnet_edge.runtime.kinds.symbols.cast import without_cast
from sillnet_edge.runtime.kinds.symbols.comparison import Comparer, Pair, Template
from sillnet_edge.runtime.kinds.symbols.decision import (
    Option,
    can_rival,
    decide,
    plausible,
    with_drawing,
    without_drawing,
)
from sillnet_edge.runtime.kinds.symbols.merit import Evidence, differing_at
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import File, StoredPicture
from sillnet_edge.support.arrays import Doubles, Floats, Pixels
from sillnet_edge.vision.foreground import sides_touched
from sillnet_edge.vision.geometry import whole
from sillnet_edge.vision.misprint import misprint
from sillnet_edge.vision.pairs import SPAN, SQUARE, turn_of
from sillnet_edge.vision.registration import Pattern, is_worth_refining, refine
from sillnet_edge.vision.resize import stretch

logger = logging.getLogger(__name__)

_CLEAR_LEAD = 0.2  # a cosine above the threshold
_WHOLE_FRAME_MARGIN = 0.1
_NEAR_EDGE = 0.06  # of a box's size
_SURE_ODDS, _WORTH_PROOFREADING, _MISPRINTED = 4.0, 3.5, -3.0  # log odds


class _Case(NamedTuple):
    """One find, and one class that it may be."""

    rgb: Pixels
    detection: Detection
    candidate: Candidate
    template: Template

    @property
    def key(self) -> Hashable:
        return id(self.rgb), self.detection.box, self.candidate[:3]

    @property
    def is_crop(self) -> bool:
        return self.detection.box == whole(self.rgb)

    @property
    def is_cut_off(self) -> bool:
        around = self.detection.box.grown(_NEAR_EDGE, self.rgb)
        return not self.is_crop and sides_touched(around, *self.rgb.shape[1::-1]) > 0

    def lead(self, bank: Bank) -> float:
        """Over the class's fitted threshold, whatever threshold was asked for."""
        name, look, _, score, _ = self.candidate
        return score - bank.classes[name].thresholds[look]

    def pair(self) -> Pair:
        """A crop has a margin, as a rule. The finder's boxes are tight."""
        share = 1 / SPAN if self.is_crop else 1
        corners = self.template.filling(self.detection.box, self.candidate.turn, share)
        return Pair(self.rgb, self.template, corners)


class SymbolVerifier(Verifier):
    def __init__(self, comparer: Comparer) -> None:
        self._comparer = comparer
        self._templates: dict[File, Template | None] = {}
        self._model: Model | None = None
        self._drawings: dict[str, list[StoredPicture]] = {}

    def verify(
        self, found: Sequence[tuple[Pixels, Detection]], context: Context
    ) -> list[Detection]:
        waiting = [self._cases(rgb, detection, context) for rgb, detection in found]
        options = [
            [without_drawing(c, detection, context.bank) for c in photographed]
            for (_, detection), (_, photographed) in zip(found, waiting, strict=True)
        ]
        # The likeliest first, since the others need no look once that one is beyond doubt.
        self._weigh([cases[:1] for cases, _ in waiting], options, context)
        rivals = (
            [case for case in cases[1:] if can_rival(case.candidate, own)]
            for (cases, _), own in zip(waiting, options, strict=True)
        )
        self._weigh(list(rivals), options, context)
        return [
            self._reboxed(
                rgb, self._proofread(rgb, decide(detection, own, context.bank), context), context
            )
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
        for place, (*_, corners) in zip(pairs, aligned, strict=True):
            known = followed[place].verification
            assert known
            known = known._replace(corners=corners)
            followed[place] = self._reboxed(
                found[place][0], followed[place]._replace(verification=known), context
            )
        return followed

    def pattern(self, verification: Verification, context: Context) -> Pattern | None:
        template = self._template(context, verification.name, verification.look)
        return template.pattern if template else None

    def close(self) -> None:
        self._comparer.close()

    def _cases(
        self, rgb: Pixels, detection: Detection, context: Context
    ) -> tuple[list[_Case], list[Candidate]]:
        """The drawings to compare it with, the likeliest first; and the looks that only photos taught."""
        cases, photographed = [], []
        for candidate in plausible(detection, context.bank):
            if template := self._template(context, candidate.name, candidate.look):
                cases.append(_Case(rgb, detection, candidate, template))
            elif candidate.look >= len(context.bank.classes[candidate.name].verified):
                photographed.append(candidate)
        return cases, photographed

    def _weigh(
        self, cases: Sequence[Sequence[_Case]], options: Sequence[list[Option]], context: Context
    ) -> None:
        """Adds to each find's options."""
        memo = {} if context.memo is None else context.memo
        if fresh := [case for own in cases for case in own if case.key not in memo]:
            memo.update(
                zip((case.key for case in fresh), self._examine(fresh, context), strict=True)
            )
        for own, its_options in zip(cases, options, strict=True):
            for case in own:
                pair, odds, places, straightened = memo[case.key]
                # The whole frame is looked at only in case it is a crop, and its size proves nothing.
                is_whole_frame = case.detection.confidence == 0
                # Nor does that of a piece which the frame cuts off, and which matches poorly.
                size_counts = not (is_whole_frame or (odds < 0 and case.is_cut_off))
                evidence = Evidence(
                    case.candidate,
                    case.detection.threshold_margin + _WHOLE_FRAME_MARGIN * is_whole_frame,
                    odds,
                    places,
                    straightened,
                    cv2.contourArea(pair.corners) ** 0.5 if size_counts else 0,
                    turn_of(pair.corners, pair.template.aspect),
                    pair.template.is_bare,
                )
                its_options.append(with_drawing(evidence, pair, context.bank))

    def _proofread(self, rgb: Pixels, detection: Detection, context: Context) -> Detection:
        """A doubtful name is held against the drawing once more, pixel by pixel."""
        known = detection.verification
        if not (
            known
            and 0 < known.merit < _WORTH_PROOFREADING
            and known.corners is not None
            and is_worth_refining(known.corners)
            and context.bank.classes[known.name].verified[known.look]
            and (pattern := self.pattern(known, context))
        ):
            return detection
        # Another maker's print cannot be fitted, and is not held to the drawing.
        if fitted := refine(rgb, pattern, known.corners, None):
            corners = np.asarray(cv2.perspectiveTransform(SQUARE[None], fitted[0])[0], np.float32)
            known = known._replace(corners=corners)
            if place := misprint(rgb, pattern, corners):
                reason = differing_at(*(int(3 * share) for share in place))
                known = known._replace(merit=_MISPRINTED, reason=reason)
        return detection.with_verification(known._replace(is_final=True), detection.match.score)

    def _examine(
        self, cases: Sequence[_Case], context: Context
    ) -> list[tuple[Pair, float, Floats, float]]:
        """Each one's aligned pair, odds, places, and the cosine of its straightened view."""
        pairs = [case.pair() for case in cases]
        for _ in range(2):
            pairs = self._comparer.align(pairs, context.correct)
        inputs = self._comparer.inputs(pairs, context.correct)
        leads = np.array([case.lead(context.bank) for case in cases])
        odds, places = self._in_either_light(inputs, cases, leads)
        cosines = [case.candidate.score for case in cases]
        # When both networks are sure, the straightened view would only agree.
        if doubtful := np.flatnonzero((odds < _SURE_ODDS) | (leads < _CLEAR_LEAD)).tolist():
            size = context.model.manifest.crop.size
            views = [stretch(np.ascontiguousarray(inputs[n, ..., :3]), size) for n in doubtful]
            for n, embedding in zip(doubtful, context.embed(np.stack(views)), strict=True):
                name, look, *_ = cases[n].candidate
                cosines[n] = float(context.bank.classes[name].vectors[look] @ embedding)
        return list(zip(pairs, odds.tolist(), places, cosines, strict=True))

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
        self, inputs: Pixels, cases: Sequence[_Case], leads: Doubles
    ) -> tuple[Floats, Floats]:
        """A close match that fails gets a second hearing, in case it was the light that differed."""
        odds, places = self._comparer.verify(inputs)
        if again := np.flatnonzero((odds < 1) & (leads > _CLEAR_LEAD)).tolist():
            scenes = (None if cases[n].is_crop else cases[n].rgb for n in again)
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
        """Read when it is first needed. None for a look that only photos taught."""
        if context.model is not self._model:
            self._model, classes = context.model, context.model.manifest.classes
            self._drawings = {c.name: [p for p in c.pictures if p.drawn] for c in classes}
            files = {picture.file for own in self._drawings.values() for picture in own}
            self._templates = {f: t for f, t in self._templates.items() if t and f in files}
        if look >= len(self._drawings[name]):
            return None
        if (picture := self._drawings[name][look]).file not in self._templates:
            try:
                template = Template.of(load_examples(context.model, [picture])[0])
            except InputError as error:  # as while the folder is being replaced
                logger.warning("%r cannot be verified, so it stays unknown: %s", name, error)
                template = None
            self._templates[picture.file] = template
        return self._templates[picture.file]
