"""Pictures for tests, made without the product's renderer."""

import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from sillnet_edge.data.samples import sample_signs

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


def fetch(url, data=None, **headers):
    try:
        with build_opener(ProxyHandler({})).open(Request(url, data, headers)) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, ""


def film(path, frames, fps=25):
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, frames[0].shape[1::-1]
    )
    for rgb in frames:
        writer.write(rgb[..., ::-1].copy())
    writer.release()
    return path


CARD = "270,190,100,100"


def with_card(frame, level=118, box=(250, 170, 390, 310)):
    """A gray card in a thin dark frame."""
    left, top, right, bottom = box
    frame = frame.copy()
    frame[top - 4 : bottom + 4, left - 4 : right + 4] = 25
    grain = np.random.default_rng(0).normal(0, 1.5, (bottom - top, right - left, 3))
    frame[top:bottom, left:right] = (level + grain).round().clip(0, 255)
    return frame


def with_hand(frame, reach):
    frame = frame.copy()
    cv2.line(frame, (330, 520), (310, 480 - reach), (205, 150, 120), 60)
    cv2.circle(frame, (310, 480 - reach), 62, (215, 160, 130), -1)
    return frame


def lit(picture, gains):
    return (picture * np.array(gains)).round().clip(0, 255).astype(np.uint8)


def _draw_parts():
    parts = {
        name: Image.new("RGBA", (200, 200)) for name in ("washer", "bolt", "bracket", "fuse", "key")
    }
    washer, bolt, bracket, fuse, key = map(ImageDraw.Draw, parts.values())
    washer.ellipse((30, 30, 170, 170), outline="#556070", width=38)
    bolt.rectangle((85, 40, 115, 190), "#404448")
    bolt.rectangle((60, 10, 140, 45), "#5a5e62")
    for y in range(70, 190, 12):
        bolt.line((83, y, 117, y + 5), "#a0a0a0", 3)
    bracket.polygon([(25, 20), (75, 20), (75, 130), (180, 130), (180, 180), (25, 180)], "#b8651c")
    fuse.rounded_rectangle((45, 30, 155, 115), 14, "#1c48c0")
    fuse.rectangle((60, 115, 85, 175), "#707070")
    fuse.rectangle((115, 115, 140, 175), "#707070")
    key.regular_polygon((100, 100, 85), 3, fill="#188040")
    key.ellipse((85, 85, 115, 115), "#e8d020")
    return parts


PARTS = _draw_parts()


def surface(*placed, size=(640, 480), colour=(196, 192, 184), checks=None, gains=(1, 1, 1), seed=0):
    """Each of `placed` is (part, left, top, width, turn). `checks` is a cloth's second colour."""
    frame = Image.new("RGB", size, colour)
    if checks:
        y, x = np.mgrid[: size[1], : size[0]] // 45
        frame.paste(checks, Image.fromarray((x + y) % 2 == 0))
    for name, left, top, width, turn in placed:
        part = (
            PARTS[name]
            .rotate(turn, Image.Resampling.BICUBIC)
            .resize((width, width), Image.Resampling.LANCZOS)
        )
        frame.paste(part, (left, top), part)
    falloff = np.linspace(0.92, 1.04, size[0])[:, None]
    return expose(frame, falloff * np.array(gains), seed)


def phone_shot(name, seed=0, **light):
    left, top, width, turn = (
        np.random.default_rng(seed).integers((150, 100, 90, 0), (350, 220, 150, 360)).tolist()
    )
    return surface((name, left, top, width, turn), seed=seed, **light)
