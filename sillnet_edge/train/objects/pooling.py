"""Summaries of a crop that favour the thing in its centre."""

from collections.abc import Sequence
from math import cos, pi, sin

import numpy as np
import torch.nn.functional as F
from torch import Tensor

Bell = tuple[float, float, float, float]  # its middle across and down, and its spread in each

CENTRE: list[Bell] = [(0.5, 0.5, 0.2, 0.2)]
_COLUMNS = [(place, 0.5, 0.07, 0.25) for place in (0.11, 0.33, 0.67, 0.89)]
STRIPS: list[Bell] = _COLUMNS + [(y, x, down, across) for x, y, across, down in _COLUMNS]

# Points of the chroma plane: gray, and ten hues at two saturations.
COLOURS = [(0.0, 0.0)] + [
    (radius * cos(step * pi / 5), radius * sin(step * pi / 5))
    for radius in (0.17, 0.38)
    for step in range(10)
]
_COLOUR_SPREAD, _COLOUR_CELLS = 0.065, 18
_WHITE_BALANCE = 0.8  # how far the crop's mean colour is taken for the light's


def pooled(maps: Tensor, bells: Sequence[Bell]) -> Tensor:
    """N x bells x channels."""
    line = (np.arange(maps.shape[-1]) + 0.5) / maps.shape[-1]
    x, y, across, down = np.array(bells).T[..., None, None]
    weights = np.exp(-0.5 * (((line - x) / across) ** 2 + ((line[:, None] - y) / down) ** 2))
    weights /= weights.sum((1, 2), keepdims=True)
    maps = maps[:, None].float()
    return (maps * maps.new_tensor(weights[:, None].tolist())).sum((3, 4))


def colour_histogram(planes: Tensor) -> Tensor:
    """Of well exposed RGB. To a backbone, a blue mug is much the same as a red one."""
    small = F.avg_pool2d(planes, max(1, planes.shape[-1] // _COLOUR_CELLS))
    light = small.mean((2, 3), keepdim=True) + 0.05
    red, green, blue = (small / (light / light.mean(1, keepdim=True)) ** _WHITE_BALANCE).split(1, 1)
    level = red + green + blue + 0.3
    xs, ys = (planes.new_tensor(axis).view(-1, 1, 1) for axis in zip(*COLOURS, strict=True))
    gaps = ((red - green) / level - xs) ** 2 + (0.58 * (red + green - 2 * blue) / level - ys) ** 2
    shares = (gaps * (-0.5 / _COLOUR_SPREAD**2)).softmax(1)
    return (pooled(shares, CENTRE)[:, 0] + 1e-3).sqrt()
