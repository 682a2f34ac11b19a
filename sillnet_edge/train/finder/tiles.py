"""Tiles of real scenes with symbols pasted in, and the maps that the finder should give for them."""

from math import cos, pi, sin
from random import Random
from typing import NamedTuple, cast

import cv2
import numpy as np

from sillnet_edge.data.drawings import Drawing
from sillnet_edge.runtime.finding.heatmap import CELL, TYPICAL_SIZE
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.train.finder.backdrops import TILE, Corners, Scene, any_colour, backdrop, carrier
from sillnet_edge.vision.pairs import SQUARE

_CELLS = TILE // CELL
# Sizes are the square root of a box's area. Each pyramid level finds one range of them.
_SMALLEST, _LARGEST, _TOO_LARGE = 15, 66, 90
_LEAST_SEEN = 0.45  # of a symbol, for it to be worth finding


class _Pasted(NamedTuple):
    area: float  # of all its ink, seen or not
    size: float


def cut_out_photo(photo: Pixels, template: Drawing) -> Drawing:
    """A photo of a sign, masked by its drawing's outline. The sign fills about 5/6 of it."""
    edge, side = len(photo) // 12, len(template.rgba)
    inner = cv2.resize(photo[edge:-edge, edge:-edge], (side, side))
    rgba = cv2.cvtColor(np.dstack([inner, template.rgba[..., 3]]), cv2.COLOR_RGBA2mRGBA)
    return Drawing(cast(Pixels, rgba), template.traits)


class TileMaker:
    def __init__(
        self, scenes: list[list[Scene]], families: list[list[list[Drawing]]], seed: int
    ) -> None:
        """Each list of families is drawn from as often as any other, whatever its length."""
        self._scenes, self._families, self._random = scenes, families, Random(seed)

    def make(self) -> tuple[Pixels, Floats]:
        random = self._random
        tile, real = backdrop(self._scenes, random)
        owners, pasted = np.zeros((TILE, TILE), np.uint8), list[_Pasted]()
        for x1, y1, x2, y2 in np.reshape(real, (-1, 4)).round().astype(int).tolist():
            pasted.append(_Pasted((x2 - x1) * (y2 - y1), ((x2 - x1) * (y2 - y1)) ** 0.5))
            owners[max(0, y1) : max(0, y2), max(0, x1) : max(0, x2)] = len(pasted)
        for _ in range(random.choice((0, 1, 1, 2, 2, 3, 4))):
            self._group(tile, owners, pasted)
        if random.random() < 0.12:
            self._obstruct(tile, owners)
        if random.random() < 0.12:  # the frame's edge, as the pyramid repeats it
            axis, edge = random.randrange(2), random.randint(TILE // 2, TILE - 4)
            tile.swapaxes(0, axis)[edge:] = tile.swapaxes(0, axis)[edge - 1]
            owners.swapaxes(0, axis)[edge:] = 0
        if random.random() < 0.25:
            tile = self._smear(tile)
        return tile, _target_maps(_seen(owners, pasted))

    def _group(self, tile: Pixels, owners: Pixels, pasted: list[_Pasted]) -> None:
        """One symbol, or several of one design: edge to edge, or overlapping like cards."""
        random = self._random
        family = random.choice(random.choice(self._families))
        symbol = random.choice(family)
        size = _SMALLEST * (_LARGEST / _SMALLEST) ** random.random()
        if random.random() < 0.1:  # the lettering on a near sign is not a sign
            size = random.uniform(_TOO_LARGE, 2.2 * _TOO_LARGE)
        quad = self._pose(symbol, size)
        x, y, width, height = cv2.boundingRect(quad)
        if owners[max(0, y) : max(0, y + height), max(0, x) : max(0, x + width)].any():
            return
        exposure = random.uniform(0.15, 1.1) ** 0.6 * min(1, 0.45 + cv2.mean(tile)[1] / 110)
        if (is_bare := symbol.traits[1]) or random.random() < 0.3:
            is_light = symbol.rgba[..., :3].mean() > 0.55 * symbol.rgba[..., 3].mean()
            paper = [random.uniform(0, 90) if is_light else random.uniform(170, 255)] * 3
            paper = [v + random.uniform(-45, 45) * (random.random() < 0.4) for v in paper]
            paper = paper if is_bare else random.choice((any_colour(random), [245.0] * 3))
            under = tile.copy()
            carrier(tile, quad, [exposure * level for level in paper], random)
            np.copyto(tile, under, where=owners[..., None] > 0)
        count = 1 if is_bare or random.random() < 0.65 else random.randint(2, 4)
        overlaps = random.random() < 0.3
        for _ in range(count):
            pasted.append(self._paste(tile, owners, len(pasted) + 1, symbol, quad, exposure))
            quad = self._beside(quad, symbol, overlaps)
            symbol = random.choice([s for s in family if not s.traits[1]] or family)

    def _pose(self, symbol: Drawing, size: float) -> Floats:
        random = self._random
        turn = random.gauss(0, 0.07) if random.random() < 0.5 else random.uniform(-pi, pi)
        slant = random.triangular(0.5, 1.2, 1)
        half = np.array([float(symbol.traits[0]) * slant, 1])
        quad = SQUARE * half * [[1 + random.gauss(0, 0.035)] for _ in range(4)]
        quad[:, 1] += quad[:, 0] * random.gauss(0, 0.3 * abs(1 - slant))
        quad = quad @ [[cos(turn), sin(turn)], [-sin(turn), cos(turn)]]
        # A disc or a diamond does not reach its square's corners.
        outline = quad if _is_boxy(symbol) else 0.59 * (quad + np.roll(quad, 1, 0))
        quad *= size / np.prod(np.ptp(outline, axis=0)) ** 0.5
        return np.asarray(quad + [random.uniform(0, TILE) for _ in range(2)], np.float32)

    def _beside(self, quad: Floats, symbol: Drawing, overlaps: bool) -> Floats:
        random = self._random
        across, down = quad[1] - quad[0], quad[3] - quad[0]
        step = random.choice((across, down, down, -down))
        if overlaps:
            turn = cv2.getRotationMatrix2D(quad.mean(0).tolist(), random.gauss(0, 14), 1)
            quad = np.asarray(cv2.transform(quad[None], turn)[0], np.float32)
            return np.asarray(quad + step * random.uniform(0.45, 0.9), np.float32)
        if symbol.rgba[..., 3].mean() < 0.58 * 255 and random.random() < 0.7:  # diamonds interlock
            step = (down + random.choice((-1, 1)) * across) / np.float32(2)
        return np.asarray(quad + step * random.choice((1, 1, 1.03, 1.08)), np.float32)

    def _paste(
        self, tile: Pixels, owners: Pixels, number: int, symbol: Drawing, quad: Floats, gain: float
    ) -> _Pasted:
        random = self._random
        left, top, width, height = cv2.boundingRect(quad)
        sides = np.linalg.norm(quad[[1, 3]] - quad[0], axis=1).clip(3, len(symbol.rgba))
        flat = cv2.resize(symbol.rgba, sides.astype(int).tolist(), interpolation=cv2.INTER_AREA)
        source = ((SQUARE + 1) / 2 * flat.shape[1::-1] - 0.5).astype(np.float32)
        pose = cv2.getPerspectiveTransform(source, quad - np.array([left, top], np.float32))
        layer = cv2.warpPerspective(flat, pose, (width, height))
        solid = layer[..., 3] > 60
        _, _, across, down = cv2.boundingRect(solid.view(np.uint8))
        window = slice(max(0, top), max(0, top + height)), slice(max(0, left), max(0, left + width))
        if (target := tile[window]).size:
            shown = np.s_[max(0, -top) :, max(0, -left) :]
            part = layer[shown][: target.shape[0], : target.shape[1]].astype(np.float32)
            ink, alpha = part[..., :3], part[..., 3:] / 255
            gray = ink @ np.full((3, 1), 1 / 3, np.float32)
            ink = gray + (ink - gray) * random.uniform(0.35, 1.1)
            ink += alpha * (random.random() ** 3 * 70)
            target[:] = (ink * gain * random.uniform(0.9, 1) + target * (1 - alpha)).clip(0, 255)
            owners[window][part[..., 3] > 60] = number
        return _Pasted(int(solid.sum()), (across * down) ** 0.5)

    def _obstruct(self, tile: Pixels, owners: Pixels) -> None:
        """Tape, a cable or a finger. It leaves a symbol's box as it is."""
        random = self._random
        rows, columns = np.nonzero(owners[::4, ::4])
        if len(rows):
            at, turn = random.randrange(len(rows)), random.uniform(0, pi)
            x, y, dx, dy = 4 * int(columns[at]), 4 * int(rows[at]), cos(turn), sin(turn)
            start = round(x - dx * (reach := random.choice((0, 99)))), round(y - dy * reach)
            end = round(x + 99 * dx), round(y + 99 * dy)
            cv2.line(tile, start, end, any_colour(random), random.randint(2, 9), cv2.LINE_AA)

    def _smear(self, tile: Pixels) -> Pixels:
        angle, length = self._random.uniform(0, np.pi), self._random.uniform(1, 4.4)
        dx, dy = round(length * np.cos(angle)), round(length * np.sin(angle))
        kernel = cv2.line(np.zeros((9, 9), np.float32), (4 - dx, 4 - dy), (4 + dx, 4 + dy), (1,))
        return cast(Pixels, cv2.filter2D(tile, -1, kernel / kernel.sum()))


def _is_boxy(symbol: Drawing) -> bool:
    return bool(symbol.traits[1] or symbol.rgba[..., 3].mean() > 0.9 * 255)


def _seen(owners: Pixels, pasted: list[_Pasted]) -> list[tuple[Corners, bool]]:
    """The box of what shows of each symbol, and whether the finder must find it."""
    boxes: list[tuple[Corners, bool]] = []
    for number, (area, size) in enumerate(pasted, 1):
        mask = owners == number
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        if size <= _TOO_LARGE and min(width, height) > 1:
            is_seen = np.count_nonzero(mask) > _LEAST_SEEN * area
            in_range = (width * height) ** 0.5 >= _SMALLEST * 0.9 and size <= _LARGEST * 1.1
            boxes.append(((x, y, x + width, y + height), bool(is_seen and in_range)))
    return boxes


def _target_maps(boxes: list[tuple[Corners, bool]]) -> Floats:
    """Seven planes: the heat, the four box numbers, their weight, and where the heat is judged."""
    maps = np.zeros((7, _CELLS, _CELLS), np.float32)
    maps[6] = 1
    line = (np.arange(_CELLS) + 0.5) * CELL
    for (x1, y1, x2, y2), is_wanted in boxes:
        width, height = x2 - x1, y2 - y1
        dx, dy = (x1 + x2) / 2 - line[None], (y1 + y2) / 2 - line[:, None]
        heat = np.exp(-0.5 * ((dx / max(4, width / 6)) ** 2 + (dy / max(4, height / 6)) ** 2))
        heat /= heat.max()
        if is_wanted:
            maps[0] = np.maximum(maps[0], heat)
        else:
            maps[6, heat > 0.1] = 0
        near = (heat > 0.3) & (heat > maps[5]) & (is_wanted or min(width, height) > _LARGEST / 2)
        numbers = (
            dx / CELL,
            dy / CELL,
            np.log(width / TYPICAL_SIZE),
            np.log(height / TYPICAL_SIZE),
            heat,
        )
        for plane, value in zip(maps[1:6], numbers, strict=True):
            np.copyto(plane, value, casting="same_kind", where=near)
    return maps
