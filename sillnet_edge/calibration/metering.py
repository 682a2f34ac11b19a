"""Exposes again when frames under a profile's manual settings clip or go dark."""

import logging

import numpy as np
from msgspec.structs import replace

from sillnet_edge.calibration.colour import GAMMA
from sillnet_edge.calibration.exposure import SETTLING_FRAMES, Camera, exposure_step, flicker_free
from sillnet_edge.calibration.profiles import Settings
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.geometry import Box

logger = logging.getLogger(__name__)

_CLIPPED_LEVEL, _MOST_CLIPPED = 253, 0.2
_DARK, _GOOD, _BRIGHT = 60, 170, 245  # levels of the frame's highlights
_CARD_TO_WHITE = 1.45  # so that a card at 118 counts as good


class Metering:
    def __init__(self, camera: Camera, calibrated: Settings, card: Box | None) -> None:
        self._camera, self._calibrated, self._card = camera, calibrated, card
        self._settings, self._limits = calibrated, camera.controls.exposure
        self._waiting = SETTLING_FRAMES

    def pause(self) -> None:
        """Frames stopped. After a reconnection, the settings take time to show again."""
        self._waiting = SETTLING_FRAMES

    def update(self, rgb: Pixels) -> float | None:
        """This frame's exposure over the profile's, or None while that is not known."""
        if self._waiting:
            self._waiting -= 1
            return None
        now = self._settings.exposure
        wanted = self._wanted(rgb)
        if wanted != self._calibrated.exposure:
            wanted = flicker_free(wanted, self._calibrated.mains, self._limits)
        if abs(wanted / now - 1) > 0.05:
            logger.info("Exposing again: %g ms in place of %g", wanted / 10, now / 10)
            self._settings = self._camera.apply(replace(self._calibrated, exposure=wanted))
            self._waiting = SETTLING_FRAMES
        return now / self._calibrated.exposure

    def _wanted(self, rgb: Pixels) -> float:
        now, home = self._settings.exposure, self._calibrated.exposure
        # A card speaks for the light on the things, whatever lamps or windows are in view.
        levels = (self._card.within(rgb) if self._card else rgb[::8, ::8]).max(2)
        clipped, to_white = np.mean(levels >= _CLIPPED_LEVEL), _CARD_TO_WHITE if self._card else 1
        highlights = float(np.quantile(levels, 0.995)) * to_white
        if clipped > _MOST_CLIPPED:
            return now / (4 if clipped > 0.6 else 2)
        # Home is tried only if less than half of what counts as clipping would clip there.
        to_home = (home / now) ** (1 / GAMMA)
        if highlights * to_home > 1.3 * _DARK and np.quantile(levels, 0.9) * to_home < _BRIGHT:
            return home
        return now * exposure_step(highlights, False, _GOOD) if highlights < _DARK else now
