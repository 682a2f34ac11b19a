"""Everything that pretraining sees, held on the device as bytes and rendered a batch at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sillnet_edge.data import folders
from sillnet_edge.data.drawings import Drawing, prepare_drawing
from sillnet_edge.data.examples import read_examples
from sillnet_edge.errors import InputError
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.progress import track
from sillnet_edge.train.symbols.network import BASE_SIZE
from sillnet_edge.train.symbols.paper.presets import make_augmenter
from sillnet_edge.train.symbols.pretrain.recipe import Recipe
from sillnet_edge.train.symbols.render.renderer import Renderer, planar
from sillnet_edge.train.symbols.synthetic.catalogue import PRINTINGS, Press
from sillnet_edge.train.symbols.synthetic.families import FAMILY_SIZE
from sillnet_edge.vision.io import read_rgb
from sillnet_edge.vision.resize import stretch

_TURNED_SHARE = 0.2
_SIBLINGS = 2  # look-alikes that share a batch
_CROPS_PER_BACKGROUND = 60
_PHOTO_SHARE, _GIVEN_SHARE, _NOTHING_SHARE = 0.1, 0.05, 0.04


class Batch(NamedTuple):
    """Photos first, then any rendered symbols, then any crops of nothing."""

    pixels: Tensor
    labels: Tensor
    templates: Tensor  # indices into `Corpus.drawings`, for the photos and the symbols
    placements: Tensor  # of the rendered symbols
    photo_count: int


def _stack(arrays: Sequence[np.typing.NDArray[np.generic]], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(arrays)).to(device)


class Corpus:
    """Photos and their classes' drawings, which is all that the paper trains on."""

    def __init__(
        self, data: Path, backgrounds: Path | None, recipe: Recipe, device: torch.device
    ) -> None:
        size = recipe.architecture.size
        given, photos = read_classes(data, size)
        # The templates come first, so that a photo's label is also its template's index.
        owned = [(label, drawing) for label, (drawing, *_) in enumerate(given)]
        owned += [
            (label, drawing) for label, (_, *others) in enumerate(given) for drawing in others
        ]
        self.device = device
        self.classes = self.photo_classes = len(given)
        self.drawings = _stack([drawing.rgba for _, drawing in owned], device)
        self.traits = _stack([drawing.traits for _, drawing in owned], device)
        self.photos = _stack([photo for of_class in photos for photo in of_class], device)
        self.backgrounds = (
            _stack(background_crops(backgrounds, size, recipe.seed), device)
            if backgrounds
            else self.photos[:0]
        )
        self._owners = torch.tensor([label for label, _ in owned], device=device)
        self._counts = torch.tensor([len(of_class) for of_class in photos], device=device)
        self._starts = self._counts.cumsum(0) - self._counts
        self._augmenter = make_augmenter(recipe.architecture, size).to(device)

    def pick(self, choices: int, count: int) -> Tensor:
        return torch.randint(choices, (count,), device=self.device)

    def batch(self, size: int) -> Batch:
        photos, classes = self._photo_pairs(size)
        none = torch.zeros(0, 2, 3, device=self.device)
        return Batch(self._augmenter.vary(photos), classes, classes, none, len(classes))

    def samples(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of pictures and labels, with a few of every class."""
        for label, (start, count) in enumerate(zip(self._starts, self._counts, strict=True)):
            photos = self.photos[start + self.pick(int(count), 32)]
            yield photos, torch.full((len(photos),), label, device=self.device)

    def anchors(self, count: int) -> Tensor:
        """Pictures of symbols that will be nobody's class, if there are any."""
        return self.photos[:0]

    def _photo_pairs(self, count: float) -> tuple[Tensor, Tensor]:
        """Photos come in pairs of one class, which is what PIDA compares."""
        classes = self.pick(self.photo_classes, max(1, round(count / 2))).repeat(2)
        within = (torch.rand(len(classes), device=self.device) * self._counts[classes]).long()
        return self.photos[self._starts[classes] + within], classes


class GeneratedCorpus(Corpus):
    """Labels run: the photographed classes, the generated symbols, and last, "nothing"."""

    def __init__(
        self, data: Path, backgrounds: Path, fonts: Path, recipe: Recipe, device: torch.device
    ) -> None:
        super().__init__(data, backgrounds, recipe, device)
        self._families = max(1, recipe.symbols // FAMILY_SIZE)
        scenes = self.backgrounds.cpu().numpy()
        press = Press(fonts, scenes, self._families, recipe.seed, _TURNED_SHARE)
        rgba, traits = press.catalogue(BASE_SIZE)
        self.classes += self._families * FAMILY_SIZE + 1
        self.drawings = torch.cat([self.drawings, torch.from_numpy(rgba).flatten(0, 2).to(device)])
        self.traits = torch.cat([self.traits, torch.from_numpy(traits).flatten(0, 2).to(device)])
        self._renderer = Renderer(BASE_SIZE, worn=True).to(device)

    def samples(self) -> Iterator[tuple[Tensor, Tensor]]:
        yield from super().samples()
        symbols = torch.arange(self._families * FAMILY_SIZE, device=self.device)
        for painting in range(PRINTINGS):
            for some in symbols.split(256):
                pixels, _ = self._render(len(self._owners) + some * PRINTINGS + painting)
                yield pixels, self.photo_classes + some
        nothing = self.backgrounds[:256]
        yield nothing, torch.full((len(nothing),), self.classes - 1, device=self.device)

    def batch(self, size: int) -> Batch:
        photos, classes = self._photo_pairs(size * _PHOTO_SHARE)
        nothing = self.pick(len(self.backgrounds), max(1, round(size * _NOTHING_SHARE)))
        real = self._augmenter.vary(torch.cat([photos, self.backgrounds[nothing]]))

        # Rendered copies of the photographed classes tie the renderer's look to the camera's.
        given = self.pick(len(self._owners), max(1, round(size * _GIVEN_SHARE)))
        groups = max(1, (size - len(real) - len(given)) // _SIBLINGS)
        symbols = self.pick(self._families, groups).repeat(_SIBLINGS) * FAMILY_SIZE
        symbols += self.pick(FAMILY_SIZE, len(symbols))
        paintings = len(self._owners) + symbols * PRINTINGS + self.pick(PRINTINGS, len(symbols))
        paintings = torch.cat([paintings, given])
        rendered, placements = self._render(paintings)
        labels = [
            classes,
            self.photo_classes + symbols,
            self._owners[given],
            torch.full_like(nothing, self.classes - 1),
        ]
        pixels = torch.cat([real[: len(classes)], rendered, real[len(classes) :]])
        return Batch(
            pixels, torch.cat(labels), torch.cat([classes, paintings]), placements, len(classes)
        )

    def anchors(self, count: int) -> Tensor:
        generated = torch.randperm(len(self.drawings) - len(self._owners), device=self.device)
        return self._render(len(self._owners) + generated[:count])[0]

    def _render(self, drawings: Tensor) -> tuple[Tensor, Tensor]:
        backdrops = self.backgrounds[self.pick(len(self.backgrounds), len(drawings))]
        numbers = self._augmenter.roll(len(drawings), self.device)
        rendered: tuple[Tensor, Tensor] = self._renderer(
            self.drawings[drawings], self.traits[drawings], numbers, planar(backdrops)
        )
        return rendered


def read_classes(data: Path, size: int) -> tuple[list[list[Drawing]], list[list[Pixels]]]:
    """Each class's drawings, its template first, and its photos."""
    drawings, photos = [], []
    for name, files in track(folders.scan(data).items(), "Reading photos"):
        examples = read_examples(files.loose, drawn=True) + read_examples(files.filed)
        drawings.append([prepare_drawing(e.pixels, size) for e in examples if e.drawn])
        photos.append([stretch(e.pixels, size) for e in examples if not e.drawn])
        if not (drawings[-1] and photos[-1]):
            raise InputError(f"pretraining needs both {name}.png and photos in {data / name}")
    return drawings, photos


def background_crops(folder: Path, size: int, seed: int) -> list[Pixels]:
    paths = folders.pictures_under(folder)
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
            crops.append(stretch(scene[top : top + tall, left : left + wide], size))
    return crops
