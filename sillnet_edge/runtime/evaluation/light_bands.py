"""Sorts photos by the light that they were taken in."""

from bisect import bisect

import numpy as np

from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.resize import stretch

# Each band's name, and the value at which the next begins.
BRIGHTNESS = {"very dark": 30.0, "dark": 60.0, "ordinary": 170.0, "bright": 256.0}
CAST = {"neutral": 1.15, "slight": 1.4, "strong": float("inf")}
UNTOLD = "its colours cannot show one"
_REFLECTIVE = 0.6  # of the brightest channel


def highlights(pixels: Pixels) -> Floats:
    """Of a picture's middle, which is the subject. A bare mark is taken to lie on white."""
    small = stretch(pixels, 64)[19:-19, 19:-19].reshape(-1, pixels.shape[2]).astype(np.float32)
    is_clear = (small[:, 3:] < 128).any(1, keepdims=True)
    colours = np.where(is_clear, 255 * (is_clear.mean() > 0.25), small[:, :3])
    return np.asarray(np.sort(colours, axis=0)[-len(colours) // 50] + 4, np.float32)


def light_bands(rgb: Pixels, own: Floats) -> tuple[str, str]:
    """Brightness is the mean level. Cast is how the highlights differ from the class's `own`."""
    gains = (highlights(rgb) / own)[own > _REFLECTIVE * own.max()]
    cast = _band(CAST, gains.max() / gains.min()) if len(gains) > 1 else UNTOLD
    return _band(BRIGHTNESS, stretch(rgb, 24).mean()), cast


def _band(bands: dict[str, float], value: float) -> str:
    return list(bands)[bisect(list(bands.values()), value)]
