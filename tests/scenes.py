"""Pictures for tests, made without the product's renderer."""

import time

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from sillnet_edge.samples import sample_signs

SIGNS = sample_signs()


def placard(text, plate="#fc0", ink="black", aspect=1.3):
    picture = Image.new("RGBA", (round(200 * aspect), 200))
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((0, 0, picture.width - 1, 199), 14, plate, ink, 8)
    size = min(130, 1.35 * picture.width / len(text))
    pen.text(
        (picture.width / 2, 100), text, ink, ImageFont.load_default(size), "mm", stroke_width=2
    )
    return picture


def wall(width, height, seed=0):
    blotches = np.random.default_rng(seed).integers(70, 170, (6, 8, 3), np.uint8)
    return Image.fromarray(blotches).resize((width, height), Image.Resampling.BICUBIC)


def expose(picture, gains=(1, 1, 1), seed=0):
    soft = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.6))) * np.array(gains)
    return (
        (soft + np.random.default_rng(seed).normal(0, 1.5, soft.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )


def scene(*placed, size=(640, 480), gains=(0.9, 0.9, 0.9), seed=0):
    """Each of `placed` is (sign or its name, left, top, width)."""
    frame = wall(*size, seed)
    for sign, left, top, width in placed:
        drawing = SIGNS[sign] if isinstance(sign, str) else sign
        small = drawing.resize(
            (width, width * drawing.height // drawing.width), Image.Resampling.LANCZOS
        )
        frame.paste(small, (left, top), small)
    return expose(frame, gains, seed)


def photo(sign, gains=(0.9, 0.9, 0.9), margin=6, seed=0):
    drawing = SIGNS[sign] if isinstance(sign, str) else sign
    turned = drawing.rotate(seed * 7 % 17 - 8, Image.Resampling.BICUBIC)
    size = (64 + 2 * margin, 64 * drawing.height // drawing.width + 2 * margin)
    return scene((turned, margin, margin, 64), size=size, gains=gains, seed=seed)


def save(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    (rgb if isinstance(rgb, Image.Image) else Image.fromarray(rgb)).save(path)
    return path


def eventually(condition, seconds=20):
    """The deadline only ends a test that has failed; it is no measure of speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value
