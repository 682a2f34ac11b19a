"""The lines, zones and kit that a user names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from sillnet_edge.errors import InputError
from sillnet_edge.support.names import clean_name
from sillnet_edge.vision.geometry import Box, parse_box

Line = tuple[float, float, float, float]
# Text as the options take it, four numbers, a list of either, or a mapping from names to them.
Places = str | Sequence[Any] | Mapping[str, Any]
Kit = str | Mapping[str, int]
_MOST_PLACES = 32


class Plan(NamedTuple):
    lines: dict[str, Line]
    zones: dict[str, Box]
    kit: dict[str, int] | None

    @classmethod
    def of(cls, lines: Places = (), zones: Places = (), expect: Kit | None = None) -> "Plan":
        return cls(
            {name: _line(place) for name, place in _named(lines, "line")},
            {name: parse_box(place) for name, place in _named(zones, "zone")},
            None if expect is None else _kit(expect),
        )

    def as_options(self) -> list[str]:
        """The arguments of `run` that make it."""
        lines = (
            f"--line={name}={','.join(f'{v:g}' for v in line)}" for name, line in self.lines.items()
        )
        zones = (f"--zone={name}={box.as_option()}" for name, box in self.zones.items())
        kit = ",".join(f"{name}={count}" for name, count in (self.kit or {}).items())
        return [*lines, *zones, *[f"--expect={kit}"] * bool(kit)]

    def require_classes(self, classes: Sequence[str]) -> None:
        if strangers := [name for name in self.kit or () if name not in classes]:
            raise InputError(
                f"the kit has {strangers[0]!r}, which is no class: sillnet-edge info lists them"
            )


def _named(places: Places, what: str) -> Iterable[tuple[str, Any]]:
    if isinstance(places, Mapping):
        pairs = [(str(name), place) for name, place in places.items()]
    elif not isinstance(places, Iterable):
        raise InputError(
            f"{what}s are text, four numbers each, or a mapping to those, not {places!r}"
        )
    else:
        is_one = isinstance(places, str) or (
            len(places) and np.ndim(places[0]) == 0 and not isinstance(places[0], str)
        )
        listed = [places] if is_one else places
        pairs = [p.rpartition("=")[::2] if isinstance(p, str) else ("", p) for p in listed]
    names = [
        clean_name(name or (f"{what}-{number}" if number > 1 else what))
        for number, (name, _) in enumerate(pairs, 1)
    ]
    if len(set(names)) < len(names) or len(names) > _MOST_PLACES:
        raise InputError(f"give at most {_MOST_PLACES} {what}s, each with a name of its own")
    return zip(names, (place for _, place in pairs), strict=True)


def _line(given: Any) -> Line:
    try:
        x1, y1, x2, y2 = map(float, given.split(",") if isinstance(given, str) else np.ravel(given))
        if 0 < np.hypot(x2 - x1, y2 - y1) < 1e9:
            return x1, y1, x2, y2
    except (ValueError, TypeError):
        pass
    raise InputError(f"{given!r} is not a line: use X1,Y1,X2,Y2, two different points in pixels")


def _kit(given: Kit) -> dict[str, int]:
    pairs: list[tuple[str, Any]] = []
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, str):
        # A name may hold commas and equals signs, so an entry ends only after its number.
        *parts, rest = re.split(r"=\s*(\d{1,6})\s*(?:,|\Z)", given)
        pairs = [] if rest.strip() else list(zip(parts[::2], map(int, parts[1::2]), strict=True))
    kit = {clean_name(str(name).strip()): count for name, count in pairs}
    if (
        not kit
        or len(kit) < len(pairs)
        or not all(isinstance(n, Integral) and int(n) >= 0 for n in kit.values())
    ):
        raise InputError(f"{given!r} is not a kit: name each class once, as in bolt=4,nut=2")
    return {name: int(count) for name, count in kit.items()}
