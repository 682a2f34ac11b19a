"""Invents solid things, such as cans, cartons, boards and machine parts, and draws them shaded."""

import string
from math import pi
from random import Random
from typing import NamedTuple, cast

import cv2
import numpy as np

from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.train.finder.backdrops import Scene, any_colour, cut

_SIDE, _FINE = 112, 2  # of a drawing, and how much more finely it is drawn at first


class _Piece(NamedTuple):
    faces: Floats  # N x 4 corners x 3
    colours: Floats  # N x 4: RGB, and 1 where it is printed


def _paint(random: Random) -> list[float]:
    chance = random.random()
    if chance < 0.5:  # black, steel and white
        level = random.choice((25, 45, 110, 170, 225, 238))
        return [level * random.uniform(0.93, 1.07) for _ in range(3)]
    return any_colour(random)


def _turned(
    profile: list[tuple[float, float]], sides: int, printed: float, random: Random
) -> _Piece:
    """A profile of radii and heights, swept round the upright axis. Four sides make a box."""
    radii, heights = np.array([(0, profile[0][1]), *profile, (0, profile[-1][1])]).T[..., None]
    angles = (np.arange(sides + 1) + 0.5) * 2 * pi / sides
    x, z = radii * np.cos(angles), radii * np.sin(angles)
    grid = np.dstack([x, np.broadcast_to(heights, x.shape), z])
    faces = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], 2)
    bands, colour, changes = [], _paint(random), random.choice((0, 0, 0.2, 0.5))
    for tall in np.abs(np.diff(heights[:, 0])) / np.ptp(heights):
        colour = _paint(random) if random.random() < changes else colour
        bands.append([*colour, tall > 0.25 and random.random() < printed])
    return _Piece(faces.reshape(-1, 4, 3), np.repeat(np.array(bands, np.float32), sides, 0))


def _block(size: Floats, printed: float, random: Random) -> _Piece:
    faces, colours = _turned([(2**0.5, -1), (2**0.5, 1)], 4, printed, random)
    return _Piece(faces * size, colours)


def _vessel(random: Random) -> list[_Piece]:
    """A can, a bottle, a cup, a peg or a bolt."""
    uniform, height = (
        random.uniform,
        random.choice((0.25, 1, 2, 3, 3, 5, 9)) * random.uniform(0.7, 1.3),
    )
    form = random.random()
    if form < 0.25:
        profile = [(0.9, 0), (1, 0.05), (1, 0.93), (0.85, 1)]
    elif form < 0.45:
        neck, shoulder = uniform(0.25, 0.7), uniform(0.5, 0.75)
        profile = [
            (0.9, 0),
            (1, 0.04),
            (1, shoulder),
            (neck, shoulder + 0.15),
            (neck, 0.92),
            (neck * 1.15, 0.92),
            (neck * 1.15, 1),
        ]
    elif form < 0.6:
        foot = uniform(0.5, 1)
        profile, height = [(foot, 0), (1, 1), (0.9, 1), (0.85 * foot, 0.1)], min(height, 2.5)
    else:
        heights = sorted(random.random() for _ in range(random.randint(2, 9)))
        profile = [
            (1, 0),
            (1, heights[0] / 2),
            *((uniform(0.2, 1 - 0.3 * y), y) for y in heights),
            (0.25, 1),
        ]
    sides = random.choice((6, 18, 18, 18, 18))
    faces, colours = _turned(
        [(r, y * height) for r, y in profile], sides, 0.8 * (form < 0.6), random
    )
    return [_Piece(faces * (1, 1, random.choice((1, 1, 1, 0.55))), colours)]


def _assembly(random: Random) -> list[_Piece]:
    """A carton or a board, perhaps with smaller pieces on it."""
    uniform = random.uniform
    size = np.array([uniform(0.15, 1), 1, uniform(0.2, 0.6) if random.random() < 0.5 else 0.04])
    pieces = [_block(size, 0.65, random)]
    large, one_colour = random.random() < 0.4, random.random() < 0.4
    for _ in range(random.randint(1, 3) if large else random.choice((0, 0, 4, 12))):
        reach = np.array([uniform(0.03, 0.16) for _ in range(3)]) * (4 if large else 1)
        faces, colours = _block(reach, 0, random)
        if random.random() < 0.35:
            faces, colours = _turned([(1, -1), (1, 1)], 10, 0, random)
            faces = faces[..., [2, 0, 1]] * reach[[0, 0, 2]]
        place = size * (uniform(-1, 1), uniform(-1, 1), 1) + (0, 0, reach[2] * 0.9)
        if one_colour:
            colours[:, :3] = pieces[0].colours[0, :3]
        pieces.append(_Piece(faces + place, colours))
    return pieces


def _print(scenes: list[Scene], side: int, random: Random) -> Pixels:
    """A label: a picture, patches of colour, and words."""
    label = cut(random.choice(scenes), side, random).rgb
    label = cast(Pixels, cv2.addWeighted(label, 2, label, 0, -random.randint(0, 120)))
    if random.random() < 0.6:
        label[:] = _paint(random)
    for _ in range(random.randint(4, 30)):
        place, colour = (random.randrange(side), random.randrange(side)), _paint(random)
        if (chance := random.random()) < 0.6:
            words = "".join(random.choices(string.ascii_letters, k=random.randint(3, 12)))
            size = random.uniform(0.3, 1.3)
            cv2.putText(label, words, (place[0] - 50, place[1]), 2, size, colour, round(2.4 * size))
        elif chance < 0.8:
            cv2.circle(label, place, random.randint(3, 30), colour, -1)
        else:
            cv2.rectangle(label, (*place, random.randint(4, 90), random.randint(4, 50)), colour, -1)
    return np.rot90(label, random.choice((0, 0, 1)))


def printed_on(thing: Pixels, size: float, scenes: list[Scene], random: Random) -> Pixels:
    """At about this size, with sharp print in place of the detail that enlarging cannot give."""
    scale = size / (thing.shape[0] * thing.shape[1]) ** 0.5
    large = cv2.resize(thing, None, fx=scale, fy=scale).astype(np.float32)
    height, width = large.shape[:2]
    label = _print(scenes, max(height, width), random)[:height, :width]
    shading = cv2.blur(large[..., :3].max(2), (9, 9))[..., None] / 400 + 0.45
    top, bottom = (round(height * random.choice((0, 0.3 * random.random()))) for _ in range(2))
    band = slice(top, height - bottom)
    large[band, :, :3] = (label * shading * large[..., 3:] / 255)[band]
    return cast(Pixels, cv2.convertScaleAbs(large))


def invent_solid(scenes: list[Scene], random: Random) -> Pixels:
    """Premultiplied RGBA."""
    is_vessel = random.random() < 0.55
    pieces = _vessel(random) if is_vessel else _assembly(random)
    yaw = random.uniform(0, pi) if is_vessel else random.uniform(-0.9, 0.9)
    pitch = random.triangular(-0.3, 1.3 if is_vessel else 1, 0.4)
    view = cv2.Rodrigues(np.array([pitch, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, yaw, 0]))[0]
    faces = np.concatenate([piece.faces for piece in pieces]) @ view.T
    colours = np.concatenate([piece.colours for piece in pieces])
    normals = np.cross(faces[:, 2] - faces[:, 0], faces[:, 3] - faces[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    normals *= np.sign(normals[:, 2:])
    light = np.array([random.uniform(-1, 1), random.uniform(0, 1), random.uniform(0.4, 1)])
    facing = (normals @ light / np.linalg.norm(light)).clip(0)
    ambient = random.uniform(0.3, 0.8)
    shine = facing**24 * random.choice((0, 30, 120))
    # Each piece lies in front of the first, whose few large faces would sort wrongly.
    later = np.arange(len(faces)) >= len(pieces[0].faces)
    order = np.lexsort((faces[..., 2].mean(1), later))
    flat = faces[..., :2] * (1, -1)
    flat -= flat.min((0, 1))
    side = _SIDE * _FINE
    flat = (flat * (side - 1) / flat.max()).round().astype(np.int32)
    width, height = flat.max((0, 1)) + 1
    shown = np.zeros((height, width), np.int32)
    for face in order.tolist():
        cv2.fillConvexPoly(shown, flat[face], (face + 1,))
    table = np.column_stack([colours, ambient + (1 - ambient) * facing, shine, np.ones(len(faces))])
    planes = np.pad(table, ((1, 0), (0, 0))).astype(np.float32)[shown]
    label = _print(scenes, side, random)[:height, :width]
    paint = np.where(planes[..., 3:4] > 0, label, planes[..., :3])
    rgba = np.dstack([paint * planes[..., 4:5] + planes[..., 5:6], planes[..., 6] * 255])
    size = max(2, width // _FINE), max(2, height // _FINE)
    return cast(Pixels, cv2.resize(cv2.convertScaleAbs(rgba), size, interpolation=cv2.INTER_AREA))
