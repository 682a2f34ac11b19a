"""Illumination vectors, colour temperatures and gains.

A vector is a gray card's mean 8-bit R, G and B, and a gain multiplies 8-bit values, as in the
gray-card paper. Under a power-law tone curve that is the same as a gain in linear light.
"""

from typing import cast

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sillnet_edge.support.arrays import Floats, Pixels

GAMMA = 2.2
DAYLIGHT = 6504.0  # kelvin: what an sRGB picture shows as neutral
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_COLDEST, _HOTTEST = 1000, 25_000
_LEVELS = np.arange(256, dtype=np.float32)[:, None, None]


def _planckian(kelvin: ArrayLike) -> tuple[Floats, Floats]:
    """A black body's CIE 1960 u and v, by Krystek's approximation."""
    t = np.asarray(kelvin, np.float64)
    u = np.polyval([1.28641212e-7, 1.54118254e-4, 0.860117757], t)
    v = np.polyval([4.20481691e-8, 4.22806245e-5, 0.317398726], t)
    u /= np.polyval([7.08145163e-7, 8.42420235e-4, 1], t)
    v /= np.polyval([1.61456053e-7, -2.89741816e-5, 1], t)
    return np.asarray(u, np.float32), np.asarray(v, np.float32)


def black_body(kelvin: float, luminance: float = 0.18) -> Floats:
    """The vector of a card under this light, in a camera balanced for daylight."""
    u, v = map(float, _planckian(kelvin))
    xyz = np.array([1.5 * u / v, 1, (4 - u - 10 * v) / (2 * v)]) * luminance
    return np.asarray(255 * np.linalg.solve(_TO_XYZ, xyz).clip(1e-4) ** (1 / GAMMA), np.float32)


def colour_temperature(rgb: ArrayLike, white_balance: float = DAYLIGHT) -> int:
    """Of the nearest black body, in kelvin. `white_balance` is what the camera shows as neutral."""
    x, y, z = _TO_XYZ @ (np.asarray(rgb, float) / 255) ** GAMMA
    scale = x + 15 * y + 3 * z
    mireds = np.linspace(1e6 / _HOTTEST, 1e6 / _COLDEST, 4000)
    u, v = _planckian(1e6 / mireds)
    apparent = mireds[np.hypot(u - 4 * x / scale, v - 6 * y / scale).argmin()]
    actual = apparent + 1e6 / white_balance - 1e6 / DAYLIGHT
    return round(float(1e6 / np.clip(actual, mireds[0], mireds[-1])))


def tint(rgb: ArrayLike) -> Floats:
    """A light's colour alone: its channels average 1."""
    levels = np.maximum(np.asarray(rgb, np.float32), 1e-3)
    return np.asarray(levels / levels.mean(-1, keepdims=True), np.float32)


def gains_towards(rgb: ArrayLike, reference: ArrayLike | None = None) -> Floats:
    """They give a card the reference's colour, or make it neutral, and keep its brightness."""
    return tint((1, 1, 1) if reference is None else reference) / tint(rgb)


def apply_gains(picture: Pixels, gains: ArrayLike) -> Pixels:
    table = (_LEVELS * np.asarray(gains, np.float32)).round().clip(0, 255).astype(np.uint8)
    return cast(Pixels, cv2.LUT(picture, table))
