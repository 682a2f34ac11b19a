"""What a camera makes of a staged scene: too much or too little light, a tone curve, noise and JPEG."""

import io
from typing import cast

import cv2
import numpy as np
from PIL import Image

from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.resize import resize

_BLOWN_SHARE, _STARVED_SHARE, _GRAY_SHARE = 0.18, 0.18, 0.08
_COMPRESSED_SHARE = 0.4
_GRAY = np.full((3, 3), 1 / 3, np.float32)


def from_afar(scene: Pixels, random: np.random.Generator) -> Pixels:
    detail = min(1, random.uniform(0.35, 1.5))
    height, width = (max(2, round(length * detail)) for length in scene.shape[:2])
    return resize(scene, width, height)


def photograph(scene: Pixels, random: np.random.Generator) -> Pixels:
    levels = np.asarray(from_afar(scene, random) / np.float32(255), np.float32)
    height, width = levels.shape[:2]
    # Colour is the easiest thing to learn, and the first to go in bad light.
    saturation = 0.0 if random.random() < _GRAY_SHARE else random.uniform(0.55, 1.4)
    levels = cast(Floats, cv2.transform(levels, _GRAY + saturation * (np.eye(3) - _GRAY))).clip(0)
    levels **= np.float32(np.exp(random.normal(0, 0.25)))
    middle, chance = float(levels.mean()) + 1e-3, random.random()
    if chance < _BLOWN_SHARE:
        levels = _bleached(levels * np.float32(random.uniform(0.9, 1.6) / middle), random)
    elif chance < _BLOWN_SHARE + _STARVED_SHARE:
        levels *= np.float32(0.02 * 6 ** random.random() / middle)
    noise = 0.02 * min(float(levels.mean()) + 0.03, 0.4) * random.random()
    grain = random.standard_normal((height, width, 1), np.float32) * np.float32(noise)
    shot = cv2.convertScaleAbs((levels + grain).clip(0, 1), alpha=255)
    if random.random() < _COMPRESSED_SHARE:
        Image.fromarray(shot).save(
            jpeg := io.BytesIO(), "JPEG", quality=int(random.integers(75, 96))
        )
        return np.asarray(Image.open(jpeg))
    return cast(Pixels, shot)


def is_legible(shot: Pixels) -> bool:
    """Whether anything is left to see, in the darkest channel of each pixel."""
    red, green, blue = cv2.split(shot)
    darkest, brightest, _, _ = cv2.minMaxLoc(cv2.min(cv2.min(red, green), blue))
    return brightest - darkest > 3 + 0.2 * brightest


def _bleached(levels: Floats, random: np.random.Generator) -> Floats:
    """A sensor's filters overlap, so a colour that is far too bright turns white."""
    red, green, blue = cv2.split(levels)
    excess = (cv2.max(cv2.max(red, green), blue) - 1).clip(0)
    return np.asarray(levels + excess[..., None] * np.float32(random.uniform(0.5, 3)), np.float32)
