"""Prints artwork. Another seed is another printing: other type, sizes, margins and inks."""

import string
from math import cos, isqrt, pi, sin
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from sillnet_edge.support.arrays import Pixels
from sillnet_edge.train.symbols.synthetic.families import WHITE
from sillnet_edge.train.symbols.synthetic.fonts import Fonts
from sillnet_edge.train.symbols.synthetic.painter import PLATES, Painter, rounded, to_pixels
from sillnet_edge.train.symbols.synthetic.spec import Artwork, Cells, Collage, Element, Mark

_SIDE = 160  # of a square of the same area
_PATTERNS: dict[str, list[tuple[float, float, float, float]]] = {
    "plain": [],
    "upper": [(-1, -1, 1, 0)],
    "lower": [(-1, 0, 1, 1)],
    "band": [(-1, -1, 1, -0.45)],
    "side": [(-1, -1, -0.4, 1)],
}


def print_artwork(artwork: Artwork, fonts: Fonts, scenes: Pixels, seed: int) -> Pixels:
    """RGBA with straight alpha. With one seed, siblings differ only where their designs do."""
    random = Random(seed)
    canvas, outline = _plate(artwork, Painter(fonts, seed), random)
    face = random.choice(fonts.sign if random.random() < 0.85 else fonts.display[:5])
    freedom = random.random()  # how far this printer strays from the design
    for number, element in enumerate(artwork.elements):
        own = seed * 31 + number
        _place(canvas, element, Painter(fonts, own), face, scenes, freedom, Random(own))
    if artwork.shape != "square" and random.random() < 0.15:
        _imprint(canvas, random)
    canvas.putalpha(outline)
    return np.asarray(canvas)


def _plate(artwork: Artwork, painter: Painter, random: Random) -> tuple[Image.Image, Image.Image]:
    size = round(_SIDE * artwork.aspect**0.5), round(_SIDE / artwork.aspect**0.5)
    fill, second, edge = map(painter.shade, (artwork.fill, artwork.second, artwork.edge))
    canvas = Image.new("RGB", size, fill)
    pen = ImageDraw.Draw(canvas)
    pitch = random.uniform(0.22, 0.4)
    stripes = [((x - 0.25) * pitch, -1.0, (x + 0.25) * pitch, 1.0) for x in range(-4, 5)]
    for x1, y1, x2, y2 in _PATTERNS.get(artwork.pattern, stripes):
        pen.rectangle(to_pixels(canvas, [(x1, y1), (x2, y2)]), second)
    points = PLATES["box" if artwork.shape == "square" else artwork.shape][0]
    if artwork.shape != "square":
        points = rounded(points, random.uniform(0.002, 0.035))

    def inset(depth: float) -> Image.Image:
        mask = Image.new("L", size)
        across, down = (1 - depth * min(size) / side for side in size)
        ImageDraw.Draw(mask).polygon(
            to_pixels(mask, [(x * across, y * down) for x, y in points]), 255
        )
        return mask

    gap, weight = random.uniform(0.03, 0.09), random.uniform(0.02, 0.05)
    rings = {
        "none": [],
        "rim": [(weight, edge)],
        "heavy": [(0.09 + 2 * weight, edge)],
        "line": [(gap + weight, edge), (gap, fill if random.random() < 0.7 else WHITE)],
    }[artwork.border]
    for depth, colour in rings:
        canvas = Image.composite(canvas, Image.new("RGB", size, colour), inset(depth))
    return canvas, inset(0)


def _place(
    canvas: Image.Image,
    element: Element,
    painter: Painter,
    face: str,
    scenes: Pixels,
    freedom: float,
    random: Random,
) -> None:
    content = element.content
    freedom *= not isinstance(content, Cells)
    scale = 1 + freedom * random.uniform(-0.28 if isinstance(content, Collage) else -0.5, 0.3)
    if element.places == ((0, 0, False),) and isinstance(content, Mark):
        scale *= 1 - 0.5 * freedom * random.random() ** 2  # a lone mark has room to vary
    dx, dy = (freedom * random.uniform(-reach, reach) for reach in (0.04, 0.1))
    spread = 1 + freedom * random.uniform(-0.1, 0.08)
    slot = canvas.width * element.room[0] * scale, canvas.height * element.room[1] * scale
    size = max(2, round(slot[0])), max(2, round(slot[1]))
    ink = painter.shade(element.colour)
    if isinstance(content, Collage):
        layer = (
            _photograph(content, scenes, size, freedom, random)
            if content.photographic
            else _collage(content, size, freedom, random)
        )
    else:
        mask = (
            _cells(content, size)
            if isinstance(content, Cells)
            else painter.fit(painter.mask(content, face), slot, content)
        )
        layer = Image.new("RGBA", mask.size, ink)
        layer.putalpha(mask)
    for x, y, inverted in element.places:
        sign = -1 if inverted else 1
        [(left, top)] = to_pixels(canvas, [(x * spread + sign * dx, y * spread + sign * dy)])
        copy = layer.rotate(180 * inverted)
        canvas.paste(copy, (round(left - copy.width / 2), round(top - copy.height / 2)), copy)


def _imprint(canvas: Image.Image, random: Random) -> None:
    """The maker's name in very small print, which is no part of the design."""
    place = random.uniform(0.1, 0.7) * canvas.width, random.uniform(0.75, 0.92) * canvas.height
    name = "".join(random.choices(string.ascii_lowercase + "  ", k=random.randint(5, 12)))
    ImageDraw.Draw(canvas).text(place, name, (70, 70, 70), font_size=random.randint(4, 7))


def _photograph(
    collage: Collage, scenes: Pixels, size: tuple[int, int], freedom: float, printing: Random
) -> Image.Image:
    """The busiest of a few crops of scenes, in its own colours or in the palette's."""
    design = Random(collage.seed)
    crops = (scenes[design.randrange(len(scenes))] for _ in range(4))
    crop = Image.fromarray(max(crops, key=lambda crop: np.abs(np.diff(crop[..., 1] / 1)).mean()))
    x1, y1, x2, y2 = (freedom * printing.uniform(0, 0.04) * crop.width for _ in range(4))
    picture = crop.resize(size, box=(x1, y1, crop.width - x2, crop.height - y2))
    picture = ImageOps.autocontrast(picture, 2, preserve_tone=True)
    if design.random() < 0.6:
        dark, *_, light = sorted(collage.palette, key=sum)
        picture = ImageOps.colorize(picture.convert("L"), dark, light)
    return picture.convert("RGBA")


def _cells(cells: Cells, size: tuple[int, int]) -> Image.Image:
    grid = np.reshape(cells.filled, (isqrt(len(cells.filled)), -1)).astype(np.uint8) * 255
    return Image.fromarray(grid).resize(size, Image.Resampling.NEAREST)


def _collage(
    collage: Collage, size: tuple[int, int], freedom: float, printing: Random
) -> Image.Image:
    """Large shapes, which every printing keeps, under fine detail, which each draws anew."""
    design = Random(collage.seed)
    layer = Image.new("RGBA", size, collage.palette[-1])
    pen = ImageDraw.Draw(layer)
    for number in range(44):
        reach = 0.45 / (1 + number / 10)
        x, y = design.random(), design.random()
        spokes = [(2 * pi * n / 6, reach * design.uniform(0.2, 1)) for n in range(6)]
        offsets = [(length * cos(turn), length * sin(turn)) for turn, length in spokes]
        colour, is_line = design.choice(collage.palette), design.random() < number / 60
        slip = freedom * (0.02 + number / 700)
        x, y = x + printing.uniform(-slip, slip), y + printing.uniform(-slip, slip)
        points = rounded([((x + dx) * size[0], (y + dy) * size[1]) for dx, dy in offsets], 0.25)
        if is_line:
            pen.line(points, colour, 2)
        else:
            pen.polygon(points, colour, collage.palette[-2])
    return layer
