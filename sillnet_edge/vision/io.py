"""Reads picture files as people save them, and encodes pictures for storing."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from math import ceil
from pathlib import Path

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from sillnet_edge.errors import InputError
from sillnet_edge.support.arrays import Pixels

_SVG_SUFFIXES, PDF_SUFFIXES = (".svg", ".svgz"), (".pdf", ".ai")
PICTURE_SUFFIXES = frozenset((
    ".apng", ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg", ".pbm",
    ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp", *_SVG_SUFFIXES, *PDF_SUFFIXES,
))  # fmt: skip
_POSTSCRIPT_SUFFIXES = (".eps", ".epsf", ".ps")
UNREAD_SUFFIXES = frozenset((
    ".afdesign", ".arw", ".cdr", ".cr2", ".cr3", ".dng", ".dwg", ".dxf", ".emf", ".exr", ".fig",
    ".hdr", ".ico", ".indd", ".jp2", ".jxl", ".nef", ".odg", ".orf", ".pcx", ".psb", ".psd", ".qoi",
    ".raf", ".raw", ".rw2", ".sketch", ".tga", ".wmf", ".xcf", *_POSTSCRIPT_SUFFIXES,
))  # fmt: skip
# Pillow goes by content, and would hand PostScript named a.png to Ghostscript.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "HEIF", "WEBP", "TIFF", "AVIF")
MAX_PIXELS = 120_000_000
DETAIL = 2048  # pixels along a picture that is read to be learnt or scored as one crop
_LARGEST_STORED = 1024

register_heif_opener()


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")


def is_vector(path: Path) -> bool:
    return path.suffix.lower() in (*_SVG_SUFFIXES, *PDF_SUFFIXES)


def how_to_convert(path: Path) -> str:
    if path.suffix.lower() in (*_POSTSCRIPT_SUFFIXES, *PDF_SUFFIXES):
        return "is PostScript: convert it with ps2pdf -dEPSCrop FILE NEW.pdf, or save it as a PDF or an SVG"
    return "is in a format that cannot be read: export it as a PNG, a JPEG, an SVG or a PDF"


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
    """Upright, 8-bit, with straight alpha, and no longer than `longest_side`."""
    return np.asarray(_decode(path, longest_side).convert("RGBA"))


def read_rgb(path: Path, longest_side: int | None = None) -> Pixels:
    """As `read_rgba`, with anything transparent laid on white."""
    picture = _decode(path, longest_side)
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def save_picture(picture: Image.Image, path: Path) -> None:
    picture.save(path, "JPEG" if path.suffix.lower() in (".jpg", ".jpeg") else "PNG")


def encode_png(pixels: Pixels) -> bytes:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def decode_png(data: bytes, name: str) -> Pixels:
    """One that `encode_png` made."""
    with _blaming(name), Image.open(io.BytesIO(data), formats=["PNG"]) as opened:
        if max(opened.size) > _LARGEST_STORED or opened.mode not in ("RGB", "RGBA"):
            raise UnidentifiedImageError
        return np.asarray(opened)


@contextmanager
def _blaming(path: object) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise InputError(f"{path} has over {MAX_PIXELS // 10**6} megapixels: shrink it") from None
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a readable picture: replace or remove it") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"cannot read {path} ({error}): replace or remove it") from None


def _decode(path: Path, longest_side: int | None) -> Image.Image:
    with _blaming(path):
        with _open(path) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if (factor := _reduction(picture, longest_side)) > 1:  # a JPEG decodes faster small
                picture.draft(None, (ceil(picture.width / factor), ceil(picture.height / factor)))
            ImageOps.exif_transpose(picture, in_place=True)
            profile, plain = picture.info.get("icc_profile"), _eight_bit(picture)
            if (factor := _reduction(plain, longest_side)) > 1:
                plain = plain.reduce(factor)
        return _in_srgb(plain, profile)


def _open(path: Path) -> Image.Image:
    """The vector formats' libraries are slow to import."""
    suffix = path.suffix.lower()
    if suffix in _SVG_SUFFIXES:
        from sillnet_edge.vision import svg

        return Image.open(io.BytesIO(svg.rasterise(path)), formats=["PNG"])
    if suffix in (*PDF_SUFFIXES, *UNREAD_SUFFIXES):
        from sillnet_edge.vision import pdf

        with path.open("rb") as file:
            if suffix in UNREAD_SUFFIXES or file.read(4) in (b"%!PS", b"\xc5\xd0\xd3\xc6"):
                raise InputError(f"{path} {how_to_convert(path)}")
        return pdf.rasterise(path)
    return Image.open(path, formats=_FORMATS)


def _reduction(picture: Image.Image, longest_side: int | None) -> int:
    return ceil(max(picture.size) / longest_side) if longest_side else 1


def _eight_bit(picture: Image.Image) -> Image.Image:
    if picture.mode == "F":
        raise ValueError("its floating-point pixels have no set range")
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16-bit gray
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)).convert("RGB")
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    return picture if picture.mode in (mode, "CMYK") else picture.convert(mode)


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    """Phones save in Display P3 and print shops in CMYK, while a camera's frames are sRGB."""
    if profile and (transform := _srgb_transform(profile, picture.mode)):
        return transform.apply(picture)
    return picture.convert("RGB") if picture.mode == "CMYK" else picture


@lru_cache(8)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if "sRGB" in ImageCms.getProfileDescription(source):
            return None
        target = "RGBA" if mode == "RGBA" else "RGB"
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, target)
    except ImageCms.PyCMSError:  # viewers also pass over a profile that does not fit its picture
        return None
