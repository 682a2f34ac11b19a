"""Draws the light profiles among the built-in lights."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from sillnet_edge.calibration.colour import black_body, tint
from sillnet_edge.calibration.profiles import Profile
from sillnet_edge.calibration.relighting import PAPER_VECTORS
from sillnet_edge.vision.fonts import label_font

_WIDTH, _HEIGHT, _MARGIN = 900, 560, 70
_MARKED_KELVINS = (2500, 3200, 4000, 5000, 6500, 10_000, 20_000)


def _place(vectors: ArrayLike) -> np.typing.NDArray[np.float64]:
    """Blue over red across, and green over the other two upwards, as logs."""
    red, green, blue = np.log(np.maximum(np.asarray(vectors, float), 1)).T
    return np.stack([blue - red, (red + blue) / 2 - green], -1)


def plot_profiles(profiles: Mapping[str, Profile]) -> Image.Image:
    locus = [black_body(1e6 / mireds) for mireds in np.linspace(50, 400, 40)]
    everything = _place(np.vstack([*locus, *(profile.rgb for profile in profiles.values())]))
    low, high = everything.min(0) - 0.08, everything.max(0) + 0.08

    def at(vector: ArrayLike) -> tuple[float, float]:
        room = np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN
        x, y = (_MARGIN + (_place(vector) - low) / (high - low) * room).tolist()
        return x, y

    sheet = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    pen, small, large = ImageDraw.Draw(sheet), label_font(13), label_font(16)
    pen.line([at(vector) for vector in locus], "#bbb", 2)
    for vector in PAPER_VECTORS:
        pen.circle(at(vector), 3, "#888")
    for kelvin in _MARKED_KELVINS:
        x, y = at(black_body(kelvin))
        pen.text((x, y + 10), f"{kelvin} K", "#888", small, "mt")
    for name, profile in profiles.items():
        x, y = at(profile.rgb)
        colour = tuple(min(255, round(170 * share)) for share in tint(profile.rgb).tolist())
        pen.circle((x, y), 11, colour, "black")
        pen.text(
            (x, y - 15), f"{name[:30]} (level {np.mean(profile.vector):.0f})", "black", large, "mb"
        )
    caption = (
        "Light as the camera sees it: warm to cool across, greener above. Dots: built-in lights."
    )
    pen.text((_WIDTH / 2, _HEIGHT - 22), caption, "black", small, "mm")
    return sheet
