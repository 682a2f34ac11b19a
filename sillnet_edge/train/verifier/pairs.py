"""Makes batches of photos, each with its own drawing and with a look-alike's."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import Renderer, planar
from sillnet_edge.train.symbols.render.viewpoint import project
from sillnet_edge.train.symbols.render.wear import curve, wear
from sillnet_edge.train.symbols.synthetic.catalogue import Catalogue
from sillnet_edge.vision.pairs import SPAN, SQUARE, VIEW, drawing_view

CELLS = 8
_SAME_PRINTING, _GOOD_PHOTOS = 0.4, 0.35
_UNRELATED, _TURNED, _MIRRORED = 0.08, 0.07, 0.02  # shares of the wrong drawings
_VISIBLE = 70  # a difference of level


class Pairs(NamedTuple):
    photos: Tensor
    right: Tensor  # drawings' views
    wrong: Tensor
    differences: Tensor  # between the two, for each cell, from 0 to 1
    offsets: Tensor  # the aligner's target


def differences(first: Tensor, second: Tensor) -> Tensor:
    gaps = (first[..., :4].short() - second[..., :4].short()).abs().amax(3) > _VISIBLE
    return (F.avg_pool2d(gaps[:, None].float(), VIEW // CELLS).flatten(1) * 8).clamp(max=1)


def _homography(source: Tensor, target: Tensor) -> Tensor:
    """From four points to four, each N x 4 x 2."""
    points = F.pad(source, (0, 1), value=1.0)
    zeros = torch.zeros_like(points)
    rows = torch.cat(
        [
            torch.cat([points, zeros, -target[..., :1] * source], 2),
            torch.cat([zeros, points, -target[..., 1:] * source], 2),
        ],
        1,
    )
    solved = torch.linalg.solve_ex(rows, target.transpose(1, 2).flatten(1)).result
    return F.pad(solved, (0, 1), value=1.0).view(-1, 3, 3)


class PairMaker:
    def __init__(self, catalogue: Catalogue, backgrounds: Tensor) -> None:
        self.device, self.backgrounds = backgrounds.device, backgrounds
        self._families, self._members, self._printings = catalogue.traits.shape[:3]
        flat = catalogue.rgba.reshape(-1, *catalogue.rgba.shape[3:])
        bare = catalogue.traits[..., 1].ravel() > 0
        views = np.stack(list(map(drawing_view, flat, bare)))
        self._views = torch.from_numpy(views).to(self.device).unflatten(0, catalogue.rgba.shape[:3])
        self._rgba, self._traits = (torch.from_numpy(part).to(self.device) for part in catalogue)
        self.renderer = Renderer(VIEW).to(self.device)
        self._square = torch.from_numpy(SQUARE).to(self.device)

    def pick(self, choices: int, count: int) -> Tensor:
        return torch.randint(choices, (count,), device=self.device)

    def make(self, count: int, aligned: bool) -> Pairs:
        """Photos are framed as the aligner leaves them, or else as it meets them."""
        family, member = self.pick(self._families, count), self.pick(self._members, count)
        printed, chances = (
            self.pick(self._printings, count),
            torch.rand(2, count, device=self.device),
        )
        drawn = (printed + (chances[0] > _SAME_PRINTING)) % self._printings
        sibling = (member + 1 + self.pick(self._members - 1, count)) % self._members
        right, wrong = self._views[family, member, drawn], self._views[family, sibling, drawn]
        if aligned:
            start = 0.0
            for share, other in (
                (_UNRELATED, right.roll(1, 0)),
                (_TURNED, right.rot90(int(torch.randint(1, 4, ())), (1, 2))),
                (_MIRRORED, right.flip(2)),
            ):
                chosen = (chances[1] >= start) & (chances[1] < (start := start + share))
                wrong[chosen] = other[chosen]
        shown = family, member, printed
        photos, offsets = self._photograph(self._rgba[shown], self._traits[shown], aligned)
        return Pairs(photos, right, wrong, differences(right, wrong), offsets)

    def _photograph(self, rgba: Tensor, traits: Tensor, aligned: bool) -> tuple[Tensor, Tensor]:
        count, renderer, drawing = len(rgba), self.renderer, planar(rgba)
        random = RandomInputs(torch.rand(count, VIEW**2 // 2, device=self.device))
        square = self._square.expand(count, 4, 2)
        offsets = random.around(0.05, (4, 2)) + random.around(0.04, (1, 2))
        offsets = (offsets + square * random.around(0.05, (1, 2))) * random.uniform(0, 1.3, (1, 1))
        if not aligned:
            boxed = renderer.viewpoint.homography(drawing[:, 3:], traits[:, :1], random)
            corners = project(boxed, F.pad(square, (0, 1), value=1.0).transpose(1, 2))
            # Later rounds of alignment start nearer.
            left = random.uniform(0, 1.5, (1, 1)).square().clamp(max=1)
            offsets = offsets + left * (corners.transpose(1, 2) - square / SPAN)
        to_drawing = _homography(square / SPAN + offsets, square)
        grid = project(to_drawing, renderer.viewpoint.crop_points).view(-1, 2, VIEW, VIEW)
        bends = random.field(6, VIEW, 2) * random.uniform(0, 1) ** 2 * 0.025
        grid = (curve(grid, random) + bends).nan_to_num().clamp(-9, 9).permute(0, 2, 3, 1)
        backdrops = planar(self.backgrounds[self.pick(len(self.backgrounds), count)])
        # Print often lies on paper, a wall or a box.
        plain = (random.uniform(0.3, 1.3) + random.around(0.2, (3, 1, 1))).clamp(0, 0.97)
        backdrops = torch.lerp(backdrops, plain, random.chance(0.4))
        scene = wear(renderer.compose(drawing, traits, grid, random, backdrops), random)
        good, poor = scene.tensor_split([round(count * _GOOD_PHOTOS)])
        photos = [
            imaging(part, RandomInputs(renderer.roll(len(part), self.device)))
            for imaging, part in ((renderer.relighting, good), (renderer.imaging, poor))
        ]
        return torch.cat(photos), offsets.flatten(1)
