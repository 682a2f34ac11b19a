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
    orientation: tuple[float, float, float, float] | None = None  # a quaternion: x, y, z, w
    # In metres: a drawing's width and height, or a solid's length and width.
    size: tuple[float, float] | None = None

    @classmethod
    def of(cls, detection: Detection, bank: Bank) -> "Reading":
        label, nearest, score, _ = detection.match
        return cls(label, nearest, score, detection.box).explained(detection, bank)

    def explained(self, detection: Detection, bank: Bank) -> "Reading":
        """With the reason, if it is unknown."""
        if self.label is not None:
            return self
        if (known := detection.verification) and known.name == self.nearest:
            why = known.reason
        else:
            why = TAUGHT_UNKNOWN if bank.rival(detection.embedding) > self.score else NOT_CLOSE
        return self._replace(reason=f"nearest {self.nearest}, but {why}")

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"score": round(self.score, 4)}


class Sighting(NamedTuple):
    track: int
    box: Box
    label: str | None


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


class Crossing(NamedTuple):
    type: Literal["crossed"]
    track: int
    label: str | None
    direction: str  # in the picture: left, right, up or down
    line: str

    def __str__(self) -> str:
        return f"{self.label or 'unknown'} crossed {self.line}, going {self.direction} (track {self.track})"


Events = list[Event | Crossing]
Counts = dict[str, int]  # by class; unknown things are under "_unknown"
Verdict = Literal["complete", "missing", "extra", "obscured"]


class Result(NamedTuple):
    objects: list[Reading]
    events: Events
    time: float
    latency_ms: float
    crossings: dict[str, dict[str, Counts]] | None = None  # so far, by line and direction
    counts: dict[str, Counts] | None = None  # by zone
    kit: Verdict | None = None
    missing: Counts | None = None  # from the kit
    extra: Counts | None = None
    truncated: bool = False  # the frame has more things than are looked at

    def tallies(self) -> dict[str, Any]:
        """Those that were asked for."""
        fields = ("crossings", "counts", "kit", "missing", "extra")
        return {name: value for name in fields if (value := getattr(self, name)) is not None}
