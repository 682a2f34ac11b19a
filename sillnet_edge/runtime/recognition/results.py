"""What recognition returns. One shape feeds the Python API, JSON, the overlay and MQTT."""

from typing import Any, Literal, NamedTuple

from sillnet_edge.runtime.bank.scoring import NOT_CLOSE, TAUGHT_UNKNOWN, Bank
from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.vision.geometry import Box

Position = tuple[float, float, float]


class Reading(NamedTuple):
    label: str | None  # None is "unknown"
    nearest: str
    score: float
    box: Box
    track: int | None = None
    position: Position | None = None  # metres, in the colour camera's optical frame
    # Of the class's drawing: top left, top right, bottom right, bottom left.
    corners: list[tuple[float, float]] | None = None
    angle: float | None = None  # degrees clockwise
    reason: str | None = None  # why it is unknown

    @classmethod
    def of(cls, detection: Detection, bank: Bank) -> "Reading":
        label, nearest, score, _ = detection.match
        return cls(label, nearest, score, detection.box).explained(detection, bank)

    def explained(self, detection: Detection, bank: Bank) -> "Reading":
        """With the corners and angle of a named thing, or the reason for an unknown one."""
        known = detection.verification
        known = known if known and known.name == self.nearest else None
        if self.label is None:
            is_taught = bank.rival(detection.embedding) > self.score
            why = known.reason if known else TAUGHT_UNKNOWN if is_taught else NOT_CLOSE
            return self._replace(reason=f"nearest {self.nearest}, but {why}")
        if known is None or known.corners is None or known.angle is None:
            return self
        corners = [(round(x, 2), round(y, 2)) for x, y in known.corners.tolist()]
        return self._replace(corners=corners, angle=round(known.angle, 1))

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
