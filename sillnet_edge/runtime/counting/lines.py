"""Tells when a thing has crossed a line: once, however it wavers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import copysign

import numpy as np

from sillnet_edge.runtime.counting.places import Line
from sillnet_edge.runtime.results import Counts, Crossing, Reading
from sillnet_edge.support.arrays import Doubles
from sillnet_edge.support.names import UNKNOWN

# In sizes of the thing: how far past the line it must get; or, if it is seen no further, have got.
_CLEAR, _BARELY = 0.2, 0.04
_FEWEST_SIGHTINGS = 3
_AWAITED_SECONDS = 2.5  # a thing that is lost may come back under another track


@dataclass
class _Path:
    track: int
    point: Doubles
    time: float
    side: float  # the one that it came from
    size: float = 1.0
    velocity: Doubles = field(default_factory=lambda: np.zeros(2))
    label: str | None = None
    sightings: int = 0
    is_over_line: bool = False  # where it last changed sides, and not beyond the line's ends
    is_counted: bool = False
    is_resumed: bool = False


class LineCounter:
    def __init__(self, name: str, line: Line) -> None:
        self.name, self.line = name, line
        self._start, along = np.array(line[:2]), np.subtract(line[2:], line[:2])
        self._along = along / (along @ along)
        self._across = np.array([along[1], -along[0]]) / np.hypot(*along)
        self._paths: dict[int, _Path] = {}
        self._totals: dict[str, Counter[str]] = defaultdict(Counter)

    def totals(self) -> dict[str, Counts]:
        return {direction: dict(counts) for direction, counts in self._totals.items()}

    def update(self, readings: Sequence[Reading], time: float) -> list[Crossing]:
        lapsed = [p for p in self._paths.values() if abs(time - p.time) > _AWAITED_SECONDS]
        in_view = {reading.track for reading in readings}
        crossings = self._end([path for path in lapsed if path.track not in in_view])
        paths = [self._advance(reading, time, in_view) for reading in readings]
        return crossings + self._count(paths, _CLEAR)

    def finish(self) -> list[Crossing]:
        return self._end(list(self._paths.values()))

    def _end(self, paths: Sequence[_Path]) -> list[Crossing]:
        for path in paths:
            del self._paths[path.track]
        return self._count(paths, _BARELY)

    def _offset(self, point: Doubles) -> float:
        return float((point - self._start) @ self._across)

    def _advance(self, reading: Reading, time: float, in_view: set[int | None]) -> _Path:
        assert reading.track is not None
        point, size = np.array(reading.box.centre), reading.box.area**0.5
        offset = self._offset(point)
        path = self._paths.get(reading.track) or self._resume(reading, time, in_view)
        path = path or _Path(reading.track, point, time, copysign(1, offset))
        before = self._offset(path.point)
        if (before < 0) != (offset < 0):
            place = path.point + (point - path.point) * before / (before - offset)
            path.is_over_line = 0 <= (place - self._start) @ self._along <= 1
        if not path.is_over_line and abs(offset) > _CLEAR * size:
            path.side = copysign(1, offset)
        if time > path.time:
            share = max(0.2, 1 / max(1, path.sightings))
            path.velocity += share * ((point - path.point) / (time - path.time) - path.velocity)
        # A lost track's name stands until the new one has its own.
        is_new = path.track != reading.track or (path.is_resumed and not reading.label)
        path.label, path.is_resumed = reading.label or (path.label if is_new else None), is_new
        path.track, path.point, path.time, path.size = reading.track, point, time, size
        path.sightings += 1
        self._paths[path.track] = path
        return path

    def _resume(self, reading: Reading, time: float, in_view: set[int | None]) -> _Path | None:
        """The path of a lost thing that would be here by now, if it went on or if it stopped."""
        point, fitting = np.array(reading.box.centre), {}
        for path in self._paths.values():
            is_other = reading.label and path.label and reading.label != path.label
            if path.track not in in_view and not is_other:
                travel, moved = path.velocity * (time - path.time), point - path.point
                nearest = travel * np.clip(moved @ travel / (travel @ travel + 1e-9), 0, 1.3)
                if np.hypot(*(moved - nearest)) < 0.6 * path.size:
                    fitting[path.track] = np.hypot(*(moved - travel))
        return self._paths.pop(min(fitting, key=fitting.__getitem__)) if fitting else None

    def _count(self, paths: Iterable[_Path], least: float) -> list[Crossing]:
        crossings = []
        # After dropped frames, whatever has gone furthest crossed first.
        for path in sorted(paths, key=lambda path: -abs(self._offset(path.point))):
            is_past = -path.side * self._offset(path.point) > least * path.size
            is_real = path.sightings >= _FEWEST_SIGHTINGS - bool(path.label)
            if is_past and is_real and path.is_over_line and not path.is_counted:
                x, y = -path.side * self._across
                direction = (
                    ("left", "right")[int(x > 0)]
                    if abs(x) >= abs(y)
                    else ("up", "down")[int(y > 0)]
                )
                path.is_counted = True
                self._totals[direction][path.label or UNKNOWN] += 1
                crossings.append(Crossing("crossed", path.track, path.label, direction, self.name))
        return crossings
