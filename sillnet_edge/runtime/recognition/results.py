"""What recognition returns. One shape feeds the Python API, JSON, the overlay and MQTT."""

from typing import Any, Literal, NamedTuple

from sillnet_edge.runtime.bank.scoring import Match
from sillnet_edge.vision.geometry import Box

Position = tuple[float, float, float]


class Reading(NamedTuple):
    label: str | None  # None is "unknown"
    nearest: str
    score: float
    box: Box
    track: int | None = None
    position: Position | None = None  # metres, in the colour camera's optical frame

    @classmethod
    def of(cls, match: Match, box: Box) -> "Reading":
        return cls(match.label, match.nearest, match.score, box)

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"score": round(self.score, 4)}


class Event(NamedTuple):
    type: Literal["appeared", "gone", "light_drift", "light_restored"]
    track: int | None = None  # an event of the light has neither a track nor a label
    label: str | None = None

    def __str__(self) -> str:
        if self.track is None:
            return (
                f"the light is {'outside' if self.type == 'light_drift' else 'back in'} its range"
            )
        return f"{self.label} {self.type} (track {self.track})"


class Result(NamedTuple):
    objects: list[Reading]
    events: list[Event]
    time: float
    latency_ms: float
