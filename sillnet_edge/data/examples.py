"""A class's pictures: read from the user's files, and kept in the model folder."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from sillnet_edge.data.drawings import clean_drawing, looks_drawn
from sillnet_edge.errors import InputError
from sillnet_edge.store.folder import Change, Model
from sillnet_edge.store.manifest import Kind, StoredPicture
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.foreground import SIDE_FOR_MANY, Foreground
from sillnet_edge.vision.geometry import around
from sillnet_edge.vision.io import DETAIL, decode_png, encode_png, is_svg, read_rgba

MAX_STORED_PHOTOS = 64  # of one class
MAX_STORED_UNKNOWN = 1024
_PHOTO_SIDE = 192
_SURFACE_KEPT = 0.3  # on each side of a part, as a share of its length
_CAMERA_NAME = re.compile(r"(img|dsc[fn]?|pxl|photo|frame|p)?[_ -]?\d{4,}[\w .()-]*", re.IGNORECASE)


class Example(NamedTuple):
    pixels: Pixels  # RGBA for a drawing, RGB for a photo
    enrolled: bool = False

    @property
    def drawn(self) -> bool:
        return bool(self.pixels.shape[2] == 4)


def photo_example(rgb: Pixels, kind: Kind, enrolled: bool = False) -> Example:
    """A solid thing is cut from its surface first, so that a small one keeps its detail."""
    if kind == "objects" and (part := Foreground(rgb, SIDE_FOR_MANY).main_part()):
        rgb = around(rgb, part.box, _SURFACE_KEPT)
    photo = Image.fromarray(rgb)
    photo.thumbnail((_PHOTO_SIDE, _PHOTO_SIDE))
    return Example(np.asarray(photo), enrolled)


def named_by_camera(path: Path) -> bool:
    return path.suffix.lower() not in (".png", ".svg") and bool(_CAMERA_NAME.fullmatch(path.stem))


def read_example(
    path: Path, kind: Kind = "symbols", drawn: bool = False, enrolled: bool = False
) -> Example:
    """Unless `drawn` is set, the picture itself shows whether it is a drawing or a photo."""
    rgba = read_rgba(path, DETAIL)
    step = max(1, min(rgba.shape[:2]) // 128)
    if not (drawn or is_svg(path) or looks_drawn(rgba[::step, ::step])):
        return photo_example(np.ascontiguousarray(rgba[..., :3]), kind, enrolled)
    drawing = clean_drawing(rgba)
    if drawing is None:
        raise InputError(f"{path} is blank: replace or remove it")
    return Example(drawing, enrolled)


def read_examples(
    paths: Sequence[Path], kind: Kind = "symbols", drawn: bool = False, enrolled: bool = False
) -> list[Example]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda path: read_example(path, kind, drawn, enrolled), paths))


def load_examples(model: Model, pictures: Sequence[StoredPicture]) -> list[Example]:
    return [Example(decode_png(model.read(p.file), p.file.name), p.enrolled) for p in pictures]


def even_spread(examples: Sequence[Example], most: int) -> list[Example]:
    """In order, and with the last, which is the newest."""
    places = np.linspace(len(examples) - 1, 0, min(most, len(examples))).round().astype(int)
    return [examples[place] for place in places[::-1]]


def store_examples(
    change: Change, examples: Sequence[Example], most_photos: int
) -> list[StoredPicture]:
    """Every drawing, and an even spread of the photos, those enrolled on site first."""
    kept = [example for example in examples if example.drawn]
    room = most_photos
    for enrolled in (True, False):
        photos = [e for e in examples if not e.drawn and e.enrolled == enrolled]
        kept += (spread := even_spread(photos, room))
        room -= len(spread)
    stored = (
        StoredPicture(change.add("picture", "png", encode_png(e.pixels)), e.drawn, e.enrolled)
        for e in kept
    )
    return list({picture.file: picture for picture in stored}.values())
