"""Finds solid things: by depth where there is any, and by how they differ from a plain surface."""

from itertools import combinations

from sillnet_edge.runtime.finding.depth import standing_out
from sillnet_edge.runtime.finding.interface import MOST_THINGS, Finder, Proposal
from sillnet_edge.runtime.finding.suppression import SAME_THING, WORTH_SHOWING
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.foreground import LEAST_WEIGHT, SIDE_FOR_MANY, Foreground, sides_touched
from sillnet_edge.vision.geometry import Box, enclosing, whole

_CROP_SHARE = 0.08  # a picture whose largest find is this large may be a crop already


class PartFinder(Finder):
    def find(self, rgb: Pixels) -> list[Proposal]:
        return [Proposal(box) for box in find_parts(rgb, MOST_THINGS + 1)]

    def candidates(self, rgb: Pixels, depth: Floats | None) -> list[Proposal]:
        raised = [] if depth is None else standing_out(depth)
        found = self.find(rgb)
        if raised:
            flat = [
                box
                for box, *_ in found
                if all(box.shared_area(r.box) <= SAME_THING * box.area for r in raised)
            ]
            # These may be stains, or two things, so they are reported only if they have a name.
            guesses = flat + _stacked([proposal.box for proposal in raised])
            found = raised + [Proposal(box, 0.8 * WORTH_SHOWING) for box in guesses]
        frame = whole(rgb)
        largest = max((proposal.box.area for proposal in found), default=frame.area)
        may_be_a_crop = depth is None and largest > _CROP_SHARE * frame.area
        return found + [Proposal(frame, confidence=0.0)] * may_be_a_crop


def _stacked(boxes: list[Box]) -> list[Box]:
    """Seen from above, a cup's inside is a jump in depth, which parts its rim from its wall."""
    joined = []
    for a, b in combinations(boxes, 2):
        both = enclosing([a, b])
        shared_width = min(a.x2, b.x2) - max(a.x1, b.x1)
        if a.gap(b) <= 2 and shared_width > SAME_THING * (both.x2 - both.x1):
            joined.append(both)
    return joined


def find_parts(rgb: Pixels, most: int) -> list[Box]:
    """Everything that lies on a plain surface, the clearest first."""
    foreground = Foreground(rgb, SIDE_FOR_MANY)
    height, width = rgb.shape[:2]
    pieces = sorted(foreground.pieces, key=lambda piece: -piece.weight)
    boxes = (foreground.in_picture(piece.box) for piece in pieces if piece.weight >= LEAST_WEIGHT)
    # What runs off the picture on two sides is the surface's edge, or a wall.
    return [box for box in boxes if sides_touched(box, width, height) < 2][:most]
