"""Which of several overlapping answers to keep."""

from collections.abc import Sequence

import numpy as np

from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.vision.geometry import Box, shared_areas

WORTH_SHOWING = 0.5  # the finder's confidence at which even an unknown thing is reported
SAME_THING = 0.6  # of the smaller box, inside the larger
_AS_GOOD = 0.05  # a difference of cosines
_FIRMLY_REFUSED = -1.0  # log odds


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
    """A poorer view of a look-alike, in which the difference does not show, must not name it."""
    refused = [d for d in detections if d.verification and d.verification.merit < _FIRMLY_REFUSED]
    return [
        detection
        for detection in detections
        if not any(
            other.match.nearest == detection.match.label
            and other.match.score > detection.match.score
            and other.box.iou(detection.box) > SAME_THING
            for other in refused
        )
    ]
