"""What happens to print in the world: curved surfaces, tape, scuffs and things in front."""

import torch
from torch import Tensor

from sillnet_edge.train.symbols.network import pixel_centres
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs


def curve(grid: Tensor, random: RandomInputs) -> Tensor:
    """A sampling grid, N x 2 x S x S, as on a bottle. The corners stay where they are."""
    u, v = grid.split(1, 1)
    bulge = (1 - u.square()).clamp(min=-0.5) * random.chance(0.15)
    across = bulge * (random.around(0.2) - u * random.uniform(0, 0.3))
    return torch.cat([u + across, v + bulge * random.around(0.16)], 1)


def wear(scene: Tensor, random: RandomInputs) -> Tensor:
    """`scene` is N x 3 x S x S in 0..1."""
    size = scene.shape[-1]
    x, y, _ = pixel_centres(size).to(scene.device).T.view(3, 1, 1, size, size)
    turn = random.uniform(0, 2 * torch.pi)
    along = x * turn.cos() + y * turn.sin()
    tape = random.uniform(0.03, 0.14) - (along - random.uniform(0, 0.7)).abs()
    tape = (tape * size / 2).clamp(0, 1) * random.uniform(0.35, 1.5).clamp(max=1)
    cover = ((along - random.uniform(0.2, 0.9)) * size / 2).clamp(0, 1)
    scuffs = (random.field(size // 3, size) + random.field(4, size) - 1.7).clamp(0, 0.8)
    which = random.uniform(0, 1)
    mask = torch.where(which < 0.1, tape, torch.where(which < 0.17, cover, scuffs)) * (which < 0.24)
    brown = scene.new_tensor([0.12, 0, -0.15]).view(3, 1, 1) * random.chance(0.5)
    colour = random.uniform(0.15, 0.95) + brown + random.around(0.25, (3, 1, 1))
    return scene + mask * (colour.clamp(0, 1) - scene)
