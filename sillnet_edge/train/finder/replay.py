"""Shows recent tiles again, mirrored and in other colours."""

import torch
from torch import Tensor

from sillnet_edge.runtime.finding.masks import MASK_DETAIL

_KEPT_BATCHES = 500
_OFFSET_X, _FIRST_MASK = 1, 7  # planes of the targets


class Replay:
    def __init__(self) -> None:
        self._kept: list[Tensor] = []
        self._batches = 0

    def batch(self, tiles: Tensor, targets: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """The fresh tiles, which are as many in each call, and enough earlier ones."""
        fresh = tiles, targets
        self._kept = self._kept or [part.new_empty(_KEPT_BATCHES, *part.shape) for part in fresh]
        for kept, part in zip(self._kept, fresh, strict=True):
            kept[self._batches % _KEPT_BATCHES] = part
        self._batches += 1
        choices = min(self._batches, _KEPT_BATCHES) * len(tiles)
        picks = torch.randint(choices, (size - len(tiles),), device=tiles.device)
        earlier, its_targets = (kept.flatten(0, 1)[picks] for kept in self._kept)
        half = len(picks) // 2
        earlier[:half], its_targets[:half] = mirrored(earlier[:half], its_targets[:half])
        return torch.cat([tiles, _repainted(earlier)]), torch.cat([targets, its_targets])


def mirrored(tiles: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    targets = targets.flip(3)
    targets[:, _OFFSET_X] *= -1
    masks = targets[:, _FIRST_MASK:]
    masks.copy_(
        masks.unflatten(1, (masks.shape[1] // MASK_DETAIL, MASK_DETAIL)).flip(2).flatten(1, 2)
    )
    return tiles.flip(2), targets


def _repainted(tiles: Tensor) -> Tensor:
    def random(*shape: int) -> Tensor:
        return torch.rand(len(tiles), *shape, device=tiles.device)

    same = torch.eye(3, device=tiles.device)
    mixture = torch.where(random(1, 1) < 0.4, same[random(3).argsort(1)], same)
    mixture = (mixture + 0.28 * (random(3, 3) - 0.5)) * (0.6 + 0.7 * random(1, 1))
    return (tiles.flatten(1, 2).float() @ mixture).clamp_(0, 255).byte().view(tiles.shape)
