"""Where in a frame to look, and which of several overlapping answers to keep."""

import re
from collections.abc import Callable, Sequence

from sillnet_edge.arrays import Floats, Pixels
from sillnet_edge.crop import Box
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.live.depth import standing_out
from sillnet_edge.runtime.live.results import Proposal, Sighting

Region = str | Box
Find = Callable[[Pixels], list[Proposal]]

_NAMES = ("auto", "full", "centre", "depth")
_CENTRE_SHARE = 0.6  # of the shorter side
WORTH_SHOWING = 0.5  # the finder's confidence at which even an unknown thing is reported
_SAME_THING = 0.6  # of the smaller box, inside the larger


def parse_region(text: Region) -> Region:
    if isinstance(text, Box) or text in _NAMES:
        return text
    if text == "center":
        return "centre"
    if match := re.fullmatch(r"(\d+),(\d+),([1-9]\d*),([1-9]\d*)", text.replace(" ", "")):
        x, y, width, height = map(int, match.groups())
        return Box(x, y, x + width, y + height)
    raise InputError(f"{text!r} is not a region: use {', '.join(_NAMES)} or X,Y,W,H in pixels")


def propose(region: Region, rgb: Pixels, depth: Floats | None, find: Find) -> list[Proposal]:
    height, width = rgb.shape[:2]
    if isinstance(region, Box):
        if region.x2 > width or region.y2 > height:
            raise InputError(
                f"the region reaches {region.x2},{region.y2}, outside a {width}x{height} frame"
            )
        return [Proposal(region)]
    if region == "centre":
        side = max(1, round(min(height, width) * _CENTRE_SHARE))
        left, top = (width - side) // 2, (height - side) // 2
        return [Proposal(Box(left, top, left + side, top + side))]
    if region == "depth":
        if depth is None:
            raise InputError("--region depth needs a depth camera or a recording with depth")
        return standing_out(depth)
    whole = Box(0, 0, width, height)
    if region == "full":
        return [Proposal(whole)]
    # A picture may be a crop already, so the whole of it is always a candidate.
    return [*find(rgb), Proposal(whole, confidence=0.0)]


def distinct(sightings: Sequence[Sighting]) -> list[Sighting]:
    """One sighting of each thing found: the best match, so a sign wins over a digit on it."""

    def merit(sighting: Sighting) -> float:
        verdict = sighting.verdict
        return (
            1 + verdict.score + 0.1 * sighting.confidence if verdict.label else sighting.confidence
        )

    kept: list[Sighting] = []
    for sighting in sorted(sightings, key=merit, reverse=True):
        box = sighting.box
        repeats = (box.shared_area(k.box) > _SAME_THING * min(box.area, k.box.area) for k in kept)
        if (sighting.verdict.label or sighting.confidence >= WORTH_SHOWING) and not any(repeats):
            kept.append(sighting)
    return kept
