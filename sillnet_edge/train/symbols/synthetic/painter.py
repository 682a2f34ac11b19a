"""Draws a symbol. Each call draws it a little differently, as two sign makers would."""

from functools import cache
from math import atan2, cos, degrees, pi, sin
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from sillnet_edge.support.arrays import Pixels
from sillnet_edge.train.symbols.synthetic.families import BLACK, PALETTE, RED, WHITE
from sillnet_edge.train.symbols.synthetic.fonts import Fonts
from sillnet_edge.train.symbols.synthetic.spec import Colour, Mark, Scheme, Stroke, Symbol

_HEIGHT = 128
_Outline = list[tuple[float, float]]


def _ring(sides: int, start: float = 0, radius: float = 1) -> _Outline:
    angles = (start + 2 * pi * i / sides for i in range(sides))
    return [(radius * cos(angle), radius * sin(angle)) for angle in angles]


def rounded(outline: _Outline, cut: float) -> _Outline:
    """Cut each corner off a closed outline."""
    pairs = zip(outline, outline[1:] + outline[:1], strict=True)
    return [
        (ax + (bx - ax) * share, ay + (by - ay) * share)
        for (ax, ay), (bx, by) in pairs
        for share in (cut, 1 - cut)
    ]


# Outline, the height of its centre, and the half-size of the room for marks.
PLATES: dict[str, tuple[_Outline, float, float]] = {
    "disc": (_ring(48), 0, 0.76),
    "octagon": (_ring(8, pi / 8, 1.08), 0, 0.78),
    "diamond": (_ring(4), 0, 0.55),
    "box": ([(-1, -1), (1, -1), (1, 1), (-1, 1)], 0, 0.86),
    "triangle": ([(0, -1), (1, 1), (-1, 1)], 0.35, 0.5),
    "wedge": ([(0, 1), (-1, -1), (1, -1)], -0.35, 0.48),
    "shield": (
        [(-1, -1), (1, -1), (1, 0.2), (0.6, 0.75), (0, 1), (-0.6, 0.75), (-1, 0.2)],
        0,
        0.68,
    ),
    "none": ([], 0, 0.98),
}
_BAR_LINES: dict[str, list[tuple[float, float, float, float]]] = {
    "falling": [(-0.62, -0.62, 0.62, 0.62)],
    "rising": [(-0.62, 0.62, 0.62, -0.62)],
    "cross": [(-0.62, -0.62, 0.62, 0.62), (-0.62, 0.62, 0.62, -0.62)],
    "stripes": [(-0.64 + d, 0.64 + d, 0.64 + d, -0.64 + d) for d in (-0.12, -0.04, 0.04, 0.12)],
    "level": [(-0.85, 0, 0.85, 0)],
}


@cache
def _font(path: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, 72, layout_engine=ImageFont.Layout.BASIC)


class Painter:
    def __init__(self, fonts: Fonts, seed: int) -> None:
        self._fonts = fonts
        self._random = Random(seed)
        self._freedom = self._random.random()  # how far this hand strays from the design

    def paint(self, symbol: Symbol) -> Pixels:
        """RGBA with straight alpha."""
        uniform = self._random.uniform
        scheme = Scheme(*(self.shade(colour) for colour in symbol.scheme))
        shape = symbol.shape
        if symbol.kind == "logo" and self._random.random() < 0.15:  # with and without its plate
            shape = "box" if shape == "none" else shape
            scheme = Scheme(scheme.ink, scheme.ink, scheme.fill, scheme.fill)
        canvas = Image.new("RGBA", (round(_HEIGHT * symbol.aspect), _HEIGHT))
        outline, centre, room = PLATES[shape]
        if outline:
            heavy = symbol.scheme.edge == RED and symbol.kind == "sign"
            inner = uniform(0.68, 0.82) if heavy else uniform(0.86, 0.97)
            inner -= 0.05 * (centre != 0)
            self._plate(canvas, outline, centre, inner, scheme)
            room *= inner * uniform(0.86 - 0.1 * self._freedom, 1.08)
        middle = (uniform(-0.03, 0.03), centre + uniform(-0.04, 0.04)) if outline else (0, 0)
        is_bar_behind = self._random.random() < 0.25
        self._bar(canvas, symbol, symbol.bar * is_bar_behind)
        self._marks(canvas, symbol, scheme, middle, room)
        self._bar(canvas, symbol, symbol.bar * (not is_bar_behind))
        if not outline and self._random.random() < 0.1:
            canvas = self._outlined(canvas)
        return np.asarray(canvas)

    def shade(self, colour: Colour) -> Colour:
        reach = 25 if max(colour) - min(colour) > 60 else 6
        red, green, blue = (
            min(255, max(0, value + self._random.randint(-reach, reach))) for value in colour
        )
        return red, green, blue

    def _bar(self, canvas: Image.Image, symbol: Symbol, bar: str) -> None:
        uniform = self._random.uniform
        colour = self.shade(BLACK if symbol.scheme.edge == BLACK else RED)
        width = round(uniform(2, 3.4) if symbol.bar == "stripes" else uniform(6, 13))
        for x1, y1, x2, y2 in _BAR_LINES.get(bar, []):
            ImageDraw.Draw(canvas).line(to_pixels(canvas, [(x1, y1), (x2, y2)]), colour, width)

    def _outlined(self, mark: Image.Image) -> Image.Image:
        rim = Image.new("RGBA", mark.size, self._random.choice((*PALETTE, WHITE, WHITE)))
        rim.putalpha(mark.getchannel("A").filter(ImageFilter.MaxFilter(5)))
        return Image.alpha_composite(rim, mark)

    def _plate(
        self, canvas: Image.Image, outline: _Outline, centre: float, inner: float, scheme: Scheme
    ) -> None:
        draw = ImageDraw.Draw(canvas)
        soft = rounded(rounded(outline, self._random.uniform(0.01, 0.07)), 0.25)
        rim = self._random.choice((1, 1, 0.97, 0.94))
        layers: list[tuple[_Outline, float, Colour]] = [
            (soft, 1, WHITE),
            (soft, rim, scheme.edge),
            (outline, inner, scheme.fill),
        ]
        for points, scale, colour in layers:
            across = 1 - (1 - scale) * min(1, canvas.height / canvas.width * 1.15)
            scaled = [(x * across, centre + (y - centre) * scale) for x, y in points]
            draw.polygon(to_pixels(canvas, scaled), colour)

    def _marks(
        self,
        canvas: Image.Image,
        symbol: Symbol,
        scheme: Scheme,
        middle: tuple[float, float],
        room: float,
    ) -> None:
        face = self._random.choice(self._fonts.sign)
        total, done = sum(mark.weight for mark in symbol.marks), 0.0
        for mark in symbol.marks:
            share = mark.weight / total
            offset = room * (2 * done + share - 1)
            done += share
            across, down = (1, share * 0.94) if symbol.stacked else (share * 0.97, 1)
            slot = (canvas.width * room * across, canvas.height * room * down)
            mask = self.fit(self.mask(mark, face), slot, mark)
            x, y = middle[0] + offset * (not symbol.stacked), middle[1] + offset * symbol.stacked
            [(left, top)] = to_pixels(canvas, [(x, y)])
            layer = Image.new("RGBA", mask.size, scheme.accent if mark.accented else scheme.ink)
            layer.putalpha(mask)
            corner = (max(0, round(left - mask.width / 2)), max(0, round(top - mask.height / 2)))
            canvas.alpha_composite(layer, corner)

    def fit(self, mask: Image.Image, slot: tuple[float, float], mark: Mark) -> Image.Image:
        # Sign writers condense lettering to fill the plate.
        is_lettering = mark.text.isascii() and len(mark.text) > 1
        width = mask.width * self._random.uniform(*((0.65, 1.05) if is_lettering else (0.88, 1.12)))
        scale = min(slot[0] / width, slot[1] / mask.height)
        size = max(2, round(width * scale)), max(2, round(mask.height * scale))
        return mask.resize(size, Image.Resampling.BILINEAR)

    def mask(self, mark: Mark, face: str) -> Image.Image:
        mask = Image.new("L", (130 + 70 * len(mark.text), 130))
        draw = ImageDraw.Draw(mask)
        font, left = _font(mark.font or face), 20.0
        boldness = self._random.choice((0, 0, 0, 1, 2))
        spacing = boldness + self._freedom * self._random.uniform(-2, 7)
        for character in mark.text:
            draw.text((round(left), 15), character, 255, font, stroke_width=boldness)
            left += font.getlength(character) + spacing
        for stroke in mark.strokes:
            self._stroke(draw, stroke)
        mask = mask.crop(mask.getbbox())
        if not mark.text.isascii() and self._random.random() < 0.2:
            mask = Image.blend(mask, mask.filter(ImageFilter.MinFilter(3)), 0.7)
        mask = self._redrawn(mask, 1 if mark.text.isascii() and mark.text else 2.5)
        mask = ImageOps.mirror(mask) if mark.mirrored else mask
        return mask.rotate(90 * mark.quarter_turns, expand=True)

    def _redrawn(self, mask: Image.Image, reach: float) -> Image.Image:
        """As another hand would copy it, straying by about `reach` pixels."""
        random = np.random.default_rng(self._random.getrandbits(30))
        bumps = random.standard_normal((5, 5, 2), np.float32) * self._freedom**2 * reach
        padded = np.pad(np.asarray(mask), 5)
        places = cv2.resize(bumps, padded.shape[::-1], interpolation=cv2.INTER_CUBIC)
        places[..., 0] += np.arange(padded.shape[1])
        places[..., 1] += np.arange(len(padded))[:, None]
        copy = Image.fromarray(cv2.remap(padded, places[..., 0], places[..., 1], cv2.INTER_LINEAR))
        return copy.crop(copy.getbbox())

    def _stroke(self, draw: ImageDraw.ImageDraw, stroke: Stroke) -> None:
        uniform = self._random.uniform
        points = [
            (25 + 20 * x + uniform(-1, 1), 25 + 20 * y + uniform(-1, 1)) for x, y in stroke.points
        ]
        for _ in range(3 * stroke.curved):
            points = [points[0], *rounded(points, 0.25)[:-2], points[-1]]
        width = uniform(15, 21) if stroke.heavy else uniform(7, 12)
        draw.line(points, 255, round(width), "curve")
        if stroke.arrow and len(points) > 1:
            (x1, y1), (x2, y2) = points[-2:]
            heading = -degrees(atan2(y2 - y1, x2 - x1)) - 90
            draw.regular_polygon((x2, y2, min(25, width * uniform(1.3, 1.9))), 3, heading, 255)


def to_pixels(canvas: Image.Image, points: _Outline) -> _Outline:
    return [((x + 1) * canvas.width / 2, (y + 1) * canvas.height / 2) for x, y in points]
