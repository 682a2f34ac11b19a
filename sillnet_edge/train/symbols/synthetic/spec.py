"""What makes a generated symbol the class that it is. Equal specs are the same class."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Colour = tuple[int, int, int]
Point = tuple[int, int]


class Scheme(NamedTuple):
    edge: Colour
    fill: Colour
    ink: Colour
    accent: Colour


class Stroke(NamedTuple):
    points: tuple[Point, ...]  # on a 5 x 5 lattice
    arrow: bool
    curved: bool
    heavy: bool


@dataclass(frozen=True)
class Mark:
    text: str = ""  # lettering, or an icon font's character
    font: str = ""  # empty for any sign typeface
    strokes: tuple[Stroke, ...] = ()
    mirrored: bool = False
    quarter_turns: int = 0
    accented: bool = False
    weight: float = field(default=1.0, compare=False)  # its share of the room


@dataclass(frozen=True)
class Symbol:
    kind: Literal["sign", "placard", "logo"]
    shape: str  # an outline, or "none" for a bare mark
    scheme: Scheme
    marks: tuple[Mark, ...]
    stacked: bool = False
    bar: str = ""
    aspect: float = field(default=1.0, compare=False)
