"""What every finder offers, and what becomes of its finds."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from sillnet_edge.runtime.bank.scoring import Match
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource
from sillnet_edge.vision.geometry import Box


class Proposal(NamedTuple):
    """A place to look."""

    box: Box
    confidence: float = 1.0  # that something is there, whatever it is
    threshold_margin: float = 0.0  # added to the threshold of the class that it is nearest to


class Detection(NamedTuple):
    """A proposal once it has been looked at."""

    box: Box
    confidence: float
    threshold_margin: float
    embedding: Floats
    match: Match


class Finder(Resource, ABC):
    @abstractmethod
    def find(self, rgb: Pixels) -> list[Proposal]:
        """Things of any class."""

    def candidates(self, rgb: Pixels, depth: Floats | None) -> list[Proposal]:
        """Where `auto` looks. A picture may be a crop already, so the whole of it is a candidate."""
        return [*self.find(rgb), Proposal(Box(0, 0, rgb.shape[1], rgb.shape[0]), confidence=0.0)]
