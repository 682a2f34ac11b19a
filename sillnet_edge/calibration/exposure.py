"""Searches for a camera's manual settings. Those that auto mode uses cannot be read."""

import logging
from collections.abc import Callable, Iterator
from math import log
from typing import Literal, NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace

from sillnet_edge.calibration.card import MID_GRAY, Patch
from sillnet_edge.calibration.card_finder import find_card
from sillnet_edge.calibration.colour import GAMMA
from sillnet_edge.calibration.profiles import Settings
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.geometry import Box

logger = logging.getLogger(__name__)

EXPOSURE_UNITS_PER_SECOND = 10_000
SETTLING_FRAMES = 10  # a new exposure takes up to six frames to show
_LOOKED_AT = 3
_CLOSE_ENOUGH = 0.1  # to mid gray, as a share of it
_REUSABLE = (45, 235)  # levels at which a later light keeps the first profile's exposure
_BALANCED = 0.02  # the log of red over blue
_BALANCE_PER_MIRED = 0.0026  # how far that moves, at a first guess
_LONGEST_STEP = 8.0
_TRIES = 6
_FLICKER = 0.01  # the change of level between frames, as a share
_FINDABLE = (30, 225)  # levels of the frame's middle at which a card can be found


class Range(NamedTuple):
    low: float
    high: float
    step: float

    def nearest(self, value: float) -> float:
        steps = round((min(max(value, self.low), self.high) - self.low) / (self.step or 1))
        return self.low + steps * (self.step or 1)


class Controls(NamedTuple):
    exposure: Range  # up to one frame's time
    gain: Range
    white_balance: Range
    defaults: Settings


class Camera(Protocol):
    @property
    def controls(self) -> Controls: ...

    def apply(self, settings: Settings) -> Settings:
        """Returns them as the camera rounded them."""

    def frames(self, count: int) -> Iterator[Pixels]: ...


def _cycle(mains: int) -> float:
    """A lamp peaks twice in each cycle of the mains."""
    return EXPOSURE_UNITS_PER_SECOND / (2 * mains)


def flicker_free(exposure: float, mains: int, limits: Range) -> float:
    """Whole cycles of a lamp's flicker, once the exposure is long enough for one."""
    cycle = _cycle(mains)
    if exposure >= 0.7 * cycle and cycle <= limits.high:
        exposure = min(max(1, round(exposure / cycle)), (limits.high + 0.5) // cycle) * cycle
    return limits.nearest(exposure)


def exposure_step(level: float, clipped: bool, target: float = MID_GRAY) -> float:
    """The factor that should bring this level to the target."""
    factor = (target / max(level, 1)) ** GAMMA
    return float(
        np.clip(min(factor, 1 / 4) if clipped else factor, 1 / _LONGEST_STEP, _LONGEST_STEP)
    )


class Search:
    """Each trial is measured on frames, since the camera's tone curve is not documented."""

    card: Box

    def __init__(self, camera: Camera, card: Box | None) -> None:
        """Without `card`, it is found in the frames."""
        self._camera, self._controls, self._given = camera, camera.controls, card
        self._ripples: dict[Literal[50, 60], float] = {}

    def first(self) -> Settings:
        """Exposure, then gain if the light is dim, then white balance, then exposure again."""
        defaults = self._controls.defaults
        exposure = flicker_free(defaults.exposure, defaults.mains, self._controls.exposure)
        self._start(replace(defaults, exposure=exposure))
        self._expose()
        self._raise_gain()
        self._balance()
        self._expose()
        return self._settings

    def later(self, locked: Settings) -> Settings:
        """The same settings, or another exposure if the card would clip or vanish."""
        self._start(locked)
        if self._settings.exposure != locked.exposure:  # moved so that the card could be found
            self._try(locked)
        if self._patch.is_clipped or not _REUSABLE[0] <= self._level <= _REUSABLE[1]:
            self._expose()
        return self._settings

    def _start(self, settings: Settings) -> None:
        self._area = self._given
        self._try(settings)
        if self._given is None and not _FINDABLE[0] <= self._level <= _FINDABLE[1]:
            self._expose()
        self._area = self.card = self._given or find_card(self._frame)
        self._patch = Patch.of(self._frame, self.card)

    @property
    def _level(self) -> float:
        """Under a strongly coloured light, the strongest channel must stay clear of clipping."""
        return float(max(self._patch.rgb.mean(), self._patch.rgb.max() / 1.6))

    def _try(self, settings: Settings) -> None:
        self._settings = self._camera.apply(settings)
        frames = list(self._camera.frames(SETTLING_FRAMES + _LOOKED_AT))[SETTLING_FRAMES:]
        self._frame = frames[-1]
        height, width = self._frame.shape[:2]
        area = self._area or Box(width // 3, height // 3, 2 * width // 3, 2 * height // 3)
        patches = [Patch.of(frame, area) for frame in frames]
        self._patch = patches[-1]._replace(rgb=np.mean([patch.rgb for patch in patches], 0))
        self._learn_mains([float(patch.rgb.mean()) for patch in patches])
        logger.debug("%s gives %s", self._settings, self._patch.rgb)

    def _learn_mains(self, levels: list[float]) -> None:
        """If whole cycles of one frequency still flicker, the lamps are on the other."""
        mains = self._settings.mains
        cycles = self._settings.exposure / _cycle(mains)
        if round(cycles) and abs(cycles - round(cycles)) < 0.02 and not self._patch.is_clipped:
            self._ripples[mains] = float(np.ptp(levels) / max(*levels, MID_GRAY / 2))
            other: Literal[50, 60] = 50 if mains == 60 else 60
            if self._ripples[mains] > self._ripples.get(other, _FLICKER):
                self._settings = replace(self._settings, mains=other)

    def _adjust(self, name: str, propose: Callable[[], float | None]) -> None:
        """Until `propose` is content, or comes back to a value that was tried."""
        tried = {getattr(self._settings, name)}
        while len(tried) <= _TRIES and (value := propose()) is not None and value not in tried:
            tried.add(value)
            self._try(replace(self._settings, **{name: value}))

    def _expose(self) -> None:
        def propose() -> float | None:
            clipped = self._patch.is_clipped
            if abs(self._level / MID_GRAY - 1) <= _CLOSE_ENOUGH and not clipped:
                wanted = self._settings.exposure
            else:
                wanted = self._settings.exposure * exposure_step(self._level, clipped)
            return flicker_free(wanted, self._settings.mains, self._controls.exposure)

        self._adjust("exposure", propose)

    def _raise_gain(self) -> None:
        limits = self._controls.gain

        def propose() -> float | None:
            is_dim = self._level < 0.8 * MID_GRAY
            more = self._settings.gain + (limits.high - limits.low) / 4
            return limits.nearest(more) if is_dim else None

        self._adjust("gain", propose)

    def _balance(self) -> None:
        """A secant search in mireds. Gains remove whatever cast is left."""
        history: list[tuple[float, float]] = []

        def propose() -> float | None:
            red, _, blue = np.maximum(self._patch.rgb, 1).tolist()
            mireds, warmth = 1e6 / self._settings.white_balance, log(red / blue)
            slope = -_BALANCE_PER_MIRED
            if history and history[-1][0] != mireds:
                slope = min((warmth - history[-1][1]) / (mireds - history[-1][0]), slope / 4)
            history.append((mireds, warmth))
            if abs(warmth) < _BALANCED or len(history) > 3:
                return None
            return self._controls.white_balance.nearest(1e6 / max(mireds - warmth / slope, 1))

        self._adjust("white_balance", propose)
