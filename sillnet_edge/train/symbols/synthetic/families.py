"""Invents families of look-alikes: the small differences within one are what the base learns."""

import string
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random

from sillnet_edge.train.symbols.synthetic.fonts import Fonts
from sillnet_edge.train.symbols.synthetic.icons import Icons
from sillnet_edge.train.symbols.synthetic.spec import Colour, Mark, Scheme, Stroke, Symbol

FAMILY_SIZE = 8
_FIRST_HAN = 0x4E00

RED, WHITE, BLACK = (210, 22, 30), (250, 250, 250), (15, 15, 15)
BLUE, YELLOW, GREEN = (15, 80, 175), (250, 205, 20), (10, 135, 70)
ORANGE, GRAY, PURPLE = (245, 130, 20), (125, 125, 125), (110, 35, 150)
PALETTE = (RED, RED, BLACK, BLACK, BLUE, BLUE, (20, 160, 220), YELLOW, GREEN, ORANGE, PURPLE)
RED_RING = Scheme(RED, WHITE, BLACK, RED)
_WARNING = Scheme(BLACK, YELLOW, BLACK, BLACK)
_ORDER = Scheme(WHITE, BLUE, WHITE, RED)
_PLAIN = Scheme(BLACK, WHITE, BLACK, GRAY)
SCHEMES = (
    *(RED_RING, _WARNING, _ORDER, _PLAIN),
    Scheme(RED, YELLOW, BLACK, RED),
    Scheme(RED, BLUE, WHITE, RED),
    Scheme(WHITE, RED, WHITE, BLACK),
    Scheme(WHITE, GREEN, WHITE, YELLOW),
    Scheme(BLACK, ORANGE, BLACK, WHITE),
    Scheme(BLUE, WHITE, BLACK, BLUE),
    Scheme(WHITE, BLACK, WHITE, YELLOW),
    Scheme(WHITE, WHITE, BLACK, YELLOW),
)
_COMMON_PLATES = (
    *[("disc", RED_RING)] * 6,
    *[("triangle", RED_RING)] * 6,
    *[("disc", _ORDER)] * 3,
    *[("triangle", _WARNING), ("box", _ORDER)] * 2,
    ("disc", _PLAIN),
    ("diamond", _WARNING),
)
_SHAPES = ("disc", "triangle", "wedge", "box", "diamond", "octagon")
BARS = ("falling", "falling", "falling", "rising", "rising", "cross", "stripes", "level")


class Inventor:
    def __init__(self, fonts: Fonts, icons: Icons, seed: int) -> None:
        self._fonts, self._icons = fonts, icons
        self._random = Random(seed)

    def families(self) -> Iterator[list[Symbol]]:
        """An endless run of families in which no symbol comes twice."""
        made: set[Symbol] = set()
        founders: list[Callable[[], Symbol]] = [self._sign, self._placard, self._logo]
        while True:
            founder = self._random.choices(founders, (60, 15, 25))[0]()
            family: list[Symbol] = []
            while len(family) < FAMILY_SIZE:
                symbol = self._sibling(self._random.choice(family or [founder]))
                if symbol not in made and not _is_speed_limit(symbol):
                    made.add(symbol)
                    family.append(symbol)
            yield family

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _sign(self) -> Symbol:
        pick = self._random.choice
        shape, scheme = (
            pick(_COMMON_PLATES) if self._chance(0.75) else (pick(_SHAPES), pick(SCHEMES))
        )
        count = 2 if self._chance(0.08 if shape in ("triangle", "wedge") else 0.22) else 1
        marks = tuple(self._sign_mark() for _ in range(count))
        if len(marks) == 2 and self._chance(0.3):
            marks = (replace(marks[0], accented=True), marks[1])
        bar = pick(BARS) if shape in ("disc", "box") and self._chance(0.2) else ""
        aspect = {"triangle": 1.13, "wedge": 1.13, "box": pick((1, 1, 0.7))}.get(shape, 1)
        stacked = len(marks) > 1 and self._chance(0.4)
        return Symbol("sign", shape, scheme, marks, stacked, bar, aspect)

    def _sign_mark(self) -> Mark:
        makers = [self.icon, self.number, self.strokes, self.han, self.code]
        return self._random.choices(makers, (40, 28, 20, 5, 7))[0]()

    def _placard(self) -> Symbol:
        pick = self._random.choice
        words = [self.word().upper() for _ in range(pick((1, 1, 2)))]
        words += [self.code().text] if self._chance(0.6) else []
        stacked = len(words) > 1 and self._chance(0.45)
        marks = [Mark(word) for word in words] if stacked else [Mark(" ".join(words))]
        if self._chance(0.3):
            marks.insert(
                0, replace(pick((self.icon, self.strokes))(), weight=1 if stacked else 0.4)
            )
        aspect = self._random.uniform(0.8, 2)
        if not stacked:
            aspect = min(6, sum(len(mark.text) + 1 for mark in marks) * aspect / 4 + 0.3)
        shape = "diamond" if stacked and self._chance(0.15) else "box"
        aspect = 1 if shape == "diamond" else aspect
        return Symbol("placard", shape, pick(SCHEMES), tuple(marks), stacked, aspect=aspect)

    def _logo(self) -> Symbol:
        pick = self._random.choice
        style = pick((str.upper, str.lower, str.title))
        word = Mark(style(self.word()), pick(self._fonts.display + self._fonts.sign[5:]), weight=2)
        emblem = replace(pick((self.icon, self.icon, self.strokes))(), accented=self._chance(0.6))
        marks: tuple[Mark, ...] = pick(
            ((word,), (word,), (emblem,), (emblem, word), (word, emblem))
        )
        stacked = len(marks) > 1 and self._chance(0.55)
        if stacked:
            marks = tuple(replace(mark, weight=1 if mark is word else 2) for mark in marks)
        shape = pick(("none",) * 6 + ("disc", "disc", "box", "shield"))
        wide = word in marks and not stacked
        aspect = self._random.uniform(*((1.3, 4.5) if wide else (0.8, 1.5)))
        return Symbol("logo", shape, self._logo_scheme(shape), marks, stacked, aspect=aspect)

    def _logo_scheme(self, shape: str) -> Scheme:
        first, second = self._random.sample(PALETTE, 2)
        dark: Colour = BLACK if first == YELLOW else first
        if shape == "none" or self._chance(0.35):
            return Scheme(second, WHITE, dark, second)
        return Scheme(self._random.choice((WHITE, GRAY, second)), dark, WHITE, YELLOW)

    def _sibling(self, symbol: Symbol) -> Symbol:
        pick = self._random.choice
        if symbol.kind == "logo":
            if self._chance(0.85):  # brands rarely differ by one letter
                return self._logo()
        elif self._chance(0.07):
            return replace(symbol, scheme=pick(SCHEMES))
        elif symbol.kind == "sign" and symbol.shape == "disc" and self._chance(0.08):
            return replace(symbol, bar="" if symbol.bar else pick(BARS))
        elif symbol.kind == "sign" and self._chance(0.02):
            return replace(symbol, marks=(), stacked=False)
        if not symbol.marks:
            return replace(symbol, marks=(self._sign_mark(),))
        marks = list(symbol.marks)
        index = self._random.randrange(len(marks))
        marks[index] = self.alter(marks[index], symbol.kind == "sign")
        return replace(symbol, marks=tuple(marks))

    def alter(self, mark: Mark, may_replace: bool) -> Mark:
        if may_replace and self._chance(0.2):
            return replace(self._sign_mark(), accented=mark.accented)
        if mark.strokes:
            if self._chance(0.4):
                return replace(mark, strokes=self._reflect(mark.strokes))
            kept = self._random.sample(mark.strokes, min(2, len(mark.strokes) - self._chance(0.6)))
            return replace(mark, strokes=tuple(sorted({*kept, self._stroke()})))
        if mark.text.isascii():
            return replace(mark, text=self._misspell(mark.text))
        if self._chance(0.2):
            return replace(mark, mirrored=not mark.mirrored)
        if self._chance(0.08):
            return replace(mark, quarter_turns=self._random.randrange(4))
        if mark.font == self._fonts.han:  # neighbouring characters share a radical
            step = self._random.choice((-1, 1)) * self._random.randint(1, 30)
            return replace(mark, text=chr(max(_FIRST_HAN, ord(mark.text) + step)))
        font, character = self._random.choice(
            self._icons.similar[mark.font, mark.text] if self._chance(0.6) else self._icons.all
        )
        return replace(mark, text=character, font=font)

    def _reflect(self, strokes: tuple[Stroke, ...]) -> tuple[Stroke, ...]:
        sideways = self._chance(0.75)
        reflected = (
            stroke._replace(
                points=tuple((4 - x, y) if sideways else (x, 4 - y) for x, y in stroke.points)
            )
            for stroke in strokes
        )
        return tuple(sorted(reflected))

    def _misspell(self, text: str) -> str:
        pick = self._random.choice
        digits = [i for i, character in enumerate(text) if character.isdigit()]
        if digits and (self._chance(0.7) or not text[0].isalpha()):
            at, digit = pick(digits), pick(string.digits)
            if self._chance(0.75):
                return text[:at] + digit + text[at + 1 :]
            if self._chance(0.4):
                return text[:-1] if text[-1] in "mt" else text + pick("mt")
            if len(digits) > 2 or (len(digits) == 2 and self._chance(0.3)):
                return text[:at] + text[at + 1 :]
            return text[: digits[0]] + pick(("1", digit)) + text[digits[0] :]
        if self._chance(0.5):
            at = pick([i for i, character in enumerate(text) if character.isalpha()])
            letters = string.ascii_uppercase if text[at].isupper() else string.ascii_lowercase
            return text[:at] + pick(letters) + text[at + 1 :]
        words = text.split()
        at = self._random.randrange(len(words))
        fresh = self.word()
        if self._chance(0.4):
            fresh = words[at][: len(words[at]) // 2] + fresh[:3]
        words[at] = fresh.upper() if text.isupper() else fresh.title()
        return " ".join(words)

    def icon(self, plain: bool = False) -> Mark:
        font, character = self._random.choice(self._icons.plain if plain else self._icons.all)
        return Mark(character, font)

    def han(self) -> Mark:
        return Mark(chr(self._random.randrange(_FIRST_HAN, 0x5E00)), self._fonts.han)

    def number(self) -> Mark:
        form = self._random.choice(("#", "##", "##", "#0", "#5", "1#0", "1##", "#.#", "#.#"))
        unit = self._random.choice(("",) * 7 + ("m", "t"))
        return Mark(self._fill(form) + unit)

    def code(self) -> Mark:
        return Mark(self._fill(self._random.choice(("#", "##", "A#", "A", "AA", "A-##", "###"))))

    def _fill(self, form: str) -> str:
        pools = {"#": string.digits, "A": string.ascii_uppercase}
        return "".join(self._random.choice(pools.get(slot, slot)) for slot in form)

    def word(self) -> str:
        pools = ("bcdfghjklmnprstvwxyzlnrst", "aeiou")
        start = self._random.randrange(2)
        length = self._random.randint(3, 7)
        return "".join(
            self._random.choice(pools[(start + i + self._chance(0.15)) % 2]) for i in range(length)
        )

    def strokes(self) -> Mark:
        count = self._random.choice((1, 1, 2, 2, 3))
        return Mark(strokes=tuple(sorted({self._stroke() for _ in range(count)})))

    def _stroke(self) -> Stroke:
        lattice = [(x, y) for x in range(5) for y in range(5)]
        points = self._random.sample(lattice, self._random.choice((2, 3, 3, 4)))
        if self._chance(0.55):  # pictograms of roads and routes rise from the bottom
            column = self._random.choice((1, 2, 2, 3))
            onward = [point for point in points[2:] if point[1] < 3]
            points = [(column, 4), (column, self._random.choice((0, 1, 2, 2))), *onward]
        curved = len(points) > 2 and self._chance(0.5)
        return Stroke(tuple(dict.fromkeys(points)), self._chance(0.5), curved, self._chance(0.4))


def _is_speed_limit(symbol: Symbol) -> bool:
    """Round numbers in a red ring are real signs: seen classes already, or ones users bring."""
    return (
        (symbol.shape, symbol.scheme, symbol.bar) == ("disc", RED_RING, "")
        and len(symbol.marks) == 1
        and symbol.marks[0].text.isdigit()
        and symbol.marks[0].text.endswith("0")
    )
