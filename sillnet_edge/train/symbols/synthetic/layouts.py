"""Invents families of artwork: labels, cards, notes and markers that differ in one place."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from sillnet_edge.train.symbols.synthetic.families import (
    BLACK,
    FAMILY_SIZE,
    PALETTE,
    RED,
    SCHEMES,
    WHITE,
    Inventor,
)
from sillnet_edge.train.symbols.synthetic.fonts import Fonts
from sillnet_edge.train.symbols.synthetic.icons import Icons
from sillnet_edge.train.symbols.synthetic.spec import Artwork, Cells, Collage, Colour, Element, Mark

_PATTERNS = ("plain",) * 8 + ("upper", "lower", "stripes", "band", "side")
_BORDERS = ("none", "line", "line", "rim", "heavy")


def _lightness(colour: Colour) -> float:
    return 0.3 * colour[0] + 0.6 * colour[1] + 0.1 * colour[2]


class Designer:
    def __init__(self, fonts: Fonts, icons: Icons, seed: int) -> None:
        self._random, self._marks = Random(seed), Inventor(fonts, icons, seed + 1)

    def families(self) -> Iterator[list[Artwork]]:
        founders = [self._label, self._strip, self._card, self._note, self._marker, self._pack]
        while True:
            family = [self._random.choices(founders, (42, 12, 22, 10, 7, 7))[0]()]
            while len(family) < FAMILY_SIZE:
                if (sibling := self._sibling(self._random.choice(family))) not in family:
                    family.append(sibling)
            yield family

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _plate(self, shape: str, aspect: float) -> tuple[Artwork, Colour]:
        """With nothing on it yet, and an ink that shows on it."""
        pick = self._random.choice
        edge, fill, ink, _ = pick(SCHEMES)
        if self._chance(0.5):
            fill = pick((*PALETTE, WHITE, WHITE, WHITE))
            edge = ink = BLACK if _lightness(fill) > self._random.uniform(60, 150) else WHITE
        second = pick([c for c in (*PALETTE, WHITE) if abs(_lightness(c) - _lightness(ink)) > 50])
        return Artwork(shape, aspect, fill, pick(_PATTERNS), second, pick(_BORDERS), edge, ()), ink

    def _text(self, words: int = 1) -> Mark:
        style = self._random.choice((str.upper, str.upper, str.upper, str.title))
        return Mark(" ".join(style(self._marks.word()) for _ in range(words)))

    def _picture(self) -> Mark:
        marks = self._marks
        return self._random.choices((marks.icon, marks.strokes, marks.han), (7, 2, 1))[0]()

    def _collage(self, palette: tuple[Colour, ...]) -> Collage:
        return Collage(self._random.getrandbits(30), palette, self._chance(0.4))

    def _label(self) -> Artwork:
        """Rows of a picture, words and a number."""
        random = self._random
        shape = random.choice(("box",) * 5 + ("diamond",) * 5 + ("disc", "disc", "octagon"))
        plate, ink = self._plate(shape, random.uniform(0.65, 1.8) if shape == "box" else 1)
        rows: list[tuple[Mark, float]] = []
        if self._chance(0.7):
            rows.append((self._picture(), random.uniform(1.4, 3)))
        for _ in range(random.choice((0, 1, 1, 2) if rows else (1, 2, 2, 3))):
            rows.append((self._text(), random.uniform(0.6, 1.2)))
        if self._chance(0.5):
            number = random.choice((self._marks.number, self._marks.code))()
            rows.append((number, random.uniform(0.7, 1.8)))
        if self._chance(0.2):
            random.shuffle(rows)
        reach = {"box": 0.8, "diamond": 0.68}.get(shape, 0.66) * (0.75 if len(rows) == 1 else 1)
        total, done, elements = sum(weight for _, weight in rows), 0.0, []
        for mark, weight in rows:
            half = reach * weight / total
            y = reach * (2 * done + weight) / total - reach
            done += weight
            far = abs(y) + 0.55 * half
            across = {"box": 0.84, "diamond": 0.86 - far}.get(shape, 0.86 * (1 - far**2) ** 0.5)
            elements.append(Element(mark, ink, ((0, y, False),), (across, 0.88 * half)))
        if len(rows) == 1 and self._chance(0.5):
            plate = replace(plate, fill=WHITE, pattern="plain", border="heavy")
            plate = replace(plate, edge=random.choice(PALETTE))
            elements = [elements[0]._replace(colour=BLACK)]
        return replace(plate, elements=tuple(elements))

    def _strip(self) -> Artwork:
        """A picture beside lines of text."""
        random = self._random
        plate, ink = self._plate("box", random.uniform(1.6, 4))
        half, side, lines = 0.8 / plate.aspect, random.choice((-1, -1, 1)), random.randint(1, 3)
        picture = Element(self._picture(), ink, ((side * (0.92 - half), 0, False),), (half, 0.75))
        text = (
            Element(
                self._text(random.randint(1, 2)),
                ink,
                ((-side * half, 0.75 * ((2 * line + 1) / lines - 1), False),),
                (0.86 - half, 0.6 / lines),
            )
            for line in range(lines)
        )
        return replace(plate, elements=(picture, *text))

    def _pips(self) -> tuple[tuple[float, float, bool], ...]:
        random = self._random
        rows, across = random.choice((1, 2, 3, 3, 4, 4)), random.choice((0, 0.36, 0.42, 0.42))
        heights = [0.62 * (2 * row / (rows - 1) - 1) if rows > 1 else 0.0 for row in range(rows)]
        places = [(x, y, y > 0) for y in heights for x in sorted({-across, across})]
        if across:
            places += [(0, y, y > 0) for y in random.choice(((), (0,), (-0.35,), (-0.4, 0.4)))]
        return tuple(places)

    def _card(self) -> Artwork:
        """Repeated pips or a busy picture, mostly with a small index in two corners."""
        random = self._random
        ink, pip = random.choice(PALETTE), self._marks.icon(plain=self._chance(0.7))
        fill = WHITE if self._chance(0.8) else (235, 225, 190)
        if self._chance(0.7):
            places = self._pips() if self._chance(0.8) else ((0, 0, False),)
            size = random.uniform(0.17, 0.25) if len(places) > 1 else random.uniform(0.25, 0.55)
            room = size * 1.15, size * 0.85
            elements = [Element(pip, ink, places, room)]
        else:
            collage = self._collage((*random.sample(PALETTE, 3), BLACK, WHITE))
            elements = [Element(collage, ink, ((0, 0, False),), (0.62, 0.76))]
        if self._chance(0.8):
            index = Mark(random.choice("ABEHJKMQRSX23456789"))
            for mark, y, half in ((index, 0.8, 0.11), (pip, 0.57, 0.08)):
                corners = ((-0.79, -y, False), (0.79, y, True))
                elements.append(Element(mark, ink, corners, (0.13, half)))
        aspect, border = random.uniform(0.62, 0.85), random.choice(("none", "none", "rim"))
        return Artwork("box", aspect, fill, "plain", fill, border, (90, 90, 90), tuple(elements))

    def _note(self) -> Artwork:
        """Fine print in a few tints, with a picture and a number."""
        random = self._random
        hue = random.choice(PALETTE)
        pale, light, middle, dark = (
            _blend(hue, (225, 222, 205), share) for share in (0.92, 0.75, 0.5, 0.15)
        )
        x, number = random.uniform(-0.5, 0.5), self._marks.number()
        corners = random.sample([(x, y, False) for x in (-0.8, 0.8) for y in (-0.68, 0.68)], 2)
        elements = (
            Element(self._collage((pale, light, middle)), dark, ((0, 0, False),), (0.94, 0.88)),
            Element(self._collage((light, middle, dark)), dark, ((x, 0.1, False),), (0.25, 0.7)),
            Element(self._text(3), dark, ((0, -0.75, False),), (0.5, 0.1)),
            Element(number, dark, tuple(corners), (0.14, random.uniform(0.15, 0.28))),
        )
        return Artwork("box", random.uniform(1.4, 2.4), pale, "plain", pale, "none", pale, elements)

    def _pack(self) -> Artwork:
        """A picture and a name, as on a packet or a book."""
        random = self._random
        plate, ink = self._plate(random.choice(("box", "box", "disc")), random.uniform(0.6, 1.3))
        y, picture = random.choice((-0.55, 0.55)), self._collage(tuple(random.sample(PALETTE, 4)))
        elements = (
            Element(picture, ink, ((0, -0.5 * y, False),), (random.uniform(0.5, 0.95), 0.55)),
            Element(self._text(random.randint(1, 2)), ink, ((0, y, False),), (0.7, 0.2)),
        )
        return replace(plate, elements=elements)

    def _marker(self) -> Artwork:
        side = self._random.choice((4, 4, 5, 6, 6, 7, 9))
        cells = Cells(tuple(self._chance(0.5) for _ in range(side**2)))
        fill, ink = (BLACK, WHITE) if self._chance(0.85) else (WHITE, BLACK)
        element = Element(cells, ink, ((0, 0, False),), (side / (side + 2),) * 2)
        return Artwork("square", 1, fill, "plain", fill, "none", fill, (element,))

    def _sibling(self, artwork: Artwork) -> Artwork:
        random, elements = self._random, list(artwork.elements)
        if artwork.shape != "square" and self._chance(0.12):
            inks = [element.colour for element in elements]
            return replace(artwork, fill=self._other_colour(artwork.fill, *inks))
        index = random.randrange(len(elements))
        chosen = elements[index]
        if len(elements) > 1 and self._chance(0.07):
            return replace(artwork, elements=(*elements[:index], *elements[index + 1 :]))
        content = chosen.content
        if isinstance(content, Cells):
            flipped = random.sample(range(len(content.filled)), random.choice((1, 2, 3, 5, 8)))
            other: Mark | Collage | Cells = Cells(
                tuple(cell != (place in flipped) for place, cell in enumerate(content.filled))
            )
        elif isinstance(content, Collage):
            other = self._collage(content.palette)
        elif len(chosen.places) > 2 and self._chance(0.4):
            elements[index] = chosen._replace(places=self._pips())
            return replace(artwork, elements=tuple(elements))
        elif self._chance(0.06):
            ink = self._other_colour(chosen.colour, artwork.fill, artwork.second)
            return replace(artwork, elements=tuple(e._replace(colour=ink) for e in elements))
        elif len(content.text) == 1 and content.text.isascii():
            other = Mark(random.choice("ABEHJKMQRSX123456789"))
        elif len(chosen.places) > 1 and not content.text.isascii() and self._chance(0.5):
            other = self._marks.icon(plain=True)
        else:
            other = self._marks.alter(content, may_replace=False)
        changed = (e._replace(content=other) if e.content == content else e for e in elements)
        return replace(artwork, elements=tuple(changed))

    def _other_colour(self, *taken: Colour) -> Colour:
        def gap(colour: Colour) -> int:
            return min(max(abs(a - b) for a, b in zip(colour, t, strict=True)) for t in taken)

        return self._random.choice([c for c in (*PALETTE, WHITE) if gap(c) > 70] or [RED])


def _blend(first: Colour, second: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue
