"""What every output takes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from sillnet_edge.calibration.colour import apply_gains
from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.runtime.results import Result
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource


class Update(NamedTuple):
    """One frame and all that is known about it."""

    number: int
    frame: Frame
    result: Result
    backend: str
    fps: float
    dropped: int  # frames so far that came faster than they could be taken
    reconnects: int
    gains: Floats | None = None  # that corrected the frame's colours, if any did
    model: str = ""  # its id
    camera: int = 0  # its source's place among those of the run
    is_fresh: bool = True  # if not, the frames have stopped, and this is the last one again
    detections: Sequence[Detection] = ()  # behind each of the result's objects

    @property
    def corrected(self) -> Pixels:
        """The frame in the colours that the model saw."""
        return self.frame.rgb if self.gains is None else apply_gains(self.frame.rgb, self.gains)

    def as_json(self) -> dict[str, Any]:
        return (
            {
                "frame": self.number,
                "time": round(self.frame.time, 4),
                "source": self.frame.source,
                "model": self.model,
                "backend": self.backend,
                "latency_ms": round(self.result.latency_ms, 3),
                "dropped": self.dropped,
                "truncated": self.result.truncated,
                "events": [event._asdict() for event in self.result.events],
                "objects": [reading.as_json() for reading in self.result.objects],
            }
            | self.result.tallies()
            | ({} if self.gains is None else {"gains": [round(g, 4) for g in self.gains.tolist()]})
        )


class Output(Resource, ABC):
    @abstractmethod
    def send(self, update: Update) -> None: ...

    def idle(self) -> None:
        """Called a few times a second while a live source has no frames."""
