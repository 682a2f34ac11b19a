"""Which of several overlapping answers to keep."""

from collections.abc import Sequence

from sillnet_edge.runtime.finding.interface import Detection

WORTH_SHOWING = 0.5  # the finder's confidence at which even an unknown thing is reported
SAME_THING = 0.6  # of the smaller box, inside the larger


def distinct(detections: Sequence[Detection]) -> list[Detection]:
    """One sighting of each thing found: the best match, so a sign wins over a digit on it."""

    def merit(detection: Detection) -> float:
        match = detection.match
        return 1 + match.score + 0.1 * detection.confidence if match.label else detection.confidence

    kept: list[Detection] = []
    for detection in sorted(detections, key=merit, reverse=True):
        box = detection.box
        repeats = (box.shared_area(k.box) > SAME_THING * min(box.area, k.box.area) for k in kept)
        if (detection.match.label or detection.confidence >= WORTH_SHOWING) and not any(repeats):
            kept.append(detection)
    return kept
