"""What every backend offers."""

from abc import ABC, abstractmethod

from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource

Shape = tuple[int, int, int, int]  # of a batch: count, height, width, 3


class Backend(Resource, ABC):
    """Runs one graph that takes a batch of pictures. It serves one thread at a time."""

    name: str
    precision: Precision

    @abstractmethod
    def run(self, pixels: Pixels) -> Floats:
        """N x H x W x 3 in, one row per picture out, in an array that the caller may keep."""
