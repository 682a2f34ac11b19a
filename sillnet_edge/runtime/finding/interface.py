"""What every finder offers, and what becomes of its finds."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from sillnet_edge.runtime.bank.scoring import Match
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource
from sillnet_edge.vision.geometry import Box, whole

MOST_THINGS = 250  # in one frame
_SURE = 2.0  # log odds


class Proposal(NamedTuple):
    """A place to look."""

    box: Box
    confidence: float = 1.0  # that something is there, whatever it is
    threshold_margin: float = 0.0  # added to the threshold of the class that it is nearest to


class Verification(NamedTuple):
    """What a closer look made of a detection."""

    name: str  # the class that fits best
    merit: float  # the log odds that it is that class
    reason: str  # why it is not, if the merit is negative
    look: int = 0  # of the class
    corners: Floats | None = None  # of the ink of the class's drawing, in the frame
    is_final: bool = False  # its corners are refined already, or are an earlier frame's


class Detection(NamedTuple):
    """A proposal once it has been looked at."""

    box: Box
    confidence: float
    threshold_margin: float
    embedding: Floats
    match: Match
    verification: Verification | None = None

    @property
    def is_sure(self) -> bool:
        """That it is a class, so that nothing which overlaps it needs a look."""
        return self.verification is not None and self.verification.merit > _SURE

    def with_verification(self, verification: Verification, score: float) -> "Detection":
        label = verification.name if verification.merit > 0 else None
        match = self.match._replace(label=label, nearest=verification.name, score=score)
        return self._replace(match=match, verification=verification)


class Finder(Resource, ABC):
    @abstractmethod
    def find(self, rgb: Pixels) -> list[Proposal]:
        """Things of any class, the likeliest first. One past MOST_THINGS shows that there are more."""

    def candidates(self, rgb: Pixels, depth: Floats | None) -> list[Proposal]:
        """Where `auto` looks. A picture may be a crop already, so the whole of it is a candidate."""
        return [*self.find(rgb), Proposal(whole(rgb), confidence=0.0)]
