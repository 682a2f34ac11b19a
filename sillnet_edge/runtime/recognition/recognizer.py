"""The public face of a model: name a crop, or find, name and track on a frame."""

import logging
import os
import time as clock
from collections.abc import Sequence
from math import inf
from pathlib import Path

import numpy as np

from sillnet_edge.calibration.colour import apply_gains
from sillnet_edge.calibration.correction import Correction
from sillnet_edge.calibration.profiles import find_profile, load_profiles
from sillnet_edge.errors import InputError, SillnetError
from sillnet_edge.runtime.backends.choice import Graphs, candidates, from_backend, open_backend
from sillnet_edge.runtime.backends.interface import OUTPUT, Backend
from sillnet_edge.runtime.bank.scoring import Bank, Match
from sillnet_edge.runtime.finding import regions
from sillnet_edge.runtime.finding.depth import require_depth
from sillnet_edge.runtime.finding.interface import Detection, Finder, Proposal
from sillnet_edge.runtime.finding.suppression import distinct
from sillnet_edge.runtime.kinds.objects.finder import PartFinder
from sillnet_edge.runtime.kinds.symbols.finder import SymbolFinder
from sillnet_edge.runtime.recognition.pose import locate
from sillnet_edge.runtime.recognition.results import Event, Reading, Result
from sillnet_edge.runtime.recognition.tracking import Tracker
from sillnet_edge.store.folder import MANIFEST, Folder, Model, read_consistently
from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource
from sillnet_edge.vision.geometry import Box, Intrinsics, parse_box
from sillnet_edge.vision.io import require_rgb

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0


class Recognizer(Resource):
    """Follows changes to its model folder. Use one per thread."""

    model: Model
    bank: Bank
    light: Correction | None
    finder: Finder

    def __init__(
        self,
        model: Folder = "model",
        *,
        backend: str = "auto",
        region: regions.Region = "auto",
        threshold: float | None = None,
        light: str | None = None,
        card: str | Box | None = None,
    ) -> None:
        """`light` names a profile to correct colours by. `card` is a gray card's place in each frame."""
        if threshold is not None and not -1 <= threshold <= 1:
            raise InputError(f"a threshold is a cosine from -1 to 1, not {threshold}")
        self.region = regions.parse_region(region)
        self._wanted, self._threshold = candidates(backend), threshold
        self._manifest_path = str(Path(model, MANIFEST).absolute())
        self._backend: Backend | None = None
        self._tracker = Tracker()
        self._owed: list[Event] = []
        self._version, self._retry_at = self._manifest_version(), inf
        Model.open(model)  # so that an error names the folder as it was given
        self.profile = None if light is None else find_profile(light, model)
        self.light = None
        if self.profile or card is not None:
            self.light = Correction(
                self.profile,
                list(load_profiles(model).values()),
                None if card is None else parse_box(card),
            )
        read_consistently(Path(self._manifest_path).parent, self._load)

    @property
    def classes(self) -> list[str]:
        return self.model.class_names

    @property
    def backend(self) -> str:
        return self._running().name

    @property
    def precision(self) -> Precision:
        return self._running().precision

    @property
    def gains(self) -> Floats | None:
        """What corrects the colours just now, if there is a light profile or a card."""
        return None if self.light is None else self.light.gains(self.model.manifest.reference_light)

    def corrected(self, rgb: Pixels) -> Pixels:
        return rgb if (gains := self.gains) is None else apply_gains(rgb, gains)

    def classify(self, rgb: Pixels) -> Reading:
        """Name one crop, tight or loose."""
        self._refresh()
        crop = self.corrected(self.model.crop.cut(require_rgb(rgb)))
        label, nearest, score, _ = self.bank.judge(self._running().run(crop[None])[OUTPUT][0])
        return Reading(label, nearest, score, Box(0, 0, rgb.shape[1], rgb.shape[0]))

    def classify_many(self, crops: Sequence[Pixels] | Pixels) -> list[Reading]:
        """Name crops of any sizes in one batch."""
        self._refresh()
        size = self.model.crop.size
        is_batch = isinstance(crops, np.ndarray) and crops.shape[1:] == (size, size, 3)
        if is_batch and len(crops) and self.model.manifest.kind == "symbols":  # none needs cutting
            require_rgb(crops[0])
            return self.classify_inputs(np.asarray(crops))
        embeddings = self._embed([(require_rgb(crop), None) for crop in crops])
        boxes = [Box(0, 0, crop.shape[1], crop.shape[0]) for crop in crops]
        return _readings(self.bank.judge_all(embeddings), boxes)

    def classify_inputs(self, inputs: Pixels) -> list[Reading]:
        """Name a batch that the model's crop rule has cut already."""
        count, size = inputs.shape[:2]
        corrected = self.corrected(inputs.reshape(-1, size, 3)).reshape(inputs.shape)
        return _readings(
            self.bank.judge_all(self.embed(corrected)), [Box(0, 0, size, size)] * count
        )

    def embed(self, inputs: Pixels) -> Floats:
        """Unit vectors for a batch that is at the model's input size already."""
        return self._running().run(np.ascontiguousarray(inputs))[OUTPUT]

    def process(
        self,
        rgb: Pixels,
        depth: Floats | None = None,
        intrinsics: Sequence[float] | None = None,
        time: float | None = None,
        *,
        track: bool = True,
    ) -> Result:
        """Find, name and track. `depth` is in metres; `intrinsics` is (fx, fy, ppx, ppy).

        Pass `track=False` for a picture that does not follow from the last one.
        """
        start = clock.perf_counter()
        time = clock.time() if time is None else time
        require_rgb(rgb)
        depth = None if depth is None else require_depth(depth, rgb.shape)
        lens = None if intrinsics is None else _require_lens(intrinsics)
        self._refresh()
        events, self._owed = self._owed + self._watch_light(rgb), []
        detections = self._look(rgb, depth)
        if track:
            readings, fresh = self._tracker.update(detections, self.bank, time)
            events += fresh
        else:
            readings = _readings([s.match for s in detections], [s.box for s in detections])
        if depth is not None and lens:
            readings = [r._replace(position=locate(r.box, depth, lens)) for r in readings]
        return Result(readings, events, time, (clock.perf_counter() - start) * 1000)

    def find(self, rgb: Pixels) -> list[Proposal]:
        """Where things of any class are, with no naming."""
        return self.finder.find(require_rgb(rgb))

    def end_tracks(self) -> list[Event]:
        """Call when the frames stop: gives a `gone` for each thing that had appeared."""
        return self._tracker.finish()

    def close(self) -> None:
        if self._backend:
            self._backend.close()
            self.finder.close()
            self._backend = None

    def _watch_light(self, rgb: Pixels) -> list[Event]:
        if self.light is None:
            return []
        had_drifted = self.light.drifted
        self.light.observe(rgb)
        if self.light.drifted == had_drifted:
            return []
        return [Event("light_restored" if had_drifted else "light_drift")]

    def _look(self, rgb: Pixels, depth: Floats | None) -> list[Detection]:
        proposals = regions.propose(self.region, rgb, depth, self.finder)
        if self._threshold is not None:  # a given threshold is taken at its word
            proposals = [proposal._replace(threshold_margin=0.0) for proposal in proposals]
        embeddings = self._embed([(rgb, proposal.box) for proposal in proposals])
        looked_at = zip(proposals, embeddings, self.bank.judge_all(embeddings), strict=True)
        detections = [
            Detection(*p, embedding, match.with_margin(p.threshold_margin))
            for p, embedding, match in looked_at
        ]
        return distinct(detections) if self.region == "auto" else detections

    def _embed(self, places: list[tuple[Pixels, Box | None]]) -> Floats:
        if not places:
            return self.bank.unknown[:0]
        rule = self.model.crop
        # Correcting the crops costs far less than correcting the frame.
        return self.embed(np.stack([self.corrected(rule.cut(rgb, box)) for rgb, box in places]))

    def _running(self) -> Backend:
        if self._backend is None:
            raise InputError("this Recognizer is closed")
        return self._backend

    def _manifest_version(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._manifest_path)  # noqa: PTH116 (every call: pathlib is slower)
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _refresh(self) -> None:
        version = self._manifest_version()
        is_new = version != self._version
        if self._backend is None or not (is_new or clock.monotonic() > self._retry_at):
            return
        self._version, self._retry_at = version, inf
        try:
            read_consistently(self.model.folder, self._load)
        except SillnetError as error:
            # A folder that is being copied in may have its manifest before its other files.
            if isinstance(error, InputError):
                self._retry_at = clock.monotonic() + _RETRY_SECONDS
            if is_new:
                logger.warning("Carrying on with the model as it was: %s", error)
        else:
            logger.info("The model changed, and now has %d classes", len(self.classes))

    def _load(self, model: Model) -> None:
        """Everything that can fail comes first, so graph and bank switch together or not at all."""
        new, old = model.manifest, self._backend and self.model.manifest
        bank = Bank.load(model, self._threshold)
        if not old or (old.network, old.precision) != (new.network, new.precision):
            backend = open_backend(self._wanted, Graphs.of(model))
            self.close()
            self._backend = backend
            self.finder = (
                PartFinder()
                if new.kind == "objects"
                else SymbolFinder(model, from_backend(self._wanted, backend))
            )
            if old and old.network != new.network:  # pooled embeddings mean nothing to it
                self._owed += self._tracker.finish()
        self.model, self.bank = model, bank


def _readings(matches: list[Match], boxes: list[Box]) -> list[Reading]:
    return [Reading(v[0], v[1], v[2], box) for v, box in zip(matches, boxes, strict=True)]


def _require_lens(intrinsics: Sequence[float]) -> Intrinsics:
    values = np.asarray(intrinsics, float)
    if values.shape != (4,) or not np.isfinite(values).all() or (values[:2] <= 0).any():
        raise InputError("intrinsics must be (fx, fy, ppx, ppy) in pixels")
    return Intrinsics(*values.tolist())
