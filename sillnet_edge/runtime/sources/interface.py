"""What every source offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from sillnet_edge.arrays import Floats, Pixels
from sillnet_edge.resources import Resource


class Intrinsics(NamedTuple):
    """The colour camera's pinhole model, in pixels."""

    fx: float
    fy: float
    ppx: float
    ppy: float


class Frame(NamedTuple):
    rgb: Pixels
    time: float  # of capture, in Unix seconds
    source: str
    depth: Floats | None = None  # metres, aligned to `rgb`; 0 where there is no reading
    intrinsics: Intrinsics | None = None


class Source(Resource, ABC):
    live = False  # frames that are not taken in time are dropped
    sequential = True  # one frame follows from the last, so things can be tracked
    fps = 30.0
    dropped = 0
    reconnects = 0

    @abstractmethod
    def __iter__(self) -> Iterator[Frame | None]:
        """A live source yields None, a few times a second, while it has no frames."""
