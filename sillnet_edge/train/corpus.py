"""Everything that pretraining sees, held on the device as bytes and rendered a batch at a time."""

from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sillnet_edge import dataset
from sillnet_edge.arrays import Pixels
from sillnet_edge.crop import stretch
from sillnet_edge.drawings import Drawing, prepare_drawing
from sillnet_edge.errors import InputError
from sillnet_edge.examples import read_examples
from sillnet_edge.pictures import read_rgb
from sillnet_edge.progress import track
from sillnet_edge.train.network import BASE_SIZE
from sillnet_edge.train.renderer import Renderer, planar
from sillnet_edge.train.symbols.families import FAMILY_SIZE, Inventor
from sillnet_edge.train.symbols.fonts import find_fonts
from sillnet_edge.train.symbols.painter import Painter

_PAINTINGS = 5  # of each generated symbol
_SIBLINGS = 2  # look-alikes that share a batch
_CROPS_PER_BACKGROUND = 120
_PHOTO_SHARE, _GIVEN_SHARE, _NOTHING_SHARE = 0.135, 0.073, 0.05


class Batch(NamedTuple):
    """Photos first, then rendered symbols, then crops of nothing."""

    pixels: Tensor
    labels: Tensor
    templates: Tensor  # indices into `Corpus.drawings`, for the photos and the symbols
    placements: Tensor  # of the rendered symbols
    photo_count: int


class Corpus:
    """Labels run: the photographed classes, the generated symbols, and last, "nothing"."""

    def __init__(
        self,
        data: Path,
        backgrounds: Path,
        fonts: Path,
        symbols: int,
        seed: int,
        device: torch.device,
    ) -> None:
        given, photos = read_classes(data)
        crops = _background_crops(backgrounds, seed)
        self.families = max(1, symbols // FAMILY_SIZE)
        # The templates come first, so that a photo's label is also its template's index.
        owned = [(label, drawing) for label, (drawing, *_) in enumerate(given)]
        owned += [
            (label, drawing) for label, (_, *others) in enumerate(given) for drawing in others
        ]
        drawings = [drawing for _, drawing in owned] + paint_symbols(fonts, self.families, seed)

        def stack(arrays: list[Pixels]) -> Tensor:
            return torch.from_numpy(np.stack(arrays)).to(device)

        self.device = device
        self.photo_classes, self.given_drawings = len(given), len(owned)
        self._owners = torch.tensor([label for label, _ in owned], device=device)
        self.nothing_label = self.photo_classes + self.families * FAMILY_SIZE
        self.drawings = stack([drawing.rgba for drawing in drawings])
        self.traits = torch.from_numpy(np.stack([d.traits for d in drawings])).to(device)
        self.photos = stack([photo for of_class in photos for photo in of_class])
        self.backgrounds = stack(crops)
        self._counts = torch.tensor([len(of_class) for of_class in photos], device=device)
        self._starts = self._counts.cumsum(0) - self._counts
        self._renderer = Renderer(BASE_SIZE).to(device)

    def pick(self, choices: int, count: int) -> Tensor:
        return torch.randint(choices, (count,), device=self.device)

    def batch(self, size: int) -> Batch:
        # Photos come in pairs of one class, which is what PIDA compares.
        classes = self.pick(self.photo_classes, max(1, round(size * _PHOTO_SHARE / 2))).repeat(2)
        within = (torch.rand(len(classes), device=self.device) * self._counts[classes]).long()
        nothing = self.pick(len(self.backgrounds), max(1, round(size * _NOTHING_SHARE)))
        real = torch.cat([self.photos[self._starts[classes] + within], self.backgrounds[nothing]])
        real = self._renderer.vary(real)

        # Rendered copies of the photographed classes tie the renderer's look to the camera's.
        given = self.pick(self.given_drawings, max(1, round(size * _GIVEN_SHARE)))
        groups = max(1, (size - len(real) - len(given)) // _SIBLINGS)
        symbols = self.pick(self.families, groups).repeat(_SIBLINGS) * FAMILY_SIZE
        symbols += self.pick(FAMILY_SIZE, len(symbols))
        paintings = self.given_drawings + symbols * _PAINTINGS + self.pick(_PAINTINGS, len(symbols))
        paintings = torch.cat([paintings, given])
        rendered, placements = self.render(paintings)
        labels = [
            classes,
            self.photo_classes + symbols,
            self._owners[given],
            torch.full_like(nothing, self.nothing_label),
        ]
        pixels = torch.cat([real[: len(classes)], rendered, real[len(classes) :]])
        return Batch(
            pixels, torch.cat(labels), torch.cat([classes, paintings]), placements, len(classes)
        )

    def render(self, drawings: Tensor) -> tuple[Tensor, Tensor]:
        backdrops = self.backgrounds[self.pick(len(self.backgrounds), len(drawings))]
        numbers = self._renderer.roll(len(drawings), self.device)
        rendered: tuple[Tensor, Tensor] = self._renderer(
            self.drawings[drawings], self.traits[drawings], numbers, planar(backdrops)
        )
        return rendered


def read_classes(data: Path) -> tuple[list[list[Drawing]], list[list[Pixels]]]:
    """Each class's drawings, its template first, and its photos."""
    drawings, photos = [], []
    for name, files in track(dataset.scan(data).items(), "Reading photos"):
        examples = read_examples(files.loose, drawn=True) + read_examples(files.filed)
        drawings.append([prepare_drawing(e.pixels, BASE_SIZE) for e in examples if e.drawn])
        photos.append([stretch(e.pixels, BASE_SIZE) for e in examples if not e.drawn])
        if not (drawings[-1] and photos[-1]):
            raise InputError(f"pretraining needs both {name}.png and photos in {data / name}")
    return drawings, photos


def _background_crops(folder: Path, seed: int) -> list[Pixels]:
    paths = dataset.pictures_under(folder)
    if not paths:
        raise InputError(f"{folder} has no pictures: give a folder of scenes without symbols")
    random, crops = Random(seed), []
    for path in track(paths, "Reading backgrounds"):
        scene = read_rgb(path, 640)
        height, width = scene.shape[:2]
        for _ in range(_CROPS_PER_BACKGROUND):
            share = 0.05 ** random.random()
            tall = max(1, round(height * share))
            wide = min(width, max(1, round(tall * random.uniform(0.7, 1.6))))
            top, left = random.randint(0, height - tall), random.randint(0, width - wide)
            crops.append(stretch(scene[top : top + tall, left : left + wide], BASE_SIZE))
    return crops


def paint_symbols(font_folder: Path, families: int, seed: int) -> list[Drawing]:
    fonts = find_fonts(font_folder)
    painter = Painter(fonts, seed)
    invented = islice(Inventor(fonts, seed).families(), families)
    return [
        prepare_drawing(painter.paint(symbol), BASE_SIZE)
        for family in track(invented, "Drawing symbols", families)
        for symbol in family
        for _ in range(_PAINTINGS)
    ]
