"""What lies behind and around symbols: scenes, surfaces, paper, parcels and running text."""

import csv
import string
from pathlib import Path
from random import Random
from typing import NamedTuple, cast

import cv2
import numpy as np

from sillnet_edge.data import folders
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.kinds.objects.surfaces import empty_surface
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.io import read_rgb

Corners = tuple[float, float, float, float]
_SURFACE_SHARE, _SHELVES_SHARE = 0.17, 0.05


class Scene(NamedTuple):
    rgb: Pixels
    boxes: list[Corners]


def read_scenes(folder: Path) -> list[Scene]:
    """Pictures, with the symbols that are in them listed in boxes.csv: file, x1, y1, x2, y2."""
    boxes: dict[str, list[Corners]] = {}
    if (folder / "boxes.csv").exists():
        with (folder / "boxes.csv").open(newline="", encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                x1, y1, x2, y2 = (float(row[key]) for key in ("x1", "y1", "x2", "y2"))
                boxes.setdefault(Path(row["file"]).name, []).append((x1, y1, x2, y2))
    scenes = [Scene(read_rgb(p), boxes.get(p.name, [])) for p in folders.pictures_under(folder)]
    if not scenes:
        raise InputError(f"{folder} has no pictures")
    return scenes


def backdrop(scenes: list[list[Scene]], size: int, random: Random) -> Scene:
    """A tile. Each inner list is drawn from as often as any other, whatever its length."""
    if (chance := random.random()) > _SURFACE_SHARE + _SHELVES_SHARE:
        return cut(random.choice(random.choice(scenes)), size, random)
    surface = empty_surface(size, np.random.default_rng(random.getrandbits(30)))
    tile = cast(Pixels, cv2.convertScaleAbs(surface))
    if chance < _SHELVES_SHARE:
        _shelves(tile, random)
    return Scene(tile, [])


def cut(scene: Scene, size: int, random: Random) -> Scene:
    rgb, boxes = scene
    height, width = rgb.shape[:2]
    side = min(height, width, round(size * 3 ** random.triangular(-0.8, 1.3, 0)))
    left, top = random.randint(0, width - side), random.randint(0, height - side)
    if boxes and random.random() < 0.25:
        x1, y1, _, _ = random.choice(boxes)
        left = min(width - side, max(0, round(x1 - random.uniform(0, 0.8) * side)))
        top = min(height - side, max(0, round(y1 - random.uniform(0, 0.8) * side)))
    tile = cast(Pixels, cv2.resize(rgb[top : top + side, left : left + side], (size, size)))
    moved = (np.reshape(boxes, (-1, 4)) - (left, top, left, top)) * size / side
    if random.random() < 0.5:  # harmless here: the finder does not tell left from right
        tile = tile[:, ::-1].copy()
        moved = moved[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (size, 0, size, 0)
    inside = (moved[:, :2] < size).all(1) & (moved[:, 2:] > 0).all(1)
    return Scene(tile, [(x1, y1, x2, y2) for x1, y1, x2, y2 in moved[inside].tolist()])


def any_colour(random: Random) -> list[float]:
    level, chance = random.uniform(30, 250), random.random()
    if chance < 0.3:
        return [level, 0.76 * level, 0.52 * level]  # cardboard and wood
    return [level] * 3 if chance < 0.6 else [random.uniform(0, 255) for _ in range(3)]


def _shelves(tile: Pixels, random: Random) -> None:
    """Plain boxes and bars: sharp corners and flat colours, with nothing printed on them."""
    size = len(tile)
    for _ in range(random.randint(3, 12)):
        x, y = random.randint(-20, size), random.randint(-20, size)
        across, down = random.randint(8, 70), random.randint(8, 70)
        if random.random() < 0.3:
            thin = random.randint(3, 14)
            x, y, across, down = random.choice(((x, 0, thin, size), (0, y, size, thin)))
        cv2.rectangle(tile, (x, y, across, down), any_colour(random), -1)
        if random.random() < 0.4:
            cv2.rectangle(tile, (x, y, across, down), (60, 50, 40), 1)


def carrier(tile: Pixels, quad: Floats, colour: list[float], random: Random) -> None:
    """The sheet, label or parcel that a symbol at `quad` is printed on, often with small print."""
    across, down = (quad[1] - quad[0]) / 2, (quad[3] - quad[0]) / 2
    spread = random.choice((0.4, 1, 2.5))
    left, right, top, bottom = (1.15 + spread * random.random() for _ in range(4))
    reach = np.array([[-left, -top], [right, -top], [right, bottom], [-left, bottom]])
    sheet = quad.mean(0) + reach @ np.stack([across, down])
    if random.random() < 0.25:  # a label stuck on askew
        turn = cv2.getRotationMatrix2D(quad.mean(0).tolist(), random.uniform(0, 90), 1.25)
        sheet = cv2.transform(sheet[None], turn)[0]
    cv2.fillConvexPoly(tile, sheet.round().astype(np.int32), colour, cv2.LINE_AA)
    if random.random() < 0.35 and spread > 0.5:
        (x1, y1), (x2, y2) = quad.min(0), quad.max(0)
        size = random.uniform(0.14, 0.32)
        x, y = random.choice(((x2 + 2, y1), (x1 - 10, y2 + 30 * size), (x1 - 10, y1 - 100 * size)))
        for line in range(random.randint(1, 4)):
            words = "".join(random.choices(string.ascii_lowercase + "     AE05", k=18))
            place = round(x), round(y + 30 * size * line)
            cv2.putText(tile, words, place, 0, size, (40, 40, 40), 1, cv2.LINE_AA)
