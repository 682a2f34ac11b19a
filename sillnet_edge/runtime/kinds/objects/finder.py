"""Finds solid things of any class, by their look and, where there is any, by depth."""

import numpy as np

from sillnet_edge.runtime.finding.depth import standing_out
from sillnet_edge.runtime.finding.interface import MOST_THINGS, Proposal
from sillnet_edge.runtime.finding.learned import LearnedFinder
from sillnet_edge.runtime.finding.suppression import WORTH_SHOWING, same_thing
from sillnet_edge.runtime.kinds.objects.subject import CROP_SHARE
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.geometry import Box, ious, whole
from sillnet_edge.vision.resize import resize

_BETWEEN_LEVELS = 3**-0.5  # of the pyramid: a second opinion on each box, for a third more work
_SAME_BOX = 0.65  # an IoU
_FULL_SIZE, _SIZE_POWER = 48, 0.3  # pixels. Most small finds are details of larger things.
_FAINTEST, _MOST_FAINT = 0.2, 24
_THRESHOLD_MARGIN = 0.3  # a frame has many chances to resemble a class
_CLEAR = 0.7  # the confidence of what stands out in depth, and from which there is no margin


def _proposal(box: Box, confidence: float) -> Proposal:
    return Proposal(box, confidence, _THRESHOLD_MARGIN * max(0, _CLEAR - confidence))


class ThingFinder(LearnedFinder):
    def find(self, rgb: Pixels) -> list[Proposal]:
        return _best_of_each(self._finds(rgb))

    def candidates(self, rgb: Pixels, depth: Floats | None) -> list[Proposal]:
        found, frame = self._finds(rgb), whole(rgb)
        if depth is not None:
            return _best_of_each(with_depth(found, [p.box for p in standing_out(depth)]))
        clear = (p.box.area for p in found if p.confidence >= WORTH_SHOWING)
        may_be_a_crop = max(clear, default=frame.area) > CROP_SHARE * frame.area
        return _best_of_each(found) + [_proposal(frame, 0.0)] * may_be_a_crop

    def _finds(self, rgb: Pixels) -> list[Proposal]:
        height, width = rgb.shape[:2]
        across, down = (max(1, round(length * _BETWEEN_LEVELS)) for length in (width, height))
        zoom = np.array([width / across, height / down] * 2)
        second = [
            find._replace(box=Box(*np.multiply(find.box, zoom).round().astype(int).tolist()))
            for find in super().find(resize(rgb, across, down))
        ]
        return [*super().find(rgb), *second]


def with_depth(found: list[Proposal], raised: list[Box]) -> list[Proposal]:
    """Depth confirms a find, and adds what colour missed. A patch of several finds may be no one thing."""
    clear = [p.box for p in _best_of_each(found) if p.confidence >= WORTH_SHOWING]
    added = []
    for patch in raised:
        inside = [box for box in clear if same_thing(box, patch) and box.area < patch.area]
        is_several = any(not same_thing(first, box) for first in inside for box in inside)
        added.append(Proposal(patch, 0.9 * WORTH_SHOWING if is_several else _CLEAR))
    return found + added


def _best_of_each(found: list[Proposal]) -> list[Proposal]:
    """Each costs an embedding, so repeats go, and so do the least likely of the faint ones."""

    def likelihood(find: Proposal) -> float:
        return float(find.confidence * min(2, find.box.area**0.5 / _FULL_SIZE) ** _SIZE_POWER)

    ranked = sorted((p for p in found if likelihood(p) > _FAINTEST), key=likelihood, reverse=True)
    if not (boxes := [find.box for find in ranked]):
        return []
    is_repeat, faint = ious(boxes, boxes) > _SAME_BOX, 0
    kept: list[int] = []
    for place, find in enumerate(ranked):
        if not is_repeat[place, kept].any():
            faint += find.confidence < WORTH_SHOWING
            kept += [place] * (find.confidence >= WORTH_SHOWING or faint <= _MOST_FAINT)
    return [_proposal(*ranked[place][:2]) for place in kept[: MOST_THINGS + 1]]
