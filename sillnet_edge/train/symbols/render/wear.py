"""What happens to print in the world: curved surfaces, tape, scuffs and things in front."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sillnet_edge.train.symbols.render.random_inputs import RandomInputs


def curve(grid: Tensor, random: RandomInputs) -> Tensor:
    """A sampling grid, N x 2 x S x S, as on a bottle. The corners stay where they are."""
    u, v = grid.split(1, 1)
    bulge = (1 - u.square()).clamp(min=-0.5) * random.chance(0.15)
    across = bulge * (random.around(0.2) - u * random.uniform(0, 0.3))
    return torch.cat([u + across, v + bulge * random.around(0.16)], 1)


def recolour(drawing: Tensor, bare: Tensor, random: RandomInputs) -> Tensor:
    """A bare mark may be printed in any ink."""
    ink, alpha = drawing.split(3, 1)
    other = alpha * random.uniform(0, 1, (3, 1, 1)) + ink.roll(1, 1) * random.around(0.6)
    return torch.cat([ink + bare * random.chance(0.15) * (other.clamp(0, 1) - ink), alpha], 1)


def shade(scene: Tensor, alpha: Tensor, random: RandomInputs) -> Tensor:
    """Relief and sheen, as on a badge; or a dim, bluish face, as against the sky."""
    gray = scene.mean(1, keepdim=True)
    relief = (gray - gray.roll((1, 1), (2, 3))) * random.uniform(-0.9, 0.9)
    sheen = random.field(5, scene.shape[-1]) * random.uniform(0, 0.22)
    scene = scene + (relief + sheen * alpha) * random.chance(0.12)
    dim = torch.lerp(scene, gray, random.uniform(0.3, 0.85)) * random.uniform(0.2, 0.7)
    sky = 0.7 + 0.15 * torch.arange(3, device=scene.device).view(3, 1, 1)
    veiled = (dim + random.uniform(0, 0.25)) * sky
    return torch.lerp(scene, veiled, alpha * random.chance(0.05)).clamp(0, 1)


def crowd(scene: Tensor, other: Tensor, grid: Tensor, random: RandomInputs) -> Tensor:
    """Another drawing lies beside it, or over part of it."""
    overlaps = random.chance(0.25)
    reach = random.uniform(2.02, 2.4) - overlaps * random.uniform(0.4, 1.1)
    step = reach * (2 * random.chance(0.5) - 1)
    slip, sideways = random.around(0.8), random.chance(0.5)
    shift = torch.cat([torch.lerp(slip, step, sideways), torch.lerp(step, slip, sideways)], 3)
    askew = grid + grid.flip(3) * random.around(0.3, (1, 1, 2)) * overlaps
    layer = F.grid_sample(other, askew + shift, align_corners=False) * random.chance(0.24)
    return layer[:, :3] * random.uniform(0.6, 1) + scene * (1 - layer[:, 3:])


def wear(scene: Tensor, random: RandomInputs) -> Tensor:
    """`scene` is N x 3 x S x S in 0..1."""
    size = scene.shape[-1]
    x = (torch.arange(size, device=scene.device) + 0.5) * 2 / size - 1
    y = x[:, None]
    turn = random.uniform(0, 2 * torch.pi)
    along = x * turn.cos() + y * turn.sin()
    tape = random.uniform(0.03, 0.14) - (along - random.uniform(0, 0.7)).abs()
    tape = (tape * size / 2).clamp(0, 1) * random.uniform(0.35, 1.5).clamp(max=1)
    cover = ((along - random.uniform(0.2, 0.9)) * size / 2).clamp(0, 1)
    scuffs = (random.field(size // 3, size) + random.field(4, size) - 1.7).clamp(0, 0.8)
    which = random.uniform(0, 1)
    mask = torch.where(which < 0.1, tape, torch.where(which < 0.17, cover, scuffs)) * (which < 0.24)
    brown = 0.13 * (1 - torch.arange(3, device=scene.device).view(3, 1, 1)) * random.chance(0.5)
    colour = random.uniform(0.15, 0.95) + brown + random.around(0.25, (3, 1, 1))
    return scene + mask * (colour.clamp(0, 1) - scene)
