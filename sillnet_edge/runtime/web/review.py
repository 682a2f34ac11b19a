"""Recent crops that were unknown or doubtful, kept until a person says what they are."""

import json
import logging
import os
import secrets
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from sillnet_edge.calibration.colour import apply_gains
from sillnet_edge.runtime.bank.scoring import TAUGHT_UNKNOWN
from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.results import Reading
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.crop import CropRule

logger = logging.getLogger(__name__)

MOST_CROPS, _MOST_IN_A_GROUP, _MOST_TRACKS = 200, 12, 2000
_ALIKE, _SAME = 0.8, 0.98  # cosines
_DOUBTFUL_MERIT, _DOUBTFUL_LEAD = 1.5, 0.05
_FRAMES_TO_COUNT, _THINNEST = 3, 8
_KEPT_SIDE = 192
_BETTER = 1.5  # times the area
_FILES = f"crop-{'[0-9a-f]' * 12}.png"


class Crop(NamedTuple):
    id: str
    group: str
    pixels: Pixels
    embedding: Floats
    network: str  # that the embedding is of
    nearest: str
    reason: str


class _Track(NamedTuple):
    frames: int = 0
    crop: str = ""  # its id
    area: float = 0  # infinite once a person has dealt with it


def _is_doubtful(reading: Reading, detection: Detection) -> bool:
    if reading.label is None:
        # The threshold rises to the cosine of the nearest thing that was taught as unknown.
        is_taught = (reading.reason or "").endswith(TAUGHT_UNKNOWN)
        return not (is_taught and detection.match.threshold > _ALIKE)
    if detection.verification:
        return detection.verification.merit < _DOUBTFUL_MERIT
    return detection.match.score - detection.match.threshold < _DOUBTFUL_LEAD


class Review(Output):
    """In memory alone unless it is given a folder, since frames can show people."""

    def __init__(self, network: Callable[[], str], folder: Path | None = None) -> None:
        self._network, self._folder, self._lock = network, folder, threading.Lock()
        self._crops: dict[str, Crop] = {}  # oldest first
        self._tracks: OrderedDict[Hashable, _Track] = OrderedDict()
        self.version = 0
        if folder:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            for path in sorted(folder.glob(_FILES), key=os.path.getmtime)[-MOST_CROPS:]:
                self._read(path)

    def groups(self) -> list[list[Crop]]:
        """The one that was added to last comes first."""
        groups: dict[str, list[Crop]] = {}
        with self._lock:
            for crop in reversed(self._crops.values()):
                groups.setdefault(crop.group, []).append(crop)
        return list(groups.values())

    def pick(self, ids: Collection[str]) -> list[Crop]:
        with self._lock:
            return [crop for crop in self._crops.values() if crop.id in ids]

    def drop(self, ids: Collection[str]) -> None:
        with self._lock:
            for key, track in self._tracks.items():
                if track.crop in ids:
                    self._tracks[key] = track._replace(area=np.inf)
            for crop in ids:
                self._remove(crop)

    def send(self, update: Update) -> None:
        with self._lock:
            for reading, detection in zip(update.result.objects, update.detections, strict=False):
                key = reading.track or (update.frame.source, reading.box)
                track = self._tracks.pop(key, _Track())
                if _is_doubtful(reading, detection):
                    track = track._replace(frames=track.frames + 1)
                    is_usable = min(np.subtract(reading.box[2:], reading.box[:2])) >= _THINNEST
                    is_steady = track.frames >= _FRAMES_TO_COUNT or not reading.track
                    if is_steady and is_usable and reading.box.area > _BETTER * track.area:
                        self._remove(track.crop)
                        crop = self._add(update, reading, detection.embedding)
                        track = track._replace(crop=crop, area=reading.box.area)
                elif reading.label:  # it only needed a better view
                    self._remove(track.crop)
                    track = _Track() if track.area < np.inf else track
                self._tracks[key] = track
            while len(self._tracks) > _MOST_TRACKS:
                self._tracks.popitem(last=False)

    def _add(self, update: Update, reading: Reading, embedding: Floats) -> str:
        network, name = self._network(), secrets.token_hex(6)
        peers = [
            c for c in self._crops.values() if (c.network, c.nearest) == (network, reading.nearest)
        ]
        cosines = np.array([peer.embedding @ embedding for peer in peers])
        if cosines.max(initial=0) > _SAME:
            return ""
        # It must be like all of a group, or a chain of near misses would join two things.
        unlike = {
            peer.group for peer, cosine in zip(peers, cosines, strict=True) if cosine < _ALIKE
        }
        group = next((peer.group for peer in peers if peer.group not in unlike), name)
        patch = Image.fromarray(CropRule(0).patch(update.frame.rgb, reading.box))
        patch.thumbnail((_KEPT_SIDE, _KEPT_SIDE))
        pixels = np.asarray(patch)
        pixels = pixels if update.gains is None else apply_gains(pixels, update.gains)
        reason = reading.reason or f"named {reading.label}, but only just"
        self._crops[name] = crop = Crop(
            name, group, pixels, embedding, network, reading.nearest, reason
        )
        self._write(crop)
        [(largest, size)] = Counter(crop.group for crop in self._crops.values()).most_common(1)
        if size > _MOST_IN_A_GROUP or len(self._crops) > MOST_CROPS:  # so that rare things stay
            self._remove(next(crop.id for crop in self._crops.values() if crop.group == largest))
        self.version += 1
        return name

    def _remove(self, name: str) -> None:
        if self._crops.pop(name, None):
            self.version += 1
            if self._folder:
                with suppress(OSError):
                    (self._folder / f"crop-{name}.png").unlink()

    def _write(self, crop: Crop) -> None:
        if not self._folder:
            return
        notes = PngInfo()
        notes.add_itxt("sillnet", json.dumps([crop.group, crop.embedding.tolist(), *crop[4:]]))
        try:
            with open(
                self._folder / f"crop-{crop.id}.png", "xb", opener=lambda p, f: os.open(p, f, 0o600)
            ) as file:
                Image.fromarray(crop.pixels).save(file, "PNG", pnginfo=notes)
        except OSError as error:  # a full disk is no reason to stop recognising
            logger.warning("Cannot keep a crop in %s (%s)", self._folder, error.strerror)

    def _read(self, path: Path) -> None:
        try:
            with Image.open(path, formats=["PNG"]) as picture:
                group, embedding, network, nearest, reason = json.loads(picture.info["sillnet"])
                pixels, name = np.asarray(picture.convert("RGB")), path.stem.removeprefix("crop-")
            self._crops[name] = Crop(
                name, group, pixels, np.array(embedding, np.float32), network, nearest, reason
            )
        except (OSError, KeyError, ValueError, TypeError):
            logger.warning("%s is damaged, so it is left out of the review", path)
