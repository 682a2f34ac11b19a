"""A class's pictures: read from the user's files, and kept in the model folder."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from sillnet_edge.data.drawings import clean_drawing, looks_drawn
from sillnet_edge.errors import InputError
from sillnet_edge.store.change import Change
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import WIDTHS, Shape, Status, StoredPicture, picture_id
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.names import printable
from sillnet_edge.vision.io import DETAIL, decode_png, encode_png, is_vector, read_rgba

_PHOTO_SIDE = 192
_THINNEST, _MOST_ELONGATED = 4, 40
_LENGTH_NOTE = re.compile(rb"sillnet-edge length=(\d+\.\d+) m")
_CAMERA_NAME = re.compile(r"(img|dsc[fn]?|pxl|photo|frame|p)?[_ -]?\d{4,}[\w .()-]*", re.IGNORECASE)


_Item = TypeVar("_Item")
Trim = Callable[[Pixels], Pixels]  # cuts a photo down to its subject, so that this keeps its detail


class Example(NamedTuple):
    pixels: Pixels  # RGBA for a drawing, RGB for a photo
    # The rest is as in a StoredPicture.
    enrolled: bool = False
    id: str = ""
    status: Status = "used"
    source: str = ""
    filed_as: str = ""
    shape: Shape | None = None
    length: float | None = None

    @property
    def drawn(self) -> bool:
        return bool(self.pixels.shape[2] == 4)


def _require_area(pixels: Pixels, name: object) -> None:
    short, long = sorted(pixels.shape[:2])
    if short < _THINNEST or long > _MOST_ELONGATED * short:
        raise InputError(
            f"{name} is too small or too thin to learn from: give at least {_THINNEST} px a side, "
            f"and at most {_MOST_ELONGATED} to 1"
        )


def photo_example(rgb: Pixels, trim: Trim | None = None) -> Example:
    _require_area(rgb, "a picture")
    photo = Image.fromarray(trim(rgb) if trim else rgb)
    photo.thumbnail((_PHOTO_SIDE, _PHOTO_SIDE))
    return Example(np.asarray(photo))


def source_name(path: Path) -> str:
    """A file's name may hold control characters, or bytes that are not text."""
    return printable(path.name.encode(errors="replace").decode())


def named_by_camera(path: Path) -> bool:
    return (
        path.suffix.lower() != ".png"
        and not is_vector(path)
        and bool(_CAMERA_NAME.fullmatch(path.stem))
    )


def length_note(length: float | None) -> str:
    """For a JPEG's comment, which goes wherever the file does."""
    return f"sillnet-edge length={length:.5f} m" if length else ""


def _noted_length(path: Path) -> float | None:
    with Image.open(path) as picture:
        comment = picture.info.get("comment")
    noted = isinstance(comment, bytes) and _LENGTH_NOTE.fullmatch(comment)
    return length if noted and WIDTHS[0] <= (length := float(noted[1])) <= WIDTHS[1] else None


def read_example(path: Path, trim: Trim | None = None, drawn: bool = False) -> Example:
    """Unless `drawn` is set, the picture itself shows whether it is a drawing or a photo."""
    rgba, source = read_rgba(path, DETAIL), source_name(path)
    _require_area(rgba, path)
    step = max(1, min(rgba.shape[:2]) // 128)
    if not (drawn or is_vector(path) or looks_drawn(rgba[::step, ::step])):
        photo = photo_example(np.ascontiguousarray(rgba[..., :3]), trim)
        return photo._replace(source=source, length=_noted_length(path))
    drawing = clean_drawing(rgba)
    if drawing is None:
        raise InputError(f"{path} is blank: replace or remove it")
    _require_area(drawing[0], path)
    return Example(drawing[0], source=source, shape=drawing[1])


def read_examples(
    paths: Sequence[Path], trim: Trim | None = None, drawn: bool = False
) -> list[Example]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda path: read_example(path, trim, drawn), paths))


def load_examples(model: Model, pictures: Sequence[StoredPicture]) -> list[Example]:
    return [
        Example(
            decode_png(model.read(p.file), p.file.name),
            p.enrolled,
            p.id,
            p.status,
            p.source,
            p.filed_as,
            p.shape,
            p.length,
        )
        for p in pictures
    ]


def identified(class_name: str, examples: Sequence[Example]) -> list[Example]:
    return [e._replace(id=e.id or picture_id(class_name, e.pixels.tobytes())) for e in examples]


def store_examples(change: Change, examples: Sequence[Example]) -> list[StoredPicture]:
    with ThreadPoolExecutor(4) as pool:
        encoded = pool.map(encode_png, (example.pixels for example in examples))
        return [
            StoredPicture(
                change.add("picture", "png", png),
                e.drawn,
                e.enrolled,
                e.id,
                e.status,
                e.source,
                e.filed_as,
                e.shape,
                e.length,
            )
            for e, png in zip(examples, encoded, strict=True)
        ]


def even_spread(items: Sequence[_Item], most: int) -> list[_Item]:
    """In order, and with the last, which is the newest."""
    places = np.linspace(len(items) - 1, 0, min(most, len(items))).round().astype(int)
    return [items[place] for place in places[::-1]]
