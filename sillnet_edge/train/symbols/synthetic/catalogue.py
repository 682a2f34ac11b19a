"""Generated families of every sort, each member printed in several ways."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sillnet_edge.data.drawings import prepare_drawing
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.progress import track
from sillnet_edge.train.common.parallel import in_parallel
from sillnet_edge.train.symbols.synthetic.families import FAMILY_SIZE, Inventor
from sillnet_edge.train.symbols.synthetic.fonts import find_fonts
from sillnet_edge.train.symbols.synthetic.icons import Icons
from sillnet_edge.train.symbols.synthetic.layouts import Designer
from sillnet_edge.train.symbols.synthetic.painter import Painter
from sillnet_edge.train.symbols.synthetic.printer import print_artwork
from sillnet_edge.train.symbols.synthetic.spec import Artwork
from sillnet_edge.vision.rotation import rotated

PRINTINGS = 4


class Catalogue(NamedTuple):
    """As in `Drawing`, behind three axes: family, member and printing."""

    rgba: Pixels
    traits: Floats


class Press:
    """Half of its families are signs, placards and logos, and half artwork."""

    def __init__(
        self, font_folder: Path, scenes: Pixels, families: int, seed: int, turned_share: float = 0
    ) -> None:
        """Artwork's pictures come from `scenes`. Some families may lie at a turn of their own."""
        self._fonts, self._scenes, self._seed, icons = (
            find_fonts(font_folder),
            scenes,
            seed,
            Icons(),
        )
        symbols = Inventor(self._fonts, icons, seed).families()
        artworks = Designer(self._fonts, icons, seed).families()
        self._designs = [next(artworks) if n % 2 else next(symbols) for n in range(families)]
        random = np.random.default_rng(seed)
        self._turns = random.uniform(0, 360, families) * (random.random(families) < turned_share)

    def catalogue(
        self, input_size: int, members: int = FAMILY_SIZE, printings: int = PRINTINGS
    ) -> Catalogue:
        count = len(self._designs)
        made = in_parallel(partial(self.family, input_size, members, printings), count)
        families = [next(made) for _ in track(range(count), "Drawing symbols")]
        return Catalogue(*map(np.stack, zip(*families, strict=True)))

    def family(
        self, input_size: int, members: int, printings: int, number: int
    ) -> tuple[Pixels, Floats]:
        """One printing's style is the same for all of its members."""
        first, turn = (self._seed * len(self._designs) + number) * printings, self._turns[number]
        pictures = (
            print_artwork(design, self._fonts, self._scenes, style)
            if isinstance(design, Artwork)
            else Painter(self._fonts, style).paint(design)
            for design in self._designs[number][:members]
            for style in range(first, first + printings)
        )
        drawings = [prepare_drawing(rotated(p, turn) if turn else p, input_size) for p in pictures]
        rgba, traits = map(np.stack, zip(*drawings, strict=True))
        return rgba.reshape(members, -1, *rgba.shape[1:]), traits.reshape(members, -1, 2)
