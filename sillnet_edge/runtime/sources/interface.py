"""What every source offers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from sillnet_edge.errors import SillnetError
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.resources import Resource
from sillnet_edge.vision.depth_alignment import Depth
from sillnet_edge.vision.lens import Intrinsics

_PATIENCE = 5.0  # seconds


class Frame(NamedTuple):
    rgb: Pixels
    time: float  # of capture, in Unix seconds
    source: str
    depth: Depth | None = None
    intrinsics: Intrinsics | None = None
    header: Any = None  # of the ROS message that it came in


class Source(Resource, ABC):
    live = False  # frames that are not taken in time are dropped
    sequential = True  # one frame follows from the last, so things can be tracked
    description = ""  # of a live source, with no secrets
    fps = 30.0
    dropped = 0
    reconnects = 0

    @abstractmethod
    def __iter__(self) -> Iterator[Frame | None]:
        """A live source yields None, a few times a second, while it has no frames."""

    def frames(self, count: int) -> Iterator[Pixels]:
        """The next `count` pictures, or all that a file has. They must come without a break."""
        last, reconnects = time.monotonic(), self.reconnects
        for frame in self:
            if self.reconnects != reconnects or (not frame and time.monotonic() > last + _PATIENCE):
                raise SillnetError(f"{self.description} stopped sending: check the cable and retry")
            if frame:
                yield frame.rgb
                last, count = time.monotonic(), count - 1
                if not count:
                    return
