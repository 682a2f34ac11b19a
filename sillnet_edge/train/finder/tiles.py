"""Tiles of real scenes with symbols pasted in, and the maps that the finder should give for them."""

import csv
from pathlib import Path
from random import Random
from typing import NamedTuple, cast

import cv2
import numpy as np

from sillnet_edge.data import folders
from sillnet_edge.data.drawings import Drawing
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.finding.heatmap import CELL, TYPICAL_SIZE
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.io import read_rgb

TILE = 128
_CELLS = TILE // CELL
# Sizes are the square root of a box's area. Each pyramid level finds one range of them.
_SMALLEST, _LARGEST, _TOO_LARGE = 15, 66, 90
_Corners = tuple[float, float, float, float]


class Scene(NamedTuple):
    rgb: Pixels
    boxes: list[_Corners]


def read_scenes(folder: Path) -> list[Scene]:
    """Pictures, with the symbols that are in them listed in boxes.csv: file, x1, y1, x2, y2."""
    boxes: dict[str, list[_Corners]] = {}
    if (folder / "boxes.csv").exists():
        with (folder / "boxes.csv").open(newline="", encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                x1, y1, x2, y2 = (float(row[key]) for key in ("x1", "y1", "x2", "y2"))
                boxes.setdefault(Path(row["file"]).name, []).append((x1, y1, x2, y2))
    scenes = [Scene(read_rgb(p), boxes.get(p.name, [])) for p in folders.pictures_under(folder)]
    if not scenes:
        raise InputError(f"{folder} has no pictures")
    return scenes


def cut_out_photo(photo: Pixels, template: Drawing) -> Drawing:
    """A photo of a sign, masked by its drawing's outline. The sign fills about 5/6 of it."""
    edge, side = len(photo) // 12, len(template.rgba)
    inner = cv2.resize(photo[edge:-edge, edge:-edge], (side, side))
    rgba = cv2.cvtColor(np.dstack([inner, template.rgba[..., 3]]), cv2.COLOR_RGBA2mRGBA)
    return Drawing(cast(Pixels, rgba), template.traits)


class TileMaker:
    def __init__(self, scenes: list[list[Scene]], symbols: list[list[Drawing]], seed: int) -> None:
        """Each inner list is drawn from as often as any other, whatever its length."""
        self._scenes, self._symbols = scenes, symbols
        # Families come in runs, so neighbours in this list share a design.
        self._labels = [s for s in symbols[0] if s.rgba[..., 3].mean() > 0.95 * 255] or symbols[0]
        self._random = Random(seed)

    def make(self) -> tuple[Pixels, Floats]:
        tile, boxes = self._background()
        random = self._random
        previous = None
        if random.random() < 0.2:
            boxes += self._stack(tile, boxes)
        for _ in range(random.choice((0, 1, 2, 3, 4, 5))):
            size = _SMALLEST * (_LARGEST / _SMALLEST) ** random.random()
            if random.random() < 0.08:  # the lettering on a near sign is not a sign
                size = random.uniform(_TOO_LARGE, 2.5 * _TOO_LARGE)
            symbol = random.choice(random.choice(self._symbols))
            beside = previous if random.random() < 0.5 else None
            previous = self._paste(tile, self._posed(symbol, size), symbol, boxes, beside)
            boxes += [previous] if previous else []
        if random.random() < 0.25:
            tile = self._smear(tile)
        return tile, _target_maps(boxes)

    def _background(self) -> tuple[Pixels, list[_Corners]]:
        random = self._random
        rgb, boxes = random.choice(random.choice(self._scenes))
        height, width = rgb.shape[:2]
        side = min(height, width, round(TILE * 3 ** random.triangular(-0.6, 1.3, 0)))
        left, top = random.randint(0, width - side), random.randint(0, height - side)
        if boxes and random.random() < 0.25:
            x1, y1, _, _ = random.choice(boxes)
            left = min(width - side, max(0, round(x1 - random.uniform(0, 0.8) * side)))
            top = min(height - side, max(0, round(y1 - random.uniform(0, 0.8) * side)))
        tile = cast(Pixels, cv2.resize(rgb[top : top + side, left : left + side], (TILE, TILE)))
        moved = (np.reshape(boxes, (-1, 4)) - (left, top, left, top)) * TILE / side
        if random.random() < 0.5:  # harmless here: the finder does not tell left from right
            tile, moved = (
                tile[:, ::-1].copy(),
                moved[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (TILE, 0, TILE, 0),
            )
        inside = (moved[:, :2] < TILE).all(1) & (moved[:, 2:] > 0).all(1)
        return tile, [(x1, y1, x2, y2) for x1, y1, x2, y2 in moved[inside].tolist()]

    def _stack(self, tile: Pixels, taken: list[_Corners]) -> list[_Corners]:
        """Labels of one design, edge to edge: easily taken for a single one."""
        random, stack = self._random, list[_Corners]()
        first, width = random.randrange(len(self._labels)), random.uniform(24, 90)
        gain = random.uniform(0.4, 1)
        for _ in range(random.randint(2, 4)):
            first = first if random.random() < 0.6 else random.randrange(len(self._labels))
            label = self._labels[(first + random.randrange(30)) % len(self._labels)]
            across = round(width * random.choice((1, 1, random.uniform(0.6, 1))))
            down = max(10, round(across / label.traits[0]))
            layer = cv2.resize(label.rgba, (across, down), interpolation=cv2.INTER_AREA)
            beside = stack[-1] if stack else None
            if box := self._paste(tile, cast(Pixels, layer), label, taken + stack, beside, gain):
                stack.append(box)
        return stack

    def _paste(
        self,
        tile: Pixels,
        layer: Pixels,
        symbol: Drawing,
        taken: list[_Corners],
        beside: _Corners | None,
        gain: float | None = None,
    ) -> _Corners | None:
        random = self._random
        height, width = layer.shape[:2]
        left, top = (round(random.uniform(4, TILE - 4) - side / 2) for side in (width, height))
        if beside:
            x1, y1, x2, y2 = map(round, beside)
            gap = random.choice((-1, 0, 0, 0, 1, 2, 3))
            below, above = y2 + gap, y1 - gap - height
            column = random.choice((x1, (x1 + x2 - width) // 2))
            level = above if y1 > TILE - y2 else below
            left, top = (x2 + gap, y1) if random.random() < 0.3 else (column, level)
        box = (left, top, left + width, top + height)
        if any(
            min(box[2], b[2]) - max(left, b[0]) > 2 < min(box[3], b[3]) - max(top, b[1])
            for b in taken
        ):
            return None
        if symbol.traits[1]:  # a bare mark is printed on something plain
            pad = round((width * height) ** 0.5 * random.uniform(0.1, 0.7))
            is_light = layer[..., :3].sum() > 0.55 * 3 * layer[..., 3].sum()
            paper = [
                random.uniform(0, 90) if is_light else random.uniform(170, 255) for _ in range(3)
            ]
            paper = paper if random.random() < 0.4 else paper[:1] * 3
            if not taken:
                cv2.rectangle(
                    tile, (left - pad, top - pad), (box[2] + pad, box[3] + pad), paper, -1
                )
            else:
                cv2.rectangle(tile, (left, top), (box[2], box[3]), paper, -1)
        x, y = max(0, left), max(0, top)
        target = tile[y : max(0, box[3]), x : max(0, box[2])]
        part = layer[y - top :, x - left :][: target.shape[0], : target.shape[1]]
        if not target.size:
            return None
        ink, alpha = part[..., :3].astype(np.float32), part[..., 3:] / np.float32(255)
        gray = ink.mean(2, keepdims=True)
        ink = gray + (ink - gray) * random.uniform(0.35, 1.05) + alpha * random.random() ** 3 * 70
        exposure = random.uniform(0.15, 1) ** 0.8 * min(1, 0.35 + float(target.mean()) / 110)
        target[:] = (ink * (gain or exposure) + target * (1 - alpha)).clip(0, 255)
        return box

    def _posed(self, symbol: Drawing, size: float) -> Pixels:
        random = self._random
        turn = random.gauss(0, 0.07) if random.random() < 0.75 else random.uniform(-0.8, 0.8)
        aspect = float(symbol.traits[0]) * random.triangular(0.55, 1.15, 1)
        width, height = max(3, round(size * aspect**0.5)), max(3, round(size / aspect**0.5))
        flat = cv2.resize(
            symbol.rgba, (width, height), interpolation=cv2.INTER_AREA if size < 40 else 1
        )
        reach = width + height
        pose = cv2.getRotationMatrix2D((width / 2, height / 2), np.degrees(turn), 1)
        pose = pose + np.array([[0, 0, reach - width], [0, 0, reach - height]]) / 2
        turned = cv2.warpAffine(flat, pose, (reach, reach))
        x, y, width, height = cv2.boundingRect((turned[..., 3] > 16).view(np.uint8))
        return cast(Pixels, turned[y : y + max(1, height), x : x + max(1, width)])

    def _smear(self, tile: Pixels) -> Pixels:
        angle, length = self._random.uniform(0, np.pi), self._random.uniform(1, 4.4)
        dx, dy = round(length * np.cos(angle)), round(length * np.sin(angle))
        kernel = cv2.line(np.zeros((9, 9), np.float32), (4 - dx, 4 - dy), (4 + dx, 4 + dy), (1,))
        return cast(Pixels, cv2.filter2D(tile, -1, kernel / kernel.sum()))


def _target_maps(boxes: list[_Corners]) -> Floats:
    """Seven planes: the heat, the four box numbers, their weight, and where the heat is judged."""
    maps = np.zeros((7, _CELLS, _CELLS), np.float32)
    maps[6] = 1
    line = (np.arange(_CELLS) + 0.5) * CELL
    for x1, y1, x2, y2 in boxes:
        width, height = x2 - x1, y2 - y1
        size = (width * height) ** 0.5
        dx, dy = (x1 + x2) / 2 - line[None], (y1 + y2) / 2 - line[:, None]
        heat = np.exp(-0.5 * ((dx / max(4, width / 6)) ** 2 + (dy / max(4, height / 6)) ** 2))
        if size > _TOO_LARGE or heat.max() < 0.05:
            continue
        visible = (min(x2, TILE) - max(x1, 0)) * (min(y2, TILE) - max(y1, 0)) / size**2
        heat /= heat.max()
        if _SMALLEST * 0.9 <= size <= _LARGEST * 1.1 and visible > 0.7:
            maps[0] = np.maximum(maps[0], heat)
        else:
            maps[6, heat > 0.1] = 0
        near = (heat > 0.3) & (heat > maps[5]) & (visible > 0.7)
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
