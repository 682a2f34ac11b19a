"""Tiles of tables and rooms with solid things pasted in: alone, in rows and in heaps."""

from math import cos, radians, sin
from random import Random

import cv2
import numpy as np

from sillnet_edge.runtime.finding.heatmap import CELL
from sillnet_edge.runtime.finding.masks import MASK_DETAIL
from sillnet_edge.support.arrays import Floats, Mask, Pixels
from sillnet_edge.train.finder.backdrops import Scene, cut
from sillnet_edge.train.finder.solids import printed_on
from sillnet_edge.train.finder.tables import cable, hand, shadow, table
from sillnet_edge.train.finder.tile import Sizes, Tile

_SIDE, _SIZES = 192, Sizes(16, 88, 125)
_ROOM_SHARE, _ROOM_WEIGHT = 0.3, 0.4
_CENTRES = np.s_[CELL // 2 :: CELL, CELL // 2 :: CELL]


def thing_tile(
    scenes: list[list[Scene]], things: list[list[Pixels]], random: Random
) -> tuple[Pixels, Floats]:
    """Each list of things is drawn from as often as any other, whatever its length."""
    is_room = random.random() < _ROOM_SHARE
    room = random.choice(random.choice(scenes))
    scene = cut(room, _SIDE, random) if is_room else table(scenes, _SIDE, random)
    tile = Tile(Scene(scene.rgb, []))
    if random.random() < 0.15:
        cable(tile.rgb, random)
    exposure = random.uniform(0.75, 1.35) * min(1, 0.55 + cv2.mean(tile.rgb)[1] / 150)
    sun, upright = (random.gauss(0, 0.08), random.gauss(0.04, 0.07)), random.random() < 0.5
    for size in _group_sizes(random):
        place = np.array([random.uniform(12, _SIDE - 12) for _ in range(2)])
        count = random.choice((1, 1, 1, 1, 2, 2, 3, 4)) if size < _SIZES.largest else 1
        alike, heading = random.random() < 0.4, random.uniform(0, 180)
        thing, tint = random.choice(random.choice(things)), _tint(random)
        if random.random() < 0.2:  # of its table's colour
            colour = tile.rgb[random.randrange(_SIDE), random.randrange(_SIDE)]
            tint = np.outer(np.full(3, 1 / 3), colour / 190).astype(np.float32)
        if random.random() < 0.25:
            thing = _joined(thing, random.choice(random.choice(things)), random)
        if random.random() < (0.5 if size > _SIZES.largest else 0.15):
            thing = printed_on(thing, max(size, 50), scenes[0], random)
        for _ in range(count):
            turn = random.gauss(0, 5) if upright else random.uniform(0, 360)
            layer = _posed(thing, size, turn, tint * exposure, random)
            left, top = (place - np.array(layer.shape[1::-1]) / 2).round().astype(int).tolist()
            _cast_shadow(tile, layer, left, top, sun, random)
            tile.paste(layer, left, top)
            heading += random.gauss(0, 15 if alike else 70)
            step = np.array([cos(radians(heading)), sin(radians(heading))])
            place += step * layer.shape[1::-1] * random.uniform(0.6, 1.3)
            if not alike:
                thing, size = random.choice(random.choice(things)), size * random.uniform(0.7, 1.3)
            tint = tint if alike and random.random() < 0.8 else _tint(random)
        if random.random() < 0.1:
            layer = hand(round(min(size, 80) * random.uniform(0.6, 1.1)) + 4, random)
            x, y = (round(edge + size * random.random() - len(layer) / 2) for edge in (left, top))
            tile.paste(layer, x, y, is_thing=False)
    if random.random() < 0.2:
        shadow(tile.rgb, random)
    rgb, maps = tile.finish(_SIZES, random)
    is_native = np.zeros_like(tile.owners, bool)
    for x1, y1, x2, y2 in np.reshape(scene.boxes, (-1, 4)).clip(0).astype(int).tolist():
        is_native[y1:y2, x1:x2] = True
    is_native &= tile.owners == 0
    if is_room:  # it is full of real things, whose boxes are loose or missing
        is_pasted = tile.owners[_CENTRES] > 0
        maps[6] *= np.where(is_pasted, 1, np.where(is_native[_CENTRES], 0, _ROOM_WEIGHT))
    return rgb, np.concatenate([maps, _mask_maps(tile.owners, is_native)])


def _group_sizes(random: Random) -> list[float]:
    """A detail of a near thing is no thing, and nor is a huddle of far ones."""
    smallest, largest, _ = _SIZES
    count = random.choice((0, 2, 2, 3, 3, 4, 4, 5))
    sizes = [smallest * (largest / smallest) ** random.random() ** 0.6 for _ in range(count)]
    if random.random() < 0.25:
        sizes = [random.uniform(1, 2.4) * _SIZES.too_large, *sizes[:2]]
    if random.random() < 0.25:
        sizes += [random.uniform(6, _SIZES.smallest) for _ in range(random.randint(1, 5))]
    return sizes


def _joined(body: Pixels, other: Pixels, random: Random) -> Pixels:
    """One thing with a handle, a cap or repeated links, so that parts are not taken for things."""
    height, width = body.shape[:2]
    if random.random() < 0.3:
        link = body[height // 4 : height - height // 4]
        return np.vstack(
            [body[: height // 4], *[link] * random.randint(2, 4), body[-height // 4 :]]
        )
    across, down = (max(2, round(side * random.uniform(0.4, 1))) for side in (width, height))
    left, top = random.randint(0, width - across), height - round(down * random.uniform(0.3, 0.6))
    part = cv2.resize(other, (across, down))
    joined = np.zeros((max(height, top + down), width, 4), np.uint8)
    joined[top : top + down, left : left + across] = part
    np.copyto(joined[:height], body, where=body[..., 3:] > joined[:height, :, 3:] // 2)
    return joined[:: random.choice((1, -1))]


def _mask_maps(owners: Pixels, is_unknown: Mask) -> Floats:
    """Each cell's part of a mask in which touching things stay apart; below 0 where not known."""
    mask = (owners > 0) & (cv2.dilate(owners, np.ones((3, 3), np.uint8)) == owners)
    levels, cells = np.where(is_unknown, -1, mask).astype(np.float32), len(owners) // CELL
    small = cv2.resize(levels, (cells * MASK_DETAIL,) * 2, interpolation=cv2.INTER_AREA)
    blocks = small.reshape(cells, MASK_DETAIL, cells, MASK_DETAIL).transpose(1, 3, 0, 2)
    return np.asarray(blocks.reshape(-1, cells, cells), np.float32)


def _tint(random: Random) -> Floats:
    """A matrix that repaints a thing. Photos on black show few that are black or white."""
    chance, gray = random.random(), np.full((3, 3), 1 / 3)
    if chance < 0.25:
        return np.asarray(gray * random.choice((0.15, 0.3, 1, 1.8)), np.float32)
    channels = np.eye(3)[random.sample(range(3), 3) if chance < 0.5 else [0, 1, 2]]
    return np.asarray(gray + (channels - gray) * random.uniform(0.6, 1.1), np.float32)


def _posed(thing: Pixels, size: float, turn: float, tint: Floats, random: Random) -> Floats:
    height, width = thing.shape[:2]
    stretched = width * random.uniform(0.75, 1.3) * random.choice((1,) * 9 + (0.45,))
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
