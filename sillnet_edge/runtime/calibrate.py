"""The `calibrate` command: measure a gray card from a source, and keep the light as a profile."""

import logging
import time
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from sillnet_edge.calibration.card import find_card, measure
from sillnet_edge.calibration.colour import DAYLIGHT, colour_temperature
from sillnet_edge.calibration.exposure import Search
from sillnet_edge.calibration.profiles import (
    Profile,
    Settings,
    changing_profiles,
    light_name,
    load_profiles,
)
from sillnet_edge.runtime.sources.choice import open_source
from sillnet_edge.runtime.sources.modes import CameraOptions
from sillnet_edge.runtime.sources.realsense import RealSense
from sillnet_edge.store.folder import Folder
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.progress import track
from sillnet_edge.vision.geometry import Box, parse_box

logger = logging.getLogger(__name__)


def calibrate(
    name: str,
    model: Folder = "model",
    *,
    source: Folder | None = None,
    camera: str | None = None,
    serial: str | None = None,
    roi: str | Box | None = None,
    frames: int = 100,
) -> Profile:
    """`model` need not hold a model yet. A profile of the same name is replaced."""
    name, card = light_name(name), None if roi is None else parse_box(roi)
    others = [profile for other, profile in load_profiles(model).items() if other != name]
    settings: Settings | None = None
    with open_source(source, camera, CameraOptions(serial)) as opened:
        if opened.live:
            logger.info(
                "Stand the card where the things will be, facing the camera, and keep clear"
            )
        serial, first_exposure = None, None
        origin = opened.description or Path(str(source)).name
        if isinstance(opened, RealSense):
            serial, search = opened.serial, Search(opened, card)
            locked = _locked_settings(others, serial)
            settings = search.later(locked) if locked else search.first()
            card, first_exposure = search.card, (locked or settings).exposure
        pictures: Iterator[Pixels] = opened.frames(frames)
        if card is None:
            card = find_card(first := next(pictures))
            pictures = chain([first], pictures)
        logger.info("Measuring the card at %s", card.as_option())
        rgb, count = measure(track(islice(pictures, frames), "Measuring", frames), card)
    cct = colour_temperature(rgb, settings.white_balance if settings else DAYLIGHT)
    ratio = settings.exposure / first_exposure if settings and first_exposure else 1.0
    profile = Profile(rgb, cct, count, origin, round(time.time()), serial, settings, ratio)
    with changing_profiles(model) as profiles:
        profiles[name] = profile
    return profile


def _locked_settings(profiles: list[Profile], serial: str) -> Settings | None:
    """What this camera's first profile locked, even if that one has since been removed."""
    for profile in profiles:
        if profile.settings and profile.serial == serial:
            exposure = profile.settings.exposure / profile.exposure_ratio
            return replace(profile.settings, exposure=round(exposure, 3))
    return None
