"""Light profiles. They have a file of their own, so they can precede a model and outlast it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from sillnet_edge.calibration.colour import GAMMA, gains_towards
from sillnet_edge.errors import InputError
from sillnet_edge.store.atomic import read_versioned, to_json
from sillnet_edge.store.change import changing
from sillnet_edge.store.folder import Folder
from sillnet_edge.store.manifest import LIGHTS, Vector
from sillnet_edge.support.names import clean_name

_FORMAT = 1
_Positive = Annotated[float, Meta(gt=0)]


class Settings(Struct, frozen=True):
    """A camera's manual settings."""

    exposure: _Positive  # in the RealSense's units of 100 µs
    gain: float
    white_balance: _Positive  # kelvin
    mains: Literal[50, 60] = 60  # hertz: exposures are whole cycles of its flicker
    others: dict[str, float] = field(default_factory=dict)  # brightness, contrast, gamma and so on


class Profile(Struct, frozen=True):
    rgb: Vector
    cct: int
    frames: int
    source: str  # the camera with its serial number and mode, or the file's name
    time: int  # Unix seconds
    serial: str | None = None
    settings: Settings | None = None  # None if it was measured from a file
    exposure_ratio: _Positive = 1.0  # its exposure over that of the camera's first profile
    roi: str | None = None  # X,Y,W,H of the patch that was measured

    @property
    def vector(self) -> list[float]:
        """What the card would read at the first profile's exposure, if nothing clipped."""
        return [float(level / self.exposure_ratio ** (1 / GAMMA)) for level in self.rgb]

    def as_json(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "rgb": list(self.rgb),
            "gains": [round(gain, 4) for gain in gains_towards(self.rgb).tolist()],
            "cct": self.cct,
            "frames": self.frames,
            "vector": [round(level, 2) for level in self.vector],
            "source": self.source,
            "roi": self.roi,
            "settings": settings
            and {
                "exposure": settings.exposure,
                "gain": settings.gain,
                "white_balance": settings.white_balance,
                **settings.others,
            },
        }


class _Stored(Struct):
    format: int
    profiles: dict[str, Profile]


def light_name(text: str) -> str:
    return clean_name(text, "light")


def load_profiles(folder: Folder = "model") -> dict[str, Profile]:
    """By name, oldest first."""
    path = Path(folder, LIGHTS)
    profiles = read_versioned(path, _Stored, _FORMAT).profiles if path.exists() else {}
    return {light_name(name): profile for name, profile in profiles.items()}


def find_profile(name: str, folder: Folder) -> Profile:
    return pick_profile(name, load_profiles(folder), folder)


def pick_profile(name: str, profiles: dict[str, Profile], folder: Folder) -> Profile:
    if (profile := profiles.get(light_name(name))) is None:
        remedy = f"it has {', '.join(profiles)}" if profiles else "run sillnet-edge calibrate"
        raise InputError(f"{folder} has no light profile {name!r}: {remedy}")
    return profile


def site_vectors(folder: Folder) -> list[list[float]]:
    return [profile.vector for profile in load_profiles(folder).values()]


@contextmanager
def changing_profiles(folder: Folder, action: str) -> Iterator[dict[str, Profile]]:
    with changing(folder) as change:
        profiles = load_profiles(folder)
        yield profiles
        change.set_lights(to_json(_Stored(_FORMAT, profiles)))
        change.commit_lights(action)


def remove_profile(name: str, model: Folder = "model") -> None:
    find_profile(name, model)
    with changing_profiles(model, f"calibrate {light_name(name)} --remove") as profiles:
        profiles.pop(light_name(name), None)
