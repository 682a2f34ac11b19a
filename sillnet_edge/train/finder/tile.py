"""A piece of a scene with things pasted in, and the maps that a finder should give for it."""

from random import Random
from typing import NamedTuple, cast

import cv2
import numpy as np

from sillnet_edge.runtime.finding.heatmap import CELL, TYPICAL_SIZE
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.train.finder.backdrops import Corners, Scene

_LEAST_SEEN = 0.4  # of a thing, for it to be worth finding


class Sizes(NamedTuple):
    """Square roots of a box's area. Each level of the pyramid finds one range of them."""

    smallest: float
    largest: float
    too_large: float

    def pick(self, random: Random) -> float:
        if random.random() < 0.1:  # the details of a near thing are not things
            return random.uniform(self.too_large, 2.2 * self.too_large)
        return float(self.smallest * (self.largest / self.smallest) ** random.random())


class Tile:
    def __init__(self, scene: Scene) -> None:
        self.rgb, self.side = scene.rgb, len(scene.rgb)
        self.owners = np.zeros(self.rgb.shape[:2], np.uint8)  # what shows at each pixel, from 1
        self._pasted: list[tuple[float, float]] = []  # the area and size of each, seen or not
        for x1, y1, x2, y2 in np.reshape(scene.boxes, (-1, 4)).round().astype(int).tolist():
            self._pasted.append((area := (x2 - x1) * (y2 - y1), area**0.5))
            self.owners[max(0, y1) : max(0, y2), max(0, x1) : max(0, x2)] = len(self._pasted)

    def paste(self, layer: Floats, left: int, top: int, is_thing: bool = True) -> None:
        """`layer` is premultiplied RGBA in 0..255. What is no thing hides those beneath it."""
        solid = layer[..., 3] > 60
        if is_thing:
            _, _, across, down = cv2.boundingRect(solid.view(np.uint8))
            self._pasted.append((int(np.count_nonzero(solid)), (across * down) ** 0.5))
        window, part = self.overlap(layer, left, top)
        if part.size:
            beneath = self.rgb[window] * (1 - part[..., 3:] / 255)
            self.rgb[window] = (part[..., :3] + beneath).clip(0, 255)
            self.owners[window][part[..., 3] > 60] = len(self._pasted) * is_thing

    def overlap(self, layer: Floats, left: int, top: int) -> tuple[tuple[slice, slice], Floats]:
        """Where a layer meets the tile, and that part of the layer."""
        height, width = layer.shape[:2]
        window = slice(max(0, top), max(0, top + height)), slice(max(0, left), max(0, left + width))
        rows, columns = self.owners[window].shape
        return window, layer[max(0, -top) :, max(0, -left) :][:rows, :columns]

    def finish(self, sizes: Sizes, random: Random) -> tuple[Pixels, Floats]:
        if random.random() < 0.12:  # the frame's edge, as the pyramid repeats it
            axis, edge = random.randrange(2), random.randint(self.side // 2, self.side - 4)
            self.rgb.swapaxes(0, axis)[edge:] = self.rgb.swapaxes(0, axis)[edge - 1]
            self.owners.swapaxes(0, axis)[edge:] = 0
        rgb = _smear(self.rgb, random) if random.random() < 0.25 else self.rgb
        return rgb, _target_maps(self._seen(sizes), self.side, sizes.largest)

    def _seen(self, sizes: Sizes) -> list[tuple[Corners, bool]]:
        """The box of what shows of each thing, and whether the finder must find it."""
        boxes: list[tuple[Corners, bool]] = []
        for number, (area, size) in enumerate(self._pasted, 1):
            mask = self.owners == number
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            if size <= sizes.too_large and min(width, height) > 1:
                is_wanted = (
                    np.count_nonzero(mask) > _LEAST_SEEN * area
                    and (width * height) ** 0.5 >= sizes.smallest * 0.9
                    and size <= sizes.largest * 1.1
                )
                boxes.append(((x, y, x + width, y + height), bool(is_wanted)))
        return boxes


def _smear(rgb: Pixels, random: Random) -> Pixels:
    angle, length = random.uniform(0, np.pi), random.uniform(1, 4.4)
    dx, dy = round(length * np.cos(angle)), round(length * np.sin(angle))
    kernel = cv2.line(np.zeros((9, 9), np.float32), (4 - dx, 4 - dy), (4 + dx, 4 + dy), (1,))
    return cast(Pixels, cv2.filter2D(rgb, -1, kernel / kernel.sum()))


def _target_maps(boxes: list[tuple[Corners, bool]], side: int, largest: float) -> Floats:
    """Seven planes: the heat, the four box numbers, their weight, and where the heat is judged."""
    cells = side // CELL
    maps = np.zeros((7, cells, cells), np.float32)
    maps[6] = 1
    line = (np.arange(cells) + 0.5) * CELL
    for (x1, y1, x2, y2), is_wanted in boxes:
        width, height = x2 - x1, y2 - y1
        dx, dy = (x1 + x2) / 2 - line[None], (y1 + y2) / 2 - line[:, None]
        heat = np.exp(-0.5 * ((dx / max(4, width / 6)) ** 2 + (dy / max(4, height / 6)) ** 2))
        heat /= heat.max()
        if is_wanted:
            maps[0] = np.maximum(maps[0], heat)
        else:
            maps[6, heat > 0.1] = 0
        near = (heat > 0.3) & (heat > maps[5]) & (is_wanted or min(width, height) > largest / 2)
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
