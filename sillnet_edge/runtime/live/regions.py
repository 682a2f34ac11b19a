"""Where in a frame to look, and which of several overlapping answers to keep."""

import re
from collections.abc import Callable, Sequence

from sillnet_edge.arrays import Floats, Pixels
from sillnet_edge.crop import Box
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.bank.scoring import Verdict
from sillnet_edge.runtime.live.depth import standing_out
from sillnet_edge.runtime.live.results import Proposal

Region = str | Box
Find = Callable[[Pixels], list[Proposal]]

_NAMES = ("auto", "full", "centre", "depth")
_CENTRE_SHARE = 0.6  # of the shorter side
_WORTH_SHOWING = 0.45  # the finder's confidence at which even an unknown thing is reported
_DOUBT = 0.3  # a faint find must match its class better, by this much of what it falls short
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
    # A picture may be a crop already, so the whole of it is always a candidate.
    return (
        [Proposal(whole)]
        if region == "full"
        else [*find(rgb), Proposal(whole, _WORTH_SHOWING - 0.01)]
    )


def doubt(proposal: Proposal) -> float:
    """How much to add to a class's threshold."""
    return _DOUBT * max(0.0, _WORTH_SHOWING - proposal.confidence)


def distinct(proposals: Sequence[Proposal], verdicts: Sequence[Verdict]) -> list[int]:
    """One proposal for each thing found: the best match, so a sign wins over a digit on it."""

    def merit(index: int) -> float:
        verdict, proposal = verdicts[index], proposals[index]
        return (
            1 + verdict.score + 0.1 * proposal.confidence if verdict.label else proposal.confidence
        )

    kept: list[int] = []
    for index in sorted(range(len(proposals)), key=merit, reverse=True):
        box, confidence = proposals[index]
        others = (proposals[other].box for other in kept)
        repeats = any(box.shared_area(b) > _SAME_THING * min(box.area, b.area) for b in others)
        if not repeats and (verdicts[index].label or confidence >= _WORTH_SHOWING):
            kept.append(index)
    return kept
