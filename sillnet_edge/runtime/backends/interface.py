"""What every backend offers."""

from abc import ABC, abstractmethod

from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource

Shape = tuple[int, int, int, int]  # of a batch: count, height, width, channels
Outputs = dict[str, Floats]  # by name, each with one row per picture
INPUT, OUTPUT = "pixels", "output"  # every graph's input, and its main output
EDGES = "edges"  # a recogniser may also say how to move each edge of its box, in shares of a side


class Backend(Resource, ABC):
    """Runs one graph that takes a batch of pictures. It serves one thread at a time."""

    name: str
    precision: Precision

    @abstractmethod
    def run(self, pixels: Pixels) -> Outputs:
        """N x H x W x C in. The caller may keep the arrays that come out."""
