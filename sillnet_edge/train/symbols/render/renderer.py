"""Turns a drawing into a plausible photo. Its random numbers are inputs, so it exports to ONNX."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.train.symbols.render.imaging import Imaging, transform_colours
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.viewpoint import Viewpoint
from sillnet_edge.train.symbols.render.wear import crowd, curve, recolour, shade, wear

_CUT_SHARE = 0.14


def random_count(size: int) -> int:
    """How many uniform numbers one picture takes."""
    return size * size * 4 // 3 + 900


def planar(pixels: Tensor) -> Tensor:
    """N x H x W x C in 0..255 to N x C x H x W in 0..1."""
    return (pixels.float() / 255).permute(0, 3, 1, 2).contiguous()


def jostle(photos: Tensor, random: RandomInputs) -> Tensor:
    """Shift, zoom and turn real photos a little. They come back planar."""
    zoom = random.uniform(0.84, 1.2, (1, 1)) * torch.eye(2, 3, device=photos.device)
    x, y, _ = torch.eye(3, device=photos.device)
    turn = random.around(0.25, (1, 1)) * torch.stack([-y, x])
    placement = zoom + turn + random.around(0.12, (2, 3))
    scene = planar(photos)
    grid = F.affine_grid(placement, list(scene.shape), align_corners=False)
    return F.grid_sample(scene, grid, padding_mode="reflection", align_corners=False)


class SymbolAugmenter(nn.Module, ABC):
    """Makes varied copies: of drawings when it is called, and of photos in `vary`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def roll(self, count: int, device: torch.device | None = None) -> Tensor:
        return torch.rand(count, random_count(self.size), device=device)

    @abstractmethod
    def vary(self, photos: Tensor) -> Tensor: ...


class Renderer(SymbolAugmenter):
    def __init__(self, size: int, worn: bool = False) -> None:
        """If `worn`, some prints are cut off, curved, taped, scuffed or partly covered."""
        super().__init__(size)
        self._worn = worn
        self.viewpoint = Viewpoint(size, _CUT_SHARE * worn)
        self.imaging = Imaging(size)
        self.relighting = Imaging(size, strength=0.4)

    def forward(
        self, rgba: Tensor, traits: Tensor, numbers: Tensor, backdrops: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Photos (N x S x S x 3, 0..255) and the true placement of each drawing (N x 2 x 3).

        `rgba` and `traits` are as in `Drawing`. `backdrops`, N x 3 x S x S in 0..1, replace most
        of the generated backgrounds.
        """
        random = RandomInputs(numbers)
        drawing = planar(rgba)
        grid, placement = self.viewpoint(drawing[:, 3:], traits[:, :1], random)
        scene = (self.weather if self._worn else self.compose)(
            drawing, traits, grid, random, backdrops
        )
        return self.imaging(scene, random), placement

    def weather(
        self,
        drawing: Tensor,
        traits: Tensor,
        grid: Tensor,
        random: RandomInputs,
        backdrops: Tensor | None,
    ) -> Tensor:
        """As `compose`, with all that the world does to print."""
        damage = RandomInputs(torch.rand(len(drawing), self.size**2 // 2, device=drawing.device))
        grid = curve(grid.permute(0, 3, 1, 2), damage).permute(0, 2, 3, 1)
        drawing = recolour(drawing, traits[:, 1].view(-1, 1, 1, 1), damage)
        scene = self.compose(drawing, traits, grid, random, backdrops)
        scene = shade(scene, F.grid_sample(drawing[:, 3:], grid, align_corners=False), damage)
        return wear(crowd(scene, drawing.roll(1, 0), grid, damage), damage)

    def compose(
        self,
        drawing: Tensor,
        traits: Tensor,
        grid: Tensor,
        random: RandomInputs,
        backdrops: Tensor | None,
    ) -> Tensor:
        """The print and its surroundings, before any light falls on them."""
        bare = traits[:, 1].view(-1, 1, 1, 1)
        ink, alpha = F.grid_sample(drawing, grid, align_corners=False).split(3, 1)
        ink = self._repaint(ink, alpha, bare, random)
        clutter = self._clutter(random)
        if backdrops is not None:
            clutter = torch.lerp(clutter, backdrops, random.chance(0.65))
        behind = clutter + bare * (self._surface(ink, alpha, clutter, random) - clutter)
        # Against the sky, a sign's face is in shadow while its surroundings are not.
        backlit = (1 - bare) * random.chance(0.22) * random.uniform(0.2, 0.88)
        scene = ink * (1 - backlit) + behind * (1 - alpha)
        hidden = ((random.field(7, self.size) - 1.0) * 8).clamp(0, 1) * random.chance(0.12)
        return torch.lerp(scene, clutter * random.uniform(0.2, 1.2), hidden)

    def vary(self, photos: Tensor) -> Tensor:
        """Half of them are relit."""
        random = RandomInputs(self.roll(len(photos), photos.device))
        moved = jostle(photos, random)
        relit = random.chance(0.5)
        return torch.lerp(moved.permute(0, 2, 3, 1) * 255, self.relighting(moved, random), relit)

    def _repaint(self, ink: Tensor, alpha: Tensor, bare: Tensor, random: RandomInputs) -> Tensor:
        """Print never matches the drawing's colours, and a bare mark is often printed in one."""
        drift = random.around(0.3, (3, 3))
        ink = ink + transform_colours(drift, ink - ink.mean(1, keepdim=True))
        ink = (ink + random.around(0.08, (3, 1, 1)) * alpha).clamp(0, 1)
        gray = ink.mean(1, keepdim=True)
        reversed_out = alpha - gray * random.uniform(0, 0.5)
        plain = gray * 0.6 + random.chance(0.7) * (reversed_out - gray * 0.6)
        plain = plain * (1 - random.chance(0.25) * random.uniform(0, 0.8, (3, 1, 1)))
        return ink + bare * random.chance(0.35) * (plain - ink)

    def _clutter(self, random: RandomInputs) -> Tensor:
        size = self.size
        texture = random.field(4, size) + random.field(14, size) + 0.5 * random.field(3, size, 3)
        edges = (random.field(5, size) * 8).clamp(-1, 1) * random.around(0.25, (3, 1, 1)).abs()
        tone = random.uniform(0.05, 1) + random.around(0.2, (3, 1, 1))
        return (tone + edges * random.chance(0.5) + texture * random.uniform(0, 0.18)).clamp(0, 1)

    def _surface(self, ink: Tensor, alpha: Tensor, clutter: Tensor, random: RandomInputs) -> Tensor:
        """What a bare mark is printed on: nearly plain, and light or dark so that it shows."""
        area = alpha.sum((1, 2, 3), keepdim=True) + 1e-3
        brightness = ink.sum((1, 2, 3), keepdim=True) / (3 * area)
        on_dark = (brightness + random.uniform(-0.15, 0.15) > 0.55).float()
        tint = (
            random.uniform(0, 0.25)
            + random.chance(0.45) * random.uniform(0, 1, (3, 1, 1)) ** 2 * 0.75
        )
        colour = on_dark * tint + (1 - on_dark) * (1 - 0.85 * tint)
        return colour + (clutter - colour) * random.uniform(0, 1) ** 3 * 0.5
