"""Which of several overlapping answers to keep."""

from collections.abc import Sequence

import numpy as np

from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.vision.geometry import Box, shared_areas

WORTH_SHOWING = 0.5  # the finder's confidence at which even an unknown thing is reported
SAME_THING = 0.6  # of the smaller box, inside the larger
_AS_GOOD = 0.05  # a difference of cosines
_FIRMLY_REFUSED, _DETAIL_MERIT = -1.0, 3.0  # log odds
_DETAIL_SHARE = 0.25  # of the area


def same_thing(first: Box, second: Box) -> bool:
    return first.shared_area(second) > SAME_THING * min(first.area, second.area)


def _merit(detection: Detection) -> float:
    match, verification = detection.match, detection.verification
    if not match.label:
        return detection.confidence
    return (
        1
        + match.score
        + 0.1 * detection.confidence
        + (0.05 * verification.merit if verification else 0)
    )


def leading(detections: Sequence[Detection]) -> tuple[list[Detection], list[Detection]]:
    """The best of each thing found, so that a sign wins over a digit on it; and the others."""
    best: list[Detection] = []
    others: list[Detection] = []
    ranked = sorted(detections, key=_merit, reverse=True)
    boxes, areas = [d.box for d in ranked], [d.box.area for d in ranked]
    are_same = shared_areas(boxes, boxes) > SAME_THING * np.minimum.outer(areas, areas)
    is_repeat = np.zeros(len(ranked), bool)
    for place, detection in enumerate(ranked):
        if is_repeat[place]:
            others.append(detection)
        else:
            best.append(detection)
            is_repeat |= are_same[place]
    return best, others


def distinct(detections: Sequence[Detection]) -> list[Detection]:
    """One detection of each thing that is worth reporting."""
    best, others = leading(
        [d for d in detections if d.match.label or d.confidence >= WORTH_SHOWING]
    )
    # The best box may leave out an end of its thing, which is then no stranger.
    as_good = [
        other.box
        for other in others
        if other.match.label
        and any(
            one.match.label == other.match.label
            and one.match.score - other.match.score < _AS_GOOD
            and one.box.iou(other.box) > SAME_THING
            for one in best
        )
    ]
    return [d for d in best if d.match.label or not any(same_thing(d.box, box) for box in as_good)]


def without_overruled(detections: Sequence[Detection]) -> list[Detection]:
    refused = [d for d in detections if d.verification and d.verification.merit <= 0]
    return [
        one
        for one in detections
        if not any(_is_better_view(other, one) or _is_detail(one, other) for other in refused)
    ]


def _is_better_view(refused: Detection, named: Detection) -> bool:
    """A poorer view of a look-alike, in which the difference does not show, must not name it."""
    return (
        refused.match.nearest == named.match.label
        and refused.verification is not None
        and refused.verification.merit < _FIRMLY_REFUSED
        and refused.match.score > named.match.score
        and refused.box.iou(named.box) > SAME_THING
    )


def _is_detail(named: Detection, refused: Detection) -> bool:
    """A mark on a larger print that is nearly a class, as a pip is on a card, is no thing itself."""
    return (
        named.match.label is not None
        and named.verification is not None
        and named.verification.merit < _DETAIL_MERIT
        and refused.confidence >= WORTH_SHOWING
        and refused.match.score > refused.match.threshold
        and named.box.area < _DETAIL_SHARE * refused.box.area
        and same_thing(named.box, refused.box)
    )
