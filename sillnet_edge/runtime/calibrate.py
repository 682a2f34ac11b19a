"""The `calibrate` command: measure a gray card from a source, and keep the light as a profile."""

import io
import logging
import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from msgspec.structs import replace
from PIL import Image, ImageDraw

from sillnet_edge.calibration.card import measure
from sillnet_edge.calibration.card_finder import find_card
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
from sillnet_edge.store.atomic import write_atomically
from sillnet_edge.store.folder import Folder
from sillnet_edge.support.arguments import require_count
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.progress import track
from sillnet_edge.vision.geometry import Box, parse_box

logger = logging.getLogger(__name__)

PATCH_PICTURE = "last-card.jpg"
_PICTURE_SIDE = 960


def calibrate(
    name: str,
    model: Folder = "model",
    *,
    source: Folder | None = None,
    camera: str | None = None,
    serial: str | None = None,
    roi: str | Sequence[int] | None = None,
    frames: int = 100,
) -> Profile:
    """`model` need not hold a model yet. A profile of the same name is replaced."""
    name, card = light_name(name), None if roi is None else parse_box(roi)
    require_count("frames", frames, 1)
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
        pictures = opened.frames(frames)
        first = next(pictures)
        card = card or find_card(first)
        logger.info("Measuring the card at %s", card.as_option())
        rgb, count = measure(track(chain([first], pictures), "Measuring", frames), card)
    cct = colour_temperature(rgb, settings.white_balance if settings else DAYLIGHT)
    ratio = settings.exposure / first_exposure if settings and first_exposure else 1.0
    profile = Profile(
        rgb, cct, count, origin, round(time.time()), serial, settings, ratio, card.as_option()
    )
    with changing_profiles(model, f"calibrate {name}") as profiles:
        profiles[name] = profile
        write_atomically(Path(model, PATCH_PICTURE), _with_patch_marked(first, card))
    return profile


def _with_patch_marked(frame: Pixels, card: Box) -> bytes:
    picture, width = Image.fromarray(frame), 1 + len(frame) // 200
    corners = card.x1 - width, card.y1 - width, card.x2 + width - 1, card.y2 + width - 1
    ImageDraw.Draw(picture).rectangle(corners, outline="#19d36b", width=width)
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()


def _locked_settings(profiles: list[Profile], serial: str) -> Settings | None:
    """What this camera's first profile locked, even if that one has since been removed."""
    for profile in profiles:
        if profile.settings and profile.serial == serial:
            exposure = profile.settings.exposure / profile.exposure_ratio
            return replace(profile.settings, exposure=round(exposure, 3))
    return None
