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


@dataclass(frozen=True)
class Collage:
    """A busy picture, such as a portrait or an engraving."""

    seed: int
    palette: tuple[Colour, ...]
    photographic: bool


@dataclass(frozen=True)
class Cells:
    """A square grid of filled and empty cells, as on a marker."""

    filled: tuple[bool, ...]


class Element(NamedTuple):
    content: Mark | Collage | Cells
    colour: Colour
    # Centres on the plate, which spans -1 to 1. Each copy may be upside down.
    places: tuple[tuple[float, float, bool], ...]
    room: tuple[float, float]  # half its width and height


@dataclass(frozen=True)
class Artwork:
    """Print with a free layout: a label, a card, a note or a marker."""

    shape: str
    aspect: float
    fill: Colour
    pattern: str  # what lies on the fill, in `second`
    second: Colour
    border: str
    edge: Colour
    elements: tuple[Element, ...]
