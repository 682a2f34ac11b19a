"""Generated surfaces for parts to lie on."""

from functools import cache

import cv2
import numpy as np

from sillnet_edge.support.arrays import Floats

_TEXTURES, _TEXTURE_SIDE = 32, 256
_PATTERNED_SHARE = 0.35


@cache
def _textures() -> list[Floats]:
    """Grain, blotches and speckle, with a mean of 0 and a deviation of 1."""
    random, textures = np.random.default_rng(0), []
    for _ in range(_TEXTURES):
        roughness, grain = random.uniform(-0.5, 0.5), random.choice([1, 1, 12])
        texture = np.zeros((_TEXTURE_SIDE, _TEXTURE_SIDE), np.float32)
        for cells in (4, 12, 32, 80, 200):
            noise = random.standard_normal((cells, max(2, cells // grain)), np.float32)
            noise = noise ** random.choice([1, 3])
            layer = cv2.resize(noise, texture.shape, interpolation=cv2.INTER_CUBIC)
            texture += layer * np.float32(cells**roughness / layer.std())
        textures.append((texture - texture.mean()) / texture.std())
    return textures


def empty_surface(side: int, random: np.random.Generator) -> Floats:
    texture = np.rot90(_textures()[random.integers(_TEXTURES)], int(random.integers(4)))
    left, top = random.integers(_TEXTURE_SIDE // 3, size=2)
    relief = cv2.resize(np.ascontiguousarray(texture[top:, left:]), (side, side))
    colour = random.uniform(25, 235) * np.exp(random.normal(0, random.choice([0.04, 0.35]), 3))
    strength = 0.2 * random.random() ** 2
    surface = (1 + np.float32(strength) * relief)[..., None] * colour.clip(0, 250).astype(
        np.float32
    )
    return np.asarray(surface, np.float32)


def any_surface(side: int, random: np.random.Generator) -> Floats:
    """Now and then of two colours, as at a table's edge or on a checked cloth."""
    first = empty_surface(side, random)
    if random.random() > _PATTERNED_SHARE:
        return first
    y, x = np.ogrid[:side, :side]
    turn, pitch = random.uniform(0, np.pi), side * random.uniform(0.1, 1)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    squares = along // pitch + across // pitch * random.integers(2)
    return np.where(squares[..., None] % 2, first, empty_surface(side, random))
