"""The pyramid that a learned finder looks at, and the decoding of its heat maps."""

from math import ceil, exp
from typing import NamedTuple, cast

import cv2
import numpy as np

from sillnet_edge.runtime.backends.interface import OUTPUT, Backend
from sillnet_edge.runtime.finding.interface import MOST_THINGS, Proposal
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.resize import resize_roughly

# The network's maps have one cell per 8 pixels: a logit, the centre's offset in cells, and the
# logarithms of width and height over the typical size.
CELL, TYPICAL_SIZE = 8, 32
_ALIGN = 16
_LEVEL_RATIO = 3
_SMALLEST_LEVEL = 24
_FAINTEST = 0.2
# A frame has many chances to resemble a class, so a faint find must match its class better.
_THRESHOLD_MARGIN = 0.4
_MOST_FAINT = 63  # each costs an embedding
_MOST_PIXELS = 1920 * 1080
_BAND_PIXELS = 800_000
_SIGHT = 64  # pixels around a cell: the largest thing that a level finds, and some surroundings


class Level(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def _aligned(length: float) -> int:
    return ceil(length / _ALIGN) * _ALIGN


def _fill(slot: Pixels, picture: Pixels) -> None:
    """With its edges repeated: on a flat border, the picture itself looks like a sign."""
    below, beside = len(slot) - len(picture), slot.shape[1] - picture.shape[1]
    cv2.copyMakeBorder(picture, 0, below, 0, beside, cv2.BORDER_REPLICATE, slot)


def pyramid(rgb: Pixels, room: tuple[int, int] | None = None) -> tuple[Pixels, list[Level]]:
    """The frame and smaller copies on one canvas, so that one pass finds every size."""
    height, width = rgb.shape[:2]
    fit = (
        min(room[0] / height, room[1] / width) if room else (_MOST_PIXELS / (height * width)) ** 0.5
    )
    if fit < 1:
        height, width = max(1, int(height * fit)), max(1, int(width * fit))
        rgb = cast(Pixels, cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA))
    rows, columns = room or (height, width)
    left, top = _aligned(columns), 0
    canvas = np.empty((_aligned(rows), left + _aligned(columns / _LEVEL_RATIO), 3), np.uint8)
    _fill(canvas[:, :left], rgb)
    levels = [Level(0, 0, width, height)]
    while min(width, height) >= _SMALLEST_LEVEL * _LEVEL_RATIO // 2:
        width, height = width // _LEVEL_RATIO, height // _LEVEL_RATIO
        rgb = resize_roughly(rgb[: height * _LEVEL_RATIO, : width * _LEVEL_RATIO], width, height)
        _fill(canvas[top:, left:], rgb)
        levels.append(Level(left, top, width, height))
        top += _aligned(height)
    if len(levels) == 1:
        canvas[:, left:] = 114
    return canvas, levels


def read_maps(maps: Floats, levels: list[Level], height: int, width: int) -> list[Proposal]:
    """Boxes in the frame's own pixels, the most confident first."""
    logits = maps[0]
    peaks = (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8))) & (
        logits > np.log(_FAINTEST / (1 - _FAINTEST))
    )
    rows, columns = np.nonzero(peaks)
    proposals: list[Proposal] = []
    for index in np.argsort(-logits[rows, columns]):
        logit, dx, dy, *log_size = maps[:5, rows[index], columns[index]].tolist()
        if len(proposals) > (MOST_THINGS if logit >= 0 else _MOST_FAINT):
            break
        x, y = (columns[index] + 0.5 + dx) * CELL, (rows[index] + 0.5 + dy) * CELL
        half_width, half_height = np.exp(np.minimum(log_size, 4)) * TYPICAL_SIZE / 2
        for depth, level in enumerate(levels):
            u, v = x - level.left, y - level.top
            if 0 <= u < level.width and 0 <= v < level.height:
                zoom = _LEVEL_RATIO**depth * width / levels[0].width
                edges = np.array([u - half_width, v - half_height, u + half_width, v + half_height])
                box = Box(
                    *np.clip(edges * zoom, 0, [width, height] * 2).round().astype(int).tolist()
                )
                if box.area:
                    confidence = 1 / (1 + exp(-min(logit, 20)))
                    proposals.append(
                        Proposal(box, confidence, _THRESHOLD_MARGIN * (1 - confidence))
                    )
    return proposals


def run_in_parts(backend: Backend, canvas: Pixels, levels: list[Level]) -> Floats:
    """For a CPU, which takes any shape: it is spared the canvas's empty corner."""
    left = levels[-1].left or _aligned(levels[0].width)
    first = _run_in_bands(backend, canvas[:, :left])
    maps = np.full((*first.shape[:2], canvas.shape[1] // CELL), -np.inf, np.float32)
    maps[..., : left // CELL] = first
    if len(levels) > 1:
        bottom = levels[-1].top + _aligned(levels[-1].height)
        maps[:, : bottom // CELL, left // CELL :] = _run_in_bands(backend, canvas[:bottom, left:])
    return maps


def _run_in_bands(backend: Backend, picture: Pixels) -> Floats:
    """Working memory grows with the picture, so a large one goes through in parts."""
    rows, parts = _aligned(len(picture) / ceil(picture.size / 3 / _BAND_PIXELS)), []
    for top in range(0, len(picture), rows):
        start = max(0, top - _SIGHT)
        band = np.ascontiguousarray(picture[None, start : top + rows + _SIGHT])
        parts.append(backend.run(band)[OUTPUT][0, :, (top - start) // CELL :][:, : rows // CELL])
    return np.concatenate(parts, 1)
