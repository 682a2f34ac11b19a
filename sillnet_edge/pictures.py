"""Reads picture files as people save them, and encodes pictures for storing."""

import io
from pathlib import Path

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageOps, UnidentifiedImageError

from sillnet_edge.arrays import Pixels
from sillnet_edge.errors import InputError
from sillnet_edge.svg import rasterise

PICTURE_SUFFIXES = frozenset((
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg",
    ".pgm", ".png", ".ppm", ".svg", ".tif", ".tiff", ".webp",
))  # fmt: skip
MAX_PIXELS = 120_000_000

register_heif_opener()


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")


def require_rgb(array: object) -> Pixels:
    """Never guess a caller's pixel range: a nearly black frame would be guessed wrongly."""
    if not isinstance(array, np.ndarray):
        raise InputError(f"a picture must be a numpy array, not {type(array).__name__}")
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise InputError(
            f"a picture must be height x width x 3 RGB in uint8, not {array.shape} in {array.dtype}"
        )
    return array


def read_rgba(path: Path, longest_side: int | None = None) -> Pixels:
    """Upright, 8-bit, with straight alpha, and shrunk to `longest_side` if it is larger."""
    return np.asarray(_decode(path, longest_side).convert("RGBA"))


def read_rgb(path: Path, longest_side: int | None = None) -> Pixels:
    """As `read_rgba`, with anything transparent laid on white."""
    picture = _decode(path, longest_side)
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    return np.asarray(picture.convert("RGB"))


def encode_png(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def decode_png(data: bytes) -> Pixels:
    return np.asarray(Image.open(io.BytesIO(data), formats=["PNG"]))


def _decode(path: Path, longest_side: int | None) -> Image.Image:
    try:
        source = io.BytesIO(rasterise(path)) if path.suffix.lower() == ".svg" else path
        with Image.open(source) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if longest_side:
                opened.draft(None, (2 * longest_side, 2 * longest_side))
            picture = _eight_bit(ImageOps.exif_transpose(opened))
    except Image.DecompressionBombError:
        raise InputError(f"{path} has over {MAX_PIXELS // 10**6} megapixels: shrink it") from None
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a readable picture: replace or remove it") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"cannot read {path} ({error}): replace or remove it") from None
    if longest_side:
        picture.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    return picture


def _eight_bit(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16-bit gray
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)).convert("RGB")
    return picture.convert("RGBA" if picture.has_transparency_data else "RGB")
