"""What solid things lie on and among: patterned tables, shadows, cables and hands."""

from math import pi
from random import Random
from typing import cast

import cv2
import numpy as np

from sillnet_edge.runtime.kinds.objects.surfaces import empty_surface
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.train.finder.backdrops import Scene, any_colour


def table(scenes: list[list[Scene]], side: int, random: Random) -> Scene:
    """A few surfaces, seen from close by."""
    rgb = _surface(scenes, side, random)
    for _ in range(random.choice((0, 0, 1, 2))):
        np.copyto(
            rgb, _surface(scenes, side, random), where=_half_plane(side, random)[..., None] > 0
        )
    return Scene(rgb, [])


def _half_plane(side: int, random: Random) -> Pixels:
    centre = random.uniform(-0.5, 1.5) * side, random.uniform(-0.5, 1.5) * side
    size = random.uniform(1.3, 3) * side, random.uniform(1.3, 3) * side
    corners = cv2.boxPoints((centre, size, random.choice((0, random.uniform(0, 90)))))
    return cast(
        Pixels, cv2.fillConvexPoly(np.zeros((side, side), np.uint8), corners.astype(np.int32), (1,))
    )


def _surface(scenes: list[list[Scene]], side: int, random: Random) -> Pixels:
    if (chance := random.random()) < 0.5:
        plain = empty_surface(side, np.random.default_rng(random.getrandbits(30)))
        return cast(Pixels, cv2.convertScaleAbs(plain))
    if chance < 0.75:  # a real patch, repeated like cloth or carpet
        rgb, reach = random.choice(random.choice(scenes)).rgb, random.randint(4, 28)
        top, left = (random.randint(0, max(0, length - reach)) for length in rgb.shape[:2])
        patch, border = rgb[top : top + reach, left : left + reach], cv2.BORDER_REFLECT
    else:  # checks, stripes or a grid
        pitch, border = random.randint(4, 64), cv2.BORDER_WRAP
        x, y = np.mgrid[: 2 * pitch, : 2 * pitch]
        marks = random.choice(
            ((x < pitch) ^ (y < pitch), (x < pitch) ^ (y < pitch), x < pitch, (x < 2) | (y < 2))
        )
        patch = np.array([any_colour(random), any_colour(random)], np.uint8)[marks.view(np.uint8)]
    pose = np.eye(3)
    turn = random.choice((random.gauss(0, 6), random.uniform(0, 180)))
    pose[:2] = cv2.getRotationMatrix2D((random.uniform(0, 40), 0), turn, random.uniform(0.7, 1.4))
    pose[2, 1] = random.uniform(0, 0.5) / side
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cast(Pixels, cv2.warpPerspective(patch, pose, (side, side), None, flags, border))


def shadow(rgb: Pixels, random: Random) -> None:
    """Across everything, as when sunlight falls on part of a table."""
    mask = cv2.blur(_half_plane(len(rgb), random).astype(np.float32), (random.randint(1, 25),) * 2)
    rgb[:] = rgb * (1 - mask * random.uniform(0.2, 0.8))[..., None]


def cable(rgb: Pixels, random: Random) -> None:
    knots = np.array([[random.uniform(-0.3, 1.3) * len(rgb) for _ in range(2)] for _ in range(5)])
    points = cv2.resize(knots, (2, 60), interpolation=cv2.INTER_CUBIC).astype(np.int32)
    cv2.polylines(rgb, [points], False, any_colour(random), random.randint(1, 4), cv2.LINE_AA)


def hand(length: int, random: Random) -> Floats:
    """Premultiplied RGBA, with the fingertips at its centre and the arm running off it."""
    layer = np.zeros((4 * length, 4 * length, 4), np.uint8)
    skin = np.array([1, random.uniform(0.68, 0.82), random.uniform(0.55, 0.72)]) * random.uniform(
        80, 235
    )
    turn = random.uniform(0, 2 * pi)
    along, across = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) * length

    def limb(start: Floats, end: Floats, width: float) -> None:
        a, b = (np.stack([start, end]) + 2 * length).round().astype(int).tolist()
        for share, light in ((1, 0.7), (0.75, 0.87), (0.45, 1)):
            thickness = max(1, round(width * share * length))
            cv2.line(layer, a, b, [*(skin * light).tolist(), 255], thickness, cv2.LINE_AA)

    limb(0.9 * along, 3 * along, 0.7)
    for finger in range(random.randint(1, 4)):
        side = across * (0.19 * finger - 0.28)
        limb(side + along * random.uniform(-0.1, 0.2), side + 0.7 * along, 0.18)
    return layer.astype(np.float32)
