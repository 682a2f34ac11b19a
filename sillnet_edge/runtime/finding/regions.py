"""The regions of a frame that `--region` names."""

from collections.abc import Sequence

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.finding.depth import standing_out
from sillnet_edge.runtime.finding.interface import Finder, Proposal
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.geometry import Box, parse_box, whole

Region = str | Sequence[int]

_NAMES = ("auto", "full", "centre", "depth")
_CENTRE_SHARE = 0.6  # of the shorter side


def parse_region(text: Region) -> Region:
    if isinstance(text, str) and text in (*_NAMES, "center"):
        return "centre" if text == "center" else text
    return parse_box(text, f"{', '.join(_NAMES)} or ")


def require_finder(region: Region, finder: Finder | None) -> None:
    if region == "auto" and finder is None:
        raise InputError("--region auto needs a model: use centre, depth, full or X,Y,W,H")


def propose(
    region: Region, rgb: Pixels, depth: Floats | None, finder: Finder | None
) -> list[Proposal]:
    height, width = rgb.shape[:2]
    if isinstance(region, Box):
        region.within(rgb)
        return [Proposal(region)]
    if region == "centre":
        side = max(1, round(min(height, width) * _CENTRE_SHARE))
        left, top = (width - side) // 2, (height - side) // 2
        return [Proposal(Box(left, top, left + side, top + side))]
    if region == "depth":
        if depth is None:
            raise InputError("--region depth needs a depth camera or a recording with depth")
        return standing_out(depth)
    if region == "full":
        return [Proposal(whole(rgb))]
    assert finder
    return finder.candidates(rgb, depth)
