"""Takes crops of one thing from a source, for `capture` and `enroll --camera`."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from sillnet_edge.calibration.colour import apply_gains, gains_towards
from sillnet_edge.calibration.profiles import Profile
from sillnet_edge.data.examples import Example, length_note
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.finding import regions
from sillnet_edge.runtime.finding.interface import Finder, Proposal
from sillnet_edge.runtime.finding.suppression import WORTH_SHOWING
from sillnet_edge.runtime.recognition.pose import View, length_of
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.sources.choice import open_source
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.runtime.sources.modes import CameraOptions
from sillnet_edge.store.atomic import unused_path
from sillnet_edge.store.manifest import WIDTHS
from sillnet_edge.support.names import clean_name
from sillnet_edge.vision.crop import CropRule, plain_part
from sillnet_edge.vision.foreground import sides_touched
from sillnet_edge.vision.geometry import Box

logger = logging.getLogger(__name__)

_SETTLING_SECONDS = 1.0  # for auto exposure
_INTERVAL_SECONDS = 0.3
_PATIENCE_FRAMES = 300


def take_crops(
    source: Source, region: regions.Region, count: int, finder: Finder | None = None
) -> Iterator[Example]:
    """Crops spaced in time, so that they differ. Of several things, the large, central one."""
    region = regions.parse_region(region)
    regions.require_finder(region, finder)
    due, taken, fruitless = None, 0, 0
    for frame in source:
        if frame is not None:
            due = due or frame.time + _SETTLING_SECONDS * source.live
            if source.sequential and frame.time < due:
                continue
        subject = frame and _subject(frame, region, finder)
        if frame is None or subject is None:
            if (fruitless := fruitless + 1) > _PATIENCE_FRAMES:
                break
            continue
        taken, due = taken + 1, frame.time + _INTERVAL_SECONDS
        logger.info("Picture %d of %d, at %s", taken, count, list(subject.box))
        crop = CropRule(0).patch(frame.rgb, subject.box).copy()
        yield Example(crop, length=_length(frame, subject.box, region))
        if taken == count:
            return
    if not taken:
        raise InputError("nothing was found to take pictures of: hold it nearer, or give --region")


def _length(frame: Frame, box: Box, region: regions.Region) -> float | None:
    if frame.depth is None:
        return None
    if region not in ("auto", "depth"):  # a fixed region, with the thing somewhere in it
        if (part := plain_part(box.within(frame.rgb))) is None:
            return None
        box = Box(*np.add(part, box[:2] * 2).tolist())
    length = length_of(box, View(frame.rgb, frame.depth, frame.intrinsics))
    return length if length and WIDTHS[0] <= length <= WIDTHS[1] else None


def _subject(frame: Frame, region: regions.Region, finder: Finder | None) -> Proposal | None:
    height, width = frame.rgb.shape[:2]
    depth = None if frame.depth is None else np.asarray(frame.depth)
    proposals = regions.propose(region, frame.rgb, depth, finder)
    proposals = [p for p in proposals if p.confidence >= WORTH_SHOWING]

    def prominence(proposal: Proposal) -> tuple[bool, float]:
        """What runs out of the frame is the room, or is cut off."""
        box, (x, y) = proposal.box, proposal.box.centre
        off_centre = abs(x / width - 0.5) + abs(y / height - 0.5)
        is_whole = not sides_touched(box, width, height)
        return is_whole, float(proposal.confidence**2 * box.area**0.5 / (0.2 + off_centre))

    return max(proposals, key=prominence, default=None)


def live_crops(
    model: Path,
    source: str | None,
    camera: str | None,
    serial: str | None,
    region: str,
    count: int,
    light: str | None = None,
) -> list[Example]:
    """Crops for `enroll`, cut and corrected as `run` will."""
    with Recognizer(model, backend="cpu", light=light) as recognizer:
        options = CameraOptions(serial).under(recognizer.stream.profile, camera)
        with open_source(source, camera, options) as opened:
            crops = take_crops(opened, region, count, recognizer.engine.networks.finder)
            return [c._replace(pixels=recognizer.stream.corrected(c.pixels)) for c in crops]


def capture(
    name: str,
    source: Source,
    data: Path,
    region: regions.Region = "centre",
    count: int = 20,
    light: Profile | None = None,
) -> list[Path]:
    """Saves photos into data/name, ready for `train`. With `light`, they are corrected to neutral."""
    name = clean_name(name)
    if "/" in name or "\\" in name or name.startswith("."):
        raise InputError(f"{name!r} cannot name a folder: leave out slashes and a leading dot")
    saved = []
    for number, crop in enumerate(take_crops(source, region, count), 1):
        (data / name).mkdir(parents=True, exist_ok=True)
        saved.append(unused_path(data / name / f"{number:04d}.jpg"))
        rgb = apply_gains(crop.pixels, gains_towards(light.rgb)) if light else crop.pixels
        Image.fromarray(rgb).save(
            saved[-1], quality=95, subsampling=0, comment=length_note(crop.length)
        )
    return saved
