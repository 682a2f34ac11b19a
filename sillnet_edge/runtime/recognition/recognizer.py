"""The public face of a model: name a crop, or find, name and track on a frame."""

import time as clock
from collections.abc import Iterable, Sequence
from itertools import count
from math import isfinite
from numbers import Real

import numpy as np

from sillnet_edge.calibration.correction import Correction
from sillnet_edge.calibration.profiles import load_profiles, pick_profile
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.counting.places import Kit, Places, Plan
from sillnet_edge.runtime.finding import regions
from sillnet_edge.runtime.finding.depth import require_depth
from sillnet_edge.runtime.finding.interface import Proposal
from sillnet_edge.runtime.recognition.engine import Engine
from sillnet_edge.runtime.recognition.pose import View
from sillnet_edge.runtime.recognition.stream import Job, Stream, process
from sillnet_edge.runtime.results import Events, Reading, Result
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.store.folder import Folder, Model, read_consistently
from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource
from sillnet_edge.vision.depth_alignment import Depth, LazyDepth
from sillnet_edge.vision.geometry import parse_box
from sillnet_edge.vision.io import require_rgb
from sillnet_edge.vision.lens import Intrinsics, Lens, parse_lens

_USUAL_FPS = 30


class Recognizer(Resource):
    """One engine with one stream. It follows changes to its model folder. Use one per thread."""

    def __init__(
        self,
        model: "Folder | Recognizer" = "model",
        *,
        backend: str = "auto",
        region: regions.Region = "auto",
        threshold: float | None = None,
        light: str | None = None,
        card: str | Sequence[int] | None = None,
        verify: bool = True,
        intrinsics: Lens | None = None,
        lines: Places = (),
        zones: Places = (),
        expect: Kit | None = None,
    ) -> None:
        """`light` names a profile to correct colours by. `card` is a gray card's place in each frame.

        Given another Recognizer as `model`, it is a further camera on that one's engine.
        """
        # All is checked before an engine is built, which can take minutes.
        region, plan = regions.parse_region(region), Plan.of(lines, zones, expect)
        self._lens = None if intrinsics is None else parse_lens(intrinsics)
        folder = model.model.folder if isinstance(model, Recognizer) else model
        plan.require_classes(Model.open(folder).class_names)
        correction = None
        if light is not None or card is not None:
            profiles = load_profiles(folder)
            correction = Correction(
                None if light is None else pick_profile(light, profiles, folder),
                list(profiles.values()),
                None if card is None else parse_box(card),
            )
        self._is_owner, self._frames = not isinstance(model, Recognizer), count()
        if isinstance(model, Recognizer):
            if (backend, threshold, verify) != ("auto", None, True):
                raise InputError(
                    "a shared engine has the first one's backend, threshold and verify"
                )
            self.engine: Engine = model.engine
        else:
            self.engine = read_consistently(
                model, lambda opened: Engine(opened, backend, threshold, verify)
            )
        self.stream = Stream(self.engine, region, correction)
        self.stream.plan = plan

    @property
    def model(self) -> Model:
        return self.engine.model

    @property
    def classes(self) -> list[str]:
        return self.model.class_names

    @property
    def backend(self) -> str:
        return self.engine.backend.name

    @property
    def precision(self) -> Precision:
        return self.engine.backend.precision

    @property
    def gains(self) -> Floats | None:
        """What corrects the colours just now, if there is a light profile or a card."""
        return self.stream.gains

    def classify(self, rgb: Pixels) -> Reading:
        """Name one crop, tight or loose."""
        self.engine.refresh()
        crop = self.engine.networks.crop.cut(require_rgb(rgb))
        return self.stream.name_crops([rgb], crop[None])[0]

    def classify_many(self, crops: Sequence[Pixels] | Pixels) -> list[Reading]:
        """Name crops of any sizes in one batch."""
        engine = self.engine
        engine.refresh()
        if isinstance(crops, str) or not isinstance(crops, Iterable):
            raise InputError(f"crops must be a list of numpy arrays, not {type(crops).__name__}")
        if not len(crops := crops if isinstance(crops, np.ndarray) else list(crops)):
            return []
        if isinstance(crops, np.ndarray):
            require_rgb(crops[0])
            inputs = engine.networks.crop.cut_batch(crops)
        else:
            inputs = np.stack([engine.networks.crop.cut(require_rgb(crop)) for crop in crops])
        return self.stream.name_crops(crops, inputs)

    def process(
        self,
        rgb: Pixels,
        depth: Floats | None = None,
        intrinsics: Lens | None = None,
        time: float | None = None,
        *,
        track: bool = True,
    ) -> Result:
        """Find, name and track. `depth` is in metres, and `time` that of the capture.

        Pass `track=False` for a picture that does not follow from the last one.
        """
        if time is not None and not (isinstance(time, Real) and isfinite(time)):
            raise InputError(f"a time is a number of seconds, not {time!r}")
        lens = self._lens if intrinsics is None else parse_lens(intrinsics)
        view = _view(rgb, depth, lens, clock.time() if time is None else time)
        # When frames are processed says little of when they were taken, so they count as even.
        steady = next(self._frames) / _USUAL_FPS if time is None else None
        return process([Job(self.stream, view, track, steady)])[0]

    def job(self, frame: Frame, track: bool) -> Job:
        """For `stream.process`. A lens that was given replaces the source's own."""
        view = _view(frame.rgb, frame.depth, self._lens or frame.intrinsics, frame.time)
        return Job(self.stream, view, track)

    def find(self, rgb: Pixels) -> list[Proposal]:
        """Where things of any class are, with no naming."""
        return self.engine.finder_for(require_rgb(rgb)).find(rgb)

    def end_tracks(self) -> Events:
        """Call when the frames stop: gives a `gone` for each thing that had appeared."""
        return self.stream.end(clock.time()).events

    def close(self) -> None:
        if self._is_owner:
            self.engine.close()


def _view(rgb: Pixels, depth: Depth | None, lens: Intrinsics | None, time: float) -> View:
    height, width = require_rgb(rgb).shape[:2]
    if not (depth is None or isinstance(depth, LazyDepth)):
        depth = require_depth(depth, rgb.shape)
    return View(rgb, depth, lens and lens.for_frame(width, height), time)
