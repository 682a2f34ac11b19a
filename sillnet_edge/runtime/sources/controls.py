"""A RealSense's colour options: auto or manual, set at each connection, and put back at the end."""

import logging
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from sillnet_edge.calibration.exposure import EXPOSURE_UNITS_PER_SECOND, Controls, Range
from sillnet_edge.calibration.profiles import Settings
from sillnet_edge.errors import InputError

logger = logging.getLogger(__name__)

# With exposure priority on, the frame rate falls in dim light.
_AUTO = {"auto_exposure_priority": 0, "enable_auto_white_balance": 1, "enable_auto_exposure": 1}
_MANUAL = ("exposure", "gain", "white_balance")
_OTHERS = (
    *("brightness", "contrast", "gamma", "hue", "saturation", "sharpness"),
    *("backlight_compensation", "power_line_frequency"),
)


class ColourOptions:
    """Options outlive a process but not an unplugging, so all are set at each connection."""

    def __init__(self, rs: Any, settings: Settings | None) -> None:
        self._rs, self._settings = rs, settings
        self._sensor: Any = None
        self._as_found: dict[str, float] = {}
        self._refused: set[str] = set()
        self._lock = threading.Lock()  # a reconnection comes from another thread

    def attach(self, device: Any) -> bool:
        """Returns whether anything changed, which takes some frames to show."""
        with self._lock:
            self._sensor = next(
                sensor
                for sensor in device.query_sensors()
                if any(
                    p.stream_type() == self._rs.stream.color for p in sensor.get_stream_profiles()
                )
            )
            # Writing a value switches its auto mode off, so the switches go back last.
            self._as_found = self._read((*_OTHERS, *_MANUAL, *_AUTO))
            wanted = self._factory_settings()
            wanted |= _AUTO if self._settings is None else _as_options(self._settings)
            self._write(wanted)
            return any(self._as_found.get(name, value) != value for name, value in wanted.items())

    def controls(self, fps: float) -> Controls:
        if missing := [name for name in _MANUAL if not self._has(name)]:
            raise InputError(f"this camera has no manual {missing[0].replace('_', ' ')}")
        limits = list(map(self._range, _MANUAL))
        exposure, gain, balance = (Range(r.min, r.max, r.step) for r in limits)
        longest = min(exposure.high, EXPOSURE_UNITS_PER_SECOND / fps)
        others = self._factory_settings()
        defaults = Settings(limits[0].default, limits[1].default, limits[2].default, others=others)
        return Controls(exposure._replace(high=longest), gain, balance, defaults)

    def apply(self, settings: Settings) -> Settings:
        """Returns them as the camera rounded them. If it is away, it gets them on its return."""
        with self._lock:
            before = _as_options(self._settings) if self._settings else {}
            self._settings = settings
            self._write({k: v for k, v in _as_options(settings).items() if before.get(k) != v})
            return replace(settings, **self._read(_MANUAL))

    def restore(self) -> None:
        with self._lock:
            now = self._read(tuple(self._as_found))
            # What cannot be read is on an unplugged camera, which resets itself.
            self._write(
                {k: self._as_found[k] for k in now if now[k] != self._as_found[k] or k in _AUTO}
            )
            # A recording stays open, and locked, while its sensor is held.
            self._sensor, self._as_found = None, {}

    def _has(self, name: str) -> bool:
        return self._sensor is not None and bool(
            self._sensor.supports(getattr(self._rs.option, name))
        )

    def _range(self, name: str) -> Any:
        return self._sensor.get_option_range(getattr(self._rs.option, name))

    def _takes(self, name: str, value: float) -> bool:
        limits = self._range(name)
        return bool(limits.min <= value <= limits.max)

    def _factory_settings(self) -> dict[str, float]:
        defaults = {name: self._range(name).default for name in _OTHERS if name in self._as_found}
        return {name: value for name, value in defaults.items() if self._takes(name, value)}

    def _read(self, names: tuple[str, ...]) -> dict[str, float]:
        values = {}
        for name in filter(self._has, names):
            with suppress(RuntimeError):
                values[name] = self._sensor.get_option(getattr(self._rs.option, name))
        return values

    def _write(self, values: Mapping[str, float]) -> None:
        for name in filter(self._has, values):
            try:
                # A D435i has power_line_frequency at 3, automatic, and takes only 0 to 2. So a 3
                # is neither written nor changed, since it could not be put back.
                found = self._as_found.get(name, values[name])
                if name not in _OTHERS or all(self._takes(name, v) for v in (found, values[name])):
                    self._sensor.set_option(getattr(self._rs.option, name), values[name])
            except RuntimeError as error:
                if name not in self._refused:
                    logger.warning("The camera refuses %s = %g (%s)", name, values[name], error)
                self._refused.add(name)


def _as_options(settings: Settings) -> dict[str, float]:
    others = {name: settings.others[name] for name in _OTHERS if name in settings.others}
    return dict.fromkeys(_AUTO, 0.0) | others | {name: getattr(settings, name) for name in _MANUAL}
