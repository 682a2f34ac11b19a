"""Generated families of every sort, each member printed in several ways."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sillnet_edge.data.drawings import prepare_drawing
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.progress import track
from sillnet_edge.train.symbols.synthetic.families import FAMILY_SIZE, Inventor
from sillnet_edge.train.symbols.synthetic.fonts import find_fonts
from sillnet_edge.train.symbols.synthetic.layouts import Designer
from sillnet_edge.train.symbols.synthetic.painter import Painter
from sillnet_edge.train.symbols.synthetic.printer import print_artwork
from sillnet_edge.vision.rotation import rotated


class Catalogue(NamedTuple):
    """As in `Drawing`, behind three axes: family, member and printing."""

    rgba: Pixels
    traits: Floats


def make_catalogue(
    font_folder: Path,
    families: int,
    members: int,
    printings: int,
    seed: int,
    input_size: int = 64,
    turned_share: float = 0.0,
) -> Catalogue:
    """Half are signs, placards and logos, and half artwork. A printing suits all of its family.

    `turned_share` of the families lie at a turn of their own.
    """
    assert members <= FAMILY_SIZE
    fonts = find_fonts(font_folder)
    symbols, artworks = Inventor(fonts, seed).families(), Designer(fonts, seed).families()

    def family(number: int) -> Iterator[Pixels]:
        seeds = [(seed * families + number) * printings + n for n in range(printings)]
        if number % 2:
            for artwork in next(artworks)[:members]:
                yield from (print_artwork(artwork, fonts, style) for style in seeds)
        else:
            for symbol in next(symbols)[:members]:
                yield from (Painter(fonts, style).paint(symbol) for style in seeds)

    random = np.random.default_rng(seed)
    turns = random.uniform(0, 360, families) * (random.random(families) < turned_share)
    drawings = [
        prepare_drawing(rotated(picture, turns[number]) if turns[number] else picture, input_size)
        for number in track(range(families), "Drawing symbols")
        for picture in family(number)
    ]
    rgba, traits = map(np.stack, zip(*drawings, strict=True))
    axes = (families, members, printings)
    return Catalogue(rgba.reshape(*axes, *rgba.shape[1:]), traits.reshape(*axes, 2))
