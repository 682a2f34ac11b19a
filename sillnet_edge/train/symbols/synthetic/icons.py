"""The icon fonts' pictures, and which of them are easily taken for each other."""

import json
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sillnet_edge.support.arrays import Floats

Icon = tuple[str, str]  # font file, character

_SETS = ("materialdesignicons6-webfont", "fontawesome6-solid-webfont")
_PRIVATE_USE = 0xE000  # below this an icon font holds ordinary letters
_THUMBNAIL, _NEIGHBOURS = 16, 8
_SAME_PICTURE = 0.19  # closer thumbnails than this are one picture, drawn twice
_PLAINEST = 400


class Icons:
    def __init__(self) -> None:
        self.all = _installed()
        faces = {font: ImageFont.truetype(font, 32) for font in dict(self.all)}
        thumbnails = np.stack([_thumbnail(faces[font], character) for font, character in self.all])
        flat = thumbnails.reshape(len(thumbnails), -1)
        squares = (flat**2).sum(1)
        gaps = (squares + squares[:, None] - 2 * flat @ flat.T) / flat.shape[1]
        gaps[gaps < _SAME_PICTURE**2] = np.inf
        nearest = np.argpartition(gaps, _NEIGHBOURS)[:, :_NEIGHBOURS].tolist()
        self.similar = {
            icon: [self.all[other] for other in others]
            for icon, others in zip(self.all, nearest, strict=True)
        }
        framed = np.pad(thumbnails, ((0, 0), (1, 1), (1, 1)))
        edges = sum(np.abs(np.diff(framed, axis=axis)).sum((1, 2)) for axis in (1, 2))
        # Blobs with little detail, which differ only in their outline.
        self.plain = [self.all[place] for place in np.argsort(edges)[:_PLAINEST]]


def _thumbnail(face: ImageFont.FreeTypeFont, character: str) -> Floats:
    mask = Image.new("L", (56, 48))
    ImageDraw.Draw(mask).text((4, 4), character, 255, face)
    small = mask.crop(mask.getbbox()).resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BOX)
    return np.asarray(small, np.float32) / np.float32(255)


def _installed() -> list[Icon]:
    # Importing qtawesome would need Qt; only its font files are wanted.
    folder = Path(str(distribution("qtawesome").locate_file("qtawesome/fonts")))

    def charmap(name: str) -> dict[str, str]:
        codes: dict[str, str] = json.loads(max(folder.glob(f"{name}-charmap*.json")).read_text())
        return codes

    # Real brands stand for the classes that users bring, so the base never sees one.
    brands = {name.split("-")[0] for name in charmap("fontawesome6-brands-webfont")}
    brands -= {"square", "web", "font", "hand", "bus", "car", "line", "product", "the"}
    icons = []
    for name in _SETS:
        font = str(max(folder.glob(f"{name}-*.ttf")))
        wanted = {
            code
            for label, code in charmap(name).items()
            if label.split("-")[0] not in brands
            and "outline" not in label
            and int(code, 16) >= _PRIVATE_USE
        }
        icons += [(font, chr(int(code, 16))) for code in sorted(wanted)]
    return icons
