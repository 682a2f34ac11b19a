"""Shows recent tiles again, mirrored and in other colours."""

from collections import deque

import torch
from torch import Tensor

from sillnet_edge.runtime.finding.masks import MASK_DETAIL

_KEPT = 4000
_OFFSET_X, _FIRST_MASK = 1, 7  # planes of the targets


class Replay:
    def __init__(self) -> None:
        self._kept: deque[tuple[Tensor, Tensor]] = deque(maxlen=_KEPT)

    def batch(self, tiles: Tensor, targets: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """The fresh tiles, and enough earlier ones."""
        fresh = list(zip(tiles, targets, strict=True))
        self._kept.extend(fresh)
        picks = torch.randint(len(self._kept), (size - len(fresh),)).tolist()
        chosen = fresh + [_varied(*self._kept[pick]) for pick in picks]
        return torch.stack([tile for tile, _ in chosen]), torch.stack([maps for _, maps in chosen])


def _varied(tile: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    mirror, repaint, gain = torch.rand(3).tolist()
    if mirror < 0.5:
        tile, maps = tile.flip(1), maps.flip(2)
        maps[_OFFSET_X] *= -1
        masks = maps[_FIRST_MASK:].unflatten(0, (-1, MASK_DETAIL))
        masks.copy_(masks.flip(1))
    mixture = torch.eye(3)[torch.randperm(3)] if repaint < 0.4 else torch.eye(3)
    mixture = (mixture + 0.08 * torch.randn(3, 3)) * (0.6 + 0.7 * gain)
    return (tile.float() @ mixture.to(tile.device)).clamp_(0, 255).byte(), maps
