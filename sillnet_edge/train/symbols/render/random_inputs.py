"""Random values cut from a tensor of uniform numbers, so that a graph can take them as input."""

from math import prod

import torch
from torch import Tensor

_UNIFORM_TO_UNIT_VARIANCE = 3**0.5


class RandomInputs:
    """Each call uses up the next columns of `numbers`, N x K in [0, 1)."""

    def __init__(self, numbers: Tensor) -> None:
        self._numbers = numbers
        self._used = 0

    def uniform(self, low: float, high: float, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        start, self._used = self._used, self._used + prod(shape)
        return self._numbers[:, start : self._used].reshape(-1, *shape) * (high - low) + low

    def around(self, reach: float, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        """Within ±reach, and mostly near zero."""
        return self.uniform(-reach, reach, shape) * self.uniform(0, 1, shape)

    def chance(self, probability: float, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        """1.0 with this probability, else 0.0."""
        return (self.uniform(0, 1, shape) < probability).float()

    def field(self, cells: int, size: int, channels: int = 1) -> Tensor:
        """Smooth noise of about unit variance, with `cells` bumps across."""
        reach = _UNIFORM_TO_UNIT_VARIANCE
        coarse = self.uniform(-reach, reach, (channels, cells, cells))
        if cells == size:
            return coarse
        # Two small matrix products are three times faster than F.interpolate on a CPU.
        knots = torch.arange(cells, device=coarse.device)
        positions = torch.linspace(0, cells - 1, size, device=coarse.device)
        weights = (1 - (knots[:, None] - positions).abs()).clamp(min=0)
        return ((coarse @ weights).transpose(2, 3) @ weights).view(-1, channels, size, size)
