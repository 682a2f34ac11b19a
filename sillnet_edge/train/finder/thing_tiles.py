"""Tiles of tables and rooms with solid things pasted in: alone, in rows and in heaps."""

from math import cos, radians, sin
from random import Random

import cv2
import numpy as np

from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.train.finder.backdrops import Scene
from sillnet_edge.train.finder.tables import cable, hand, shadow, table
from sillnet_edge.train.finder.tile import Sizes, Tile

_SIDE, _SIZES = 192, Sizes(16, 88, 125)


def thing_tile(
    scenes: list[list[Scene]], things: list[list[Pixels]], random: Random
) -> tuple[Pixels, Floats]:
    """Each list of things is drawn from as often as any other, whatever its length."""
    tile = Tile(table(scenes, _SIDE, random))
    if random.random() < 0.15:
        cable(tile.rgb, random)
    exposure = random.uniform(0.75, 1.35) * min(1, 0.55 + cv2.mean(tile.rgb)[1] / 150)
    sun, upright = (random.gauss(0, 0.08), random.gauss(0.04, 0.07)), random.random() < 0.5
    for _ in range(random.choice((0, 1, 1, 2, 2, 3, 4))):
        size, place = _SIZES.pick(random), np.array([random.uniform(0, _SIDE) for _ in range(2)])
        count = random.choice((1, 1, 1, 2, 3, 4, 6)) if size < _SIZES.largest else 1
        alike, heading = random.random() < 0.4, random.uniform(0, 180)
        thing, tint = random.choice(random.choice(things)), _tint(random)
        for _ in range(count):
            turn = random.gauss(0, 5) if upright else random.uniform(0, 360)
            layer = _posed(thing, size, turn, tint * exposure, random)
            left, top = (place - np.array(layer.shape[1::-1]) / 2).round().astype(int).tolist()
            _cast_shadow(tile, layer, left, top, sun, random)
            tile.paste(layer, left, top)
            heading += random.gauss(0, 15 if alike else 70)
            step = np.array([cos(radians(heading)), sin(radians(heading))])
            place += step * layer.shape[1::-1] * random.uniform(0.5, 1.15)
            if not alike:
                thing, size = random.choice(random.choice(things)), size * random.uniform(0.7, 1.3)
            tint = tint if alike and random.random() < 0.8 else _tint(random)
        if random.random() < 0.1:
            layer = hand(round(min(size, 80) * random.uniform(0.6, 1.1)) + 4, random)
            x, y = (round(edge + size * random.random() - len(layer) / 2) for edge in (left, top))
            tile.paste(layer, x, y, is_thing=False)
    if random.random() < 0.2:
        shadow(tile.rgb, random)
    return tile.finish(_SIZES, random)


def _tint(random: Random) -> Floats:
    """A matrix that repaints a thing. Photos on black show few that are black or white."""
    chance, gray = random.random(), np.full((3, 3), 1 / 3)
    if chance < 0.25:
        return np.asarray(gray * random.choice((0.15, 0.3, 1, 1.8)), np.float32)
    channels = np.eye(3)[random.sample(range(3), 3) if chance < 0.5 else [0, 1, 2]]
    return np.asarray(gray + (channels - gray) * random.uniform(0.6, 1.1), np.float32)


def _posed(thing: Pixels, size: float, turn: float, tint: Floats, random: Random) -> Floats:
    height, width = thing.shape[:2]
    stretched = width * random.uniform(0.75, 1.3)
    x, y = abs(cos(radians(turn))), abs(sin(radians(turn)))
    box = np.array([stretched * x + height * y, stretched * y + height * x])
    scale = size / box.prod() ** 0.5
    width, height = max(2, round(stretched * scale)), max(2, round(height * scale))
    small = cv2.resize(
        thing[:, :: random.choice((1, -1))], (width, height), interpolation=cv2.INTER_AREA
    )
    room = (box * scale).round().astype(int) + 4
    pose = cv2.getRotationMatrix2D((width / 2, height / 2), turn, 1)
    pose[:, 2] += (room - (width, height)) / 2
    layer = cv2.warpAffine(small, pose, room.tolist()).astype(np.float32)
    # Or sharpness alone would tell it from its backdrop.
    layer = np.asarray(cv2.GaussianBlur(layer, (0, 0), random.uniform(0.2, 0.8)), np.float32)
    layer[..., :3] = layer[..., :3] @ tint + layer[..., 3:] * (0.12 * random.random() ** 2)
    return layer


def _cast_shadow(
    tile: Tile, layer: Floats, left: int, top: int, sun: tuple[float, float], random: Random
) -> None:
    size = min(layer.shape[:2])
    reach = 1 + round(size * random.uniform(0.02, 0.2))
    soft = cv2.blur(np.pad(layer[..., 3], reach), (reach, reach)).astype(np.float32)
    x, y = left - reach + round(2 * sun[0] * size), top - reach + round(2 * sun[1] * size)
    window, part = tile.overlap(soft, x, y)
    if part.size:
        tile.rgb[window] = tile.rgb[window] * (1 - part * (random.uniform(0, 0.7) / 255))[..., None]
