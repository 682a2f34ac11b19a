"""The Sill-Net paper's template processing, which takes the renderer's place in its preset."""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor

from sillnet_edge.train.symbols.network import pixel_centres
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import SymbolAugmenter, jostle, planar

PAPER_PROCESSING = ("crop", "rotate", "enhance", "blur")
_MARGIN = 1.15


class TemplateProcessing(SymbolAugmenter):
    """`steps` are any of warp, crop, rotate, flip, enhance and blur."""

    points: Tensor

    def __init__(self, size: int, steps: Collection[str] = PAPER_PROCESSING) -> None:
        super().__init__(size)
        self._steps = steps
        self.register_buffer("points", pixel_centres(size))

    def forward(self, rgba: Tensor, traits: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
        random = RandomInputs(numbers)
        transform = self._geometry(random)
        grid = (self.points @ transform.transpose(1, 2)).view(-1, self.size, self.size, 2)
        ink, alpha = F.grid_sample(planar(rgba), grid, align_corners=False).split(3, 1)
        picture = ink + 0.5 * (1 - alpha)
        if "enhance" in self._steps:
            picture = picture * random.uniform(0.3, 1.5)
            for plain in (
                picture.mean(1, keepdim=True),  # colour
                picture.mean((1, 2, 3), keepdim=True),  # contrast
                _soften(picture),  # sharpness
            ):
                picture = plain + (picture - plain) * random.uniform(0.5, 1.5)
        if "blur" in self._steps:
            picture = picture + random.uniform(0, 1) * (_soften(_soften(picture)) - picture)
        return (picture.clamp(0, 1) * 255).round().permute(0, 2, 3, 1), transform

    def vary(self, photos: Tensor) -> Tensor:
        moved = jostle(photos, RandomInputs(self.roll(len(photos), photos.device)))
        return moved.permute(0, 2, 3, 1) * 255

    def _geometry(self, random: RandomInputs) -> Tensor:
        def spread(step: str, reach: float) -> Tensor:
            return random.uniform(-reach, reach, (1,)) * (step in self._steps)

        zoom, turn = _MARGIN + spread("crop", 0.2), spread("rotate", 0.3)
        mirror = 1 - 2 * (spread("flip", 1) > 0).float()
        cos, sin = zoom * turn.cos(), zoom * turn.sin()
        entries = [
            *(mirror * cos + spread("warp", 0.2), spread("warp", 0.2) - sin, spread("crop", 0.15)),
            *(mirror * sin + spread("warp", 0.2), cos + spread("warp", 0.2), spread("crop", 0.15)),
        ]
        return torch.cat(entries, 1).view(-1, 2, 3)


def _soften(picture: Tensor) -> Tensor:
    return F.avg_pool2d(picture, 3, 1, 1, count_include_pad=False)
