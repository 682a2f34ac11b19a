"""Pairs what was found in a frame with the boxes that are truly there."""

from collections.abc import Sequence

from sillnet_edge.data.annotations import IGNORE
from sillnet_edge.runtime.finding.suppression import same_thing
from sillnet_edge.runtime.results import Reading
from sillnet_edge.vision.geometry import Box

LEAST_IOU = 0.4


def match_boxes(
    truths: Sequence[tuple[str, Box]], readings: Sequence[Reading]
) -> tuple[dict[int, Reading], list[Reading]]:
    """Each true box's reading, by its place; and the names that were given to nothing.

    Right names are paired first, then other names, and then unknown things.
    """
    pairs = sorted(
        (reading.label != name, reading.label is None, -box.iou(reading.box), truth, place)
        for truth, (name, box) in enumerate(truths)
        for place, reading in enumerate(readings)
        if name != IGNORE and box.iou(reading.box) >= LEAST_IOU
    )
    paired: dict[int, int] = {}
    for *_, truth, place in pairs:
        if truth not in paired and place not in paired.values():
            paired[truth] = place
    ignored = [box for name, box in truths if name == IGNORE]
    strays = [
        reading
        for place, reading in enumerate(readings)
        if reading.label
        and place not in paired.values()
        and not any(
            box.iou(reading.box) >= LEAST_IOU or same_thing(box, reading.box) for box in ignored
        )
    ]
    return {truth: readings[place] for truth, place in paired.items()}, strays
