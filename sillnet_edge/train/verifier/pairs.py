"""Makes batches of photos, each with its own drawing and with a look-alike's."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.train.symbols.render.imaging import Imaging
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import Renderer, planar
from sillnet_edge.train.symbols.render.viewpoint import project
from sillnet_edge.train.symbols.synthetic.catalogue import Catalogue
from sillnet_edge.vision.pairs import SPAN, SQUARE

CELLS = 8
_SAME_PRINTING, _GOOD_PHOTOS = 0.35, 0.4
_SMALLEST_PHOTO = 17  # pixels across
_VISIBLE = 70  # a difference of level


class Pairs(NamedTuple):
    photos: Tensor
    right: Tensor  # drawings' views
    wrong: Tensor
    offsets: Tensor  # the aligner's target


def differences(first: Tensor, second: Tensor) -> Tensor:
    """Between two drawings' views, for each cell, from 0 to 1."""
    gaps = (first[..., :4] - second[..., :4]).abs().amax(3) > _VISIBLE
    shares = F.adaptive_avg_pool2d(gaps[:, None].float(), CELLS)
    return (shares.flatten(1) * 12).clamp(max=1)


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


class PairMaker(nn.Module):
    square: Tensor

    def __init__(self, catalogue: Catalogue, backgrounds: Tensor, side: int) -> None:
        super().__init__()
        self.device, self.backgrounds, self._side = backgrounds.device, backgrounds, side
        self._rgba, self._traits = (torch.from_numpy(part).to(self.device) for part in catalogue)
        self.renderer = Renderer(side, worn=True)
        self.poor_camera = Imaging(side, coarsest=side / _SMALLEST_PHOTO)
        self.register_buffer("square", torch.from_numpy(SQUARE))
        self.to(self.device)

    def pick(self, choices: int, count: int) -> Tensor:
        return torch.randint(choices, (count,), device=self.device)

    def make(self, count: int, aligned: bool, zoomed: int = 0) -> Pairs:
        """Photos are framed as the aligner leaves them, or else as it meets them.

        The last `zoomed` show only the middle of their symbol.
        """
        families, members, printings = self._traits.shape[:3]
        family, member, printed = (self.pick(n, count) for n in (families, members, printings))
        other = (printed + 1 + self.pick(printings - 1, count)) % printings
        drawn = torch.where(torch.rand(count, device=self.device) < _SAME_PRINTING, printed, other)

        def view(member: Tensor) -> Tensor:
            chosen = family, member, drawn
            return self.views(self._rgba[chosen], self._traits[chosen])

        right = view(member)
        one, two = (view((member + 1 + self.pick(members - 1, count)) % members) for _ in range(2))
        is_nearer = differences(right, one).sum(1) < differences(right, two).sum(1)
        wrong = torch.where(is_nearer.view(-1, 1, 1, 1), one, two)
        rgba, traits = self._rgba[family, member, printed], self._traits[family, member, printed]
        offsets = self._offsets(rgba, traits, aligned, zoomed)
        square = self.square.expand(count, 4, 2)
        behind = self.backgrounds[self.pick(len(self.backgrounds), count)]
        photos = self.photograph(rgba, traits, _homography(square / SPAN + offsets, square), behind)
        return Pairs(photos, right, wrong, offsets.flatten(1))

    def views(self, rgba: Tensor, traits: Tensor) -> Tensor:
        """As `vision.pairs.drawing_view`."""
        size = round(self._side / SPAN)
        inner = F.interpolate(rgba.permute(0, 3, 1, 2).float(), size, mode="bilinear")
        framed = F.pad(inner, [(self._side - size) // 2] * 4).permute(0, 2, 3, 1)
        return torch.cat(
            [framed, 255 * traits[:, 1, None, None, None].expand_as(framed[..., :1])], 3
        )

    def _offsets(self, rgba: Tensor, traits: Tensor, aligned: bool, zoomed: int) -> Tensor:
        random = RandomInputs(torch.rand(len(rgba), 128, device=self.device))
        offsets = random.around(0.05, (4, 2)) + random.around(0.04, (1, 2))
        offsets = offsets + self.square * random.around(0.05, (1, 2))
        offsets = offsets * (random.uniform(0, 1.3, (1, 1)) + 2 * random.chance(0.1, (1, 1)))
        if zoomed:
            offsets[-zoomed:] += self.square * random.uniform(0.6, 2.5, (1, 1))[-zoomed:]
        if aligned:
            return offsets
        boxed = self.renderer.viewpoint.homography(planar(rgba[..., 3:]), traits[:, :1], random)
        corners = project(boxed, F.pad(self.square, (0, 1), value=1.0).T).transpose(1, 2)
        # Later rounds of alignment start nearer.
        left = random.uniform(0, 1.5, (1, 1)).square().clamp(max=1)
        return offsets + left * (corners - self.square / SPAN)

    def photograph(
        self, rgba: Tensor, traits: Tensor, to_drawing: Tensor, behind: Tensor
    ) -> Tensor:
        count, side, renderer = len(rgba), self._side, self.renderer
        random = RandomInputs(torch.rand(count, 1024, device=self.device))
        points = renderer.viewpoint.crop_points
        grid = project(to_drawing, points).view(-1, 2, side, side)
        grid = grid + random.field(6, side, 2) * random.uniform(0, 1) ** 2 * 0.03
        grid = grid.nan_to_num().clamp(-9, 9).permute(0, 2, 3, 1)
        # Print often lies on paper, a wall or a box.
        plain = (random.uniform(0.3, 1.3) + random.around(0.2, (3, 1, 1))).clamp(0, 0.97)
        backdrops = F.interpolate(planar(behind), side, mode="bilinear")
        backdrops = torch.lerp(backdrops, plain, random.chance(0.4))
        scene = renderer.weather(planar(rgba), traits, grid, random, backdrops)
        # Beyond the edge of its frame, a view repeats the last pixels.
        low, high = (
            sign * (1 - random.chance(0.3) * random.uniform(0, 0.16, (1, 1, 2)))
            - sign * random.chance(0.02, (1, 1, 2)) * random.uniform(0, 0.7, (1, 1, 2))
            for sign in (-1, 1)
        )
        inside = points[:2].T.view(1, side, side, 2).clamp(low, high)
        scene = F.grid_sample(scene, inside, padding_mode="border", align_corners=False)
        good, poor = scene.tensor_split([round(count * _GOOD_PHOTOS)])
        photos = [
            imaging(part, RandomInputs(renderer.roll(len(part), self.device)))
            for imaging, part in ((renderer.relighting, good), (self.poor_camera, poor))
        ]
        return torch.cat(photos)
