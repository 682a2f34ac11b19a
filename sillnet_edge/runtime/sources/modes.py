"""Resolutions and frame rates, and which to take from those that a camera offers."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sillnet_edge.calibration.profiles import Profile
from sillnet_edge.errors import InputError
from sillnet_edge.support.arrays import Pixels

_STEADY_FPS = 30
_WIDE = 16 / 9
_HEADROOM = 0.7  # of a frame's time; the rest is for naming and for outputs


class Mode(NamedTuple):
    width: int
    height: int
    fps: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}@{self.fps}"

    @property
    def pixel_rate(self) -> int:
        return self.width * self.height * self.fps


@dataclass(frozen=True)
class CameraOptions:
    serial: str | None = None
    resolution: str | None = None  # as 1280x720
    fps: int | None = None
    record: Path | None = None  # a .db3, for a RealSense
    one_of: int = 1  # sources, which share the consumer
    pixel_rate: float = 1280 * 720 * 30  # the most that the consumer keeps up with, per second
    work: Callable[[Pixels], object] | None = None  # the consumer's; a trial of it sets that rate
    profile: Profile | None = None  # its settings replace auto exposure and white balance

    def under(self, profile: Profile | None, camera: str | None) -> "CameraOptions":
        """With the settings under which the profile's gains hold."""
        if not (profile and camera):
            return self
        if profile.settings is None:
            raise InputError(
                f"that light was measured from {profile.source}, so it has no camera settings: "
                "calibrate it with --camera d435i"
            )
        return replace(self, profile=profile)

    def size(self) -> tuple[int, int] | None:
        if self.resolution is None:
            return None
        if not (match := re.fullmatch(r"(\d+)[xX](\d+)", self.resolution)):
            raise InputError(f"{self.resolution!r} is not a resolution: write it as 1280x720")
        return int(match[1]), int(match[2])


def choose_mode(offered: Collection[Mode], options: CameraOptions, link_rate: float) -> Mode:
    """The largest 16:9 mode at 30 fps that can be sustained; 4:3 modes crop the field of view."""
    size = options.size()
    fitting = [m for m in offered if size in (None, m[:2]) and options.fps in (None, m.fps)]
    if not fitting:
        raise InputError(f"the camera has no such mode: it offers {describe_modes(offered)}")
    limit = min(options.pixel_rate, link_rate)
    sustained = [m for m in fitting if m.pixel_rate <= limit]
    return max(
        sustained or [min(fitting, key=lambda m: m.pixel_rate)],
        key=lambda m: (
            -abs(m.fps - _STEADY_FPS),
            abs(m.width / m.height - _WIDE) < 0.03,
            m.pixel_rate,
        ),
    )


def sustained_pixel_rate(mode: Mode, seconds: Sequence[float]) -> float:
    """From the time that each frame of a trial in `mode` took."""
    return _HEADROOM * mode.width * mode.height / min(seconds)


def describe_modes(modes: Collection[Mode]) -> str:
    sizes = sorted({mode[:2] for mode in modes})
    return ", ".join(
        f"{width}x{height}@"
        + "/".join(str(m.fps) for m in sorted(modes) if m[:2] == (width, height))
        for width, height in sizes
    )
