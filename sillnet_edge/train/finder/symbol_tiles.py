"""Tiles of real scenes with symbols pasted in."""

from math import cos, pi, sin
from random import Random
from typing import cast

import cv2
import numpy as np

from sillnet_edge.data.drawings import Drawing
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.train.finder.backdrops import Scene, any_colour, backdrop, carrier
from sillnet_edge.train.finder.tables import hand, shadow, table
from sillnet_edge.train.finder.tile import Sizes, Tile
from sillnet_edge.vision.pairs import SQUARE

_SIDE, _SIZES = 128, Sizes(15, 66, 90)
_TABLE_SHARE = 0.15


def cut_out_photo(photo: Pixels, template: Drawing) -> Drawing:
    """A photo of a sign, masked by its drawing's outline. The sign fills about 5/6 of it."""
    edge, side = len(photo) // 12, len(template.rgba)
    inner = cv2.resize(photo[edge:-edge, edge:-edge], (side, side))
    rgba = cv2.cvtColor(np.dstack([inner, template.rgba[..., 3]]), cv2.COLOR_RGBA2mRGBA)
    return Drawing(cast(Pixels, rgba), template.traits)


def symbol_tile(
    scenes: list[list[Scene]], families: list[list[list[Drawing]]], random: Random
) -> tuple[Pixels, Floats]:
    """Each list of families is drawn from as often as any other, whatever its length."""
    tile = Tile((table if random.random() < _TABLE_SHARE else backdrop)(scenes, _SIDE, random))
    for _ in range(random.choice((0, 1, 1, 2, 2, 3, 4))):
        _group(tile, random.choice(random.choice(families)), random)
    if random.random() < 0.12:
        _obstruct(tile, random)
    if random.random() < 0.15:
        _cover(tile, scenes, random)
    if random.random() < 0.12:
        shadow(tile.rgb, random)
    return tile.finish(_SIZES, random)


def _group(tile: Tile, family: list[Drawing], random: Random) -> None:
    """One symbol, or several of one design: edge to edge, or overlapping like cards."""
    symbol = random.choice(family)
    quad = _pose(symbol, _SIZES.pick(random), random)
    x, y, width, height = cv2.boundingRect(quad)
    if tile.owners[max(0, y) : max(0, y + height), max(0, x) : max(0, x + width)].any():
        return
    exposure = random.uniform(0.15, 1.1) ** 0.6 * min(1, 0.45 + cv2.mean(tile.rgb)[1] / 110)
    is_bare, beneath = symbol.traits[1], tile.rgb[max(0, y) : y + height, max(0, x) : x + width]
    if is_bare and beneath.size and beneath[..., 1].std() < 35 and random.random() < 0.6:
        symbol, exposure = _in_one_ink(symbol, beneath, random), 1  # as on a shirt or a van
    elif is_bare or random.random() < 0.3:
        is_light = symbol.rgba[..., :3].mean() > 0.55 * symbol.rgba[..., 3].mean()
        paper = [random.uniform(0, 90) if is_light else random.uniform(170, 255)] * 3
        paper = [v + random.uniform(-45, 45) * (random.random() < 0.4) for v in paper]
        paper = paper if is_bare else random.choice((any_colour(random), [245.0] * 3))
        under = tile.rgb.copy()
        carrier(tile.rgb, quad, [exposure * level for level in paper], random)
        np.copyto(tile.rgb, under, where=tile.owners[..., None] > 0)
    count = 1 if is_bare or random.random() < 0.65 else random.randint(2, 4)
    overlaps = random.random() < 0.45
    for _ in range(count):
        _paste(tile, symbol, quad, exposure, random)
        quad = _beside(quad, symbol, overlaps, random)
        symbol = random.choice([s for s in family if not s.traits[1]] or family)


def _in_one_ink(mark: Drawing, beneath: Pixels, random: Random) -> Drawing:
    is_dark = beneath.mean() > random.uniform(90, 150)
    ink = [random.uniform(0, 0.35) if is_dark else random.uniform(0.75, 1) for _ in range(3)]
    return mark._replace(rgba=(mark.rgba[..., 3:] * np.array([*ink, 1])).astype(np.uint8))


def _pose(symbol: Drawing, size: float, random: Random) -> Floats:
    turn = random.gauss(0, 0.07) if random.random() < 0.5 else random.uniform(-pi, pi)
    slant = random.triangular(0.5, 1.2, 1)
    half = np.array([float(symbol.traits[0]) * slant, 1])
    quad = SQUARE * half * [[1 + random.gauss(0, 0.035)] for _ in range(4)]
    quad[:, 1] += quad[:, 0] * random.gauss(0, 0.3 * abs(1 - slant))
    quad = quad @ [[cos(turn), sin(turn)], [-sin(turn), cos(turn)]]
    # A disc or a diamond does not reach its square's corners.
    outline = quad if _is_boxy(symbol) else 0.59 * (quad + np.roll(quad, 1, 0))
    quad *= size / np.prod(np.ptp(outline, axis=0)) ** 0.5
    return np.asarray(quad + [random.uniform(0, _SIDE) for _ in range(2)], np.float32)


def _beside(quad: Floats, symbol: Drawing, overlaps: bool, random: Random) -> Floats:
    across, down = quad[1] - quad[0], quad[3] - quad[0]
    step = random.choice((across, down, down, -down))
    if overlaps:
        turn = cv2.getRotationMatrix2D(quad.mean(0).tolist(), random.gauss(0, 14), 1)
        quad = np.asarray(cv2.transform(quad[None], turn)[0], np.float32)
        return np.asarray(quad + step * random.uniform(0.45, 0.9), np.float32)
    if symbol.rgba[..., 3].mean() < 0.58 * 255 and random.random() < 0.7:  # diamonds interlock
        step = (down + random.choice((-1, 1)) * across) / np.float32(2)
    return np.asarray(quad + step * random.choice((1, 1, 1.03, 1.08)), np.float32)


def _paste(tile: Tile, symbol: Drawing, quad: Floats, gain: float, random: Random) -> None:
    left, top, width, height = cv2.boundingRect(quad)
    sides = np.linalg.norm(quad[[1, 3]] - quad[0], axis=1).clip(3, len(symbol.rgba))
    flat = cv2.resize(symbol.rgba, sides.astype(int).tolist(), interpolation=cv2.INTER_AREA)
    source = ((SQUARE + 1) / 2 * flat.shape[1::-1] - 0.5).astype(np.float32)
    pose = cv2.getPerspectiveTransform(source, quad - np.array([left, top], np.float32))
    layer = cv2.warpPerspective(flat, pose, (width, height)).astype(np.float32)
    ink, alpha = layer[..., :3], layer[..., 3:] / 255
    gray = ink @ np.full((3, 1), 1 / 3, np.float32)
    faded = gray + (ink - gray) * random.uniform(0.35, 1.1) + alpha * (random.random() ** 3 * 70)
    ink[:] = faded * (gain * random.uniform(0.9, 1))
    tile.paste(layer, left, top)


def _obstruct(tile: Tile, random: Random) -> None:
    """Tape, a cable or a finger. It leaves a symbol's box as it is."""
    rows, columns = np.nonzero(tile.owners[::4, ::4])
    if len(rows):
        at, turn = random.randrange(len(rows)), random.uniform(0, pi)
        x, y, dx, dy = 4 * int(columns[at]), 4 * int(rows[at]), cos(turn), sin(turn)
        start = round(x - dx * (reach := random.choice((0, 99)))), round(y - dy * reach)
        end = round(x + 99 * dx), round(y + 99 * dy)
        cv2.line(tile.rgb, start, end, any_colour(random), random.randint(2, 9), cv2.LINE_AA)


def _cover(tile: Tile, scenes: list[list[Scene]], random: Random) -> None:
    """A hand or some other thing lies over part of a symbol."""
    rows, columns = np.nonzero(tile.owners)
    if not len(rows):
        return
    if random.random() < 0.4:
        layer = hand(random.randint(14, 40), random)
    else:
        side = random.randint(24, 90)
        shape = (side / 2, side / 2), (0.7 * side, random.uniform(0.25, 0.7) * side)
        mask = np.zeros((side, side), np.uint8)
        cv2.fillConvexPoly(mask, cv2.boxPoints((*shape, random.uniform(0, 180))).astype(int), (1,))
        thing = np.dstack([table(scenes, side, random).rgb, np.full_like(mask, 255)])
        layer = (thing * mask[..., None]).astype(np.float32)
    at = random.randrange(len(rows))
    x, y = (int(v[at]) - len(layer) // 2 + random.randint(-14, 14) for v in (columns, rows))
    tile.paste(layer, x, y, is_thing=False)


def _is_boxy(symbol: Drawing) -> bool:
    return bool(symbol.traits[1] or symbol.rgba[..., 3].mean() > 0.9 * 255)
