"""Relights training pictures: by illumination vectors (the paper's IVAD), or by colour jitter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance

from sillnet_edge.calibration.colour import apply_gains, black_body, tint
from sillnet_edge.store.manifest import Jitter
from sillnet_edge.support.arrays import Floats, Pixels

# Table 1 of the gray-card paper, as lux and kelvin: warm, cool and mixed light at five levels.
_PAPER_LIGHTS = (
    *((180, 3222), (540, 3812), (900, 4205), (1260, 4388), (1620, 4205)),
    *((200, 20397), (600, 15186), (1000, 12769), (1400, 12527), (1800, 11931)),
    *((400, 8058), (1200, 7628), (2000, 7192), (2700, 6607), (3500, 6499)),
)
PAPER_VECTORS = np.stack([black_body(kelvin, 0.18 * lux / 1000) for lux, kelvin in _PAPER_LIGHTS])
_OFF_LOCUS = 0.06  # tubes and LEDs are greener or pinker than a black body
_SITE_SHARE = 1 / 3
_WIDEST_RATIO = 5.0


@dataclass(frozen=True)
class Lighting:
    site: Sequence[Sequence[float]] = ()  # the vectors of the light profiles
    jitter: Jitter | None = None  # takes the place of the built-in lights

    def ratios(self, count: int, random: np.random.Generator) -> Floats:
        """`count` gains from one built-in light to another, and then some more for the site.

        The first `count` are the same with and without profiles, so calibrating only adds.
        """
        built_in, on_site = random.spawn(2)
        ratios = _between(PAPER_VECTORS, count, built_in)
        ratios *= np.exp(built_in.normal(0, _OFF_LOCUS, ratios.shape))
        if len(self.site):
            vectors = np.array(self.site, np.float32)
            # Drawings and phone photos are neutral, so one profile already makes a ratio.
            vectors = np.vstack([vectors, np.full((1, 3), vectors.mean(), np.float32)])
            extra = _between(vectors, max(1, round(count * _SITE_SHARE)), on_site)
            ratios = np.vstack([ratios, extra])
        return np.asarray(ratios.clip(1 / _WIDEST_RATIO, _WIDEST_RATIO), np.float32)

    def casts(self, count: int, random: np.random.Generator) -> Floats:
        """The ratios' colours alone, for pictures whose exposure the renderer has varied."""
        colours = tint(self.ratios(count, random))
        return np.asarray(colours / colours.max(1, keepdims=True), np.float32)

    def relight(self, picture: Pixels, ratio: Floats, random: np.random.Generator) -> Pixels:
        return (
            jittered(picture, self.jitter, random) if self.jitter else apply_gains(picture, ratio)
        )


def _between(vectors: Floats, count: int, random: np.random.Generator) -> Floats:
    source = random.integers(len(vectors), size=count)
    target = (source + random.integers(1, len(vectors), size=count)) % len(vectors)
    return np.asarray(vectors[target] / np.maximum(vectors[source], 1), np.float32)


def jittered(picture: Pixels, jitter: Jitter, random: np.random.Generator) -> Pixels:
    """With the ranges of torchvision's ColorJitter, which a device without torch cannot call."""
    image = Image.fromarray(picture)
    for enhancer, reach in (
        (ImageEnhance.Brightness, jitter.brightness),
        (ImageEnhance.Contrast, jitter.contrast),
        (ImageEnhance.Color, jitter.saturation),
    ):
        image = enhancer(image).enhance(random.uniform(max(0, 1 - reach), 1 + reach))
    hsv = np.array(image.convert("HSV"))
    hsv[..., 0] += np.uint8(round(random.uniform(-jitter.hue, jitter.hue) * 255) % 256)
    return np.asarray(Image.frombytes("HSV", image.size, hsv.tobytes()).convert("RGB"))
