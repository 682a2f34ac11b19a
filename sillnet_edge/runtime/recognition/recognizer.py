"""The public face of a model: name a crop, or find, name and track on a frame."""

import time as clock
from collections.abc import Sequence

import numpy as np

from sillnet_edge.calibration.correction import Correction
from sillnet_edge.calibration.profiles import load_profiles, pick_profile
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.finding import regions
from sillnet_edge.runtime.finding.depth import require_depth
from sillnet_edge.runtime.finding.interface import Proposal
from sillnet_edge.runtime.recognition.engine import Engine
from sillnet_edge.runtime.recognition.pose import locate
from sillnet_edge.runtime.recognition.results import Event, Reading, Result
from sillnet_edge.runtime.recognition.stream import Stream
from sillnet_edge.store.folder import Folder, Model, read_consistently
from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource
from sillnet_edge.vision.geometry import Box, Intrinsics, parse_box
from sillnet_edge.vision.io import require_rgb


class Recognizer(Resource):
    """One engine with one stream. It follows changes to its model folder. Use one per thread."""

    def __init__(
        self,
        model: Folder = "model",
        *,
        backend: str = "auto",
        region: regions.Region = "auto",
        threshold: float | None = None,
        light: str | None = None,
        card: str | Box | None = None,
        verify: bool = True,
    ) -> None:
        """`light` names a profile to correct colours by. `card` is a gray card's place in each frame."""
        region = regions.parse_region(region)  # before an engine is built, which can take minutes
        Model.open(model)
        correction = None
        if light is not None or card is not None:
            profiles = load_profiles(model)
            correction = Correction(
                None if light is None else pick_profile(light, profiles, model),
                list(profiles.values()),
                None if card is None else parse_box(card),
            )
        self.engine = read_consistently(
            model, lambda opened: Engine(opened, backend, threshold, verify)
        )
        self.stream = Stream(self.engine, region, correction)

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
        if not len(crops):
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
        self.engine.refresh()
        readings, events = self.stream.process(rgb, depth, time, track)
        if depth is not None and lens:
            readings = [r._replace(position=locate(r.box, depth, lens)) for r in readings]
        return Result(readings, events, time, (clock.perf_counter() - start) * 1000)

    def find(self, rgb: Pixels) -> list[Proposal]:
        """Where things of any class are, with no naming."""
        return self.engine.finder_for(require_rgb(rgb)).find(rgb)

    def end_tracks(self) -> list[Event]:
        """Call when the frames stop: gives a `gone` for each thing that had appeared."""
        return self.stream.end_tracks()

    def close(self) -> None:
        self.engine.close()


def _require_lens(intrinsics: Sequence[float]) -> Intrinsics:
    values = np.asarray(intrinsics, float)
    if values.shape != (4,) or not np.isfinite(values).all() or (values[:2] <= 0).any():
        raise InputError("intrinsics must be (fx, fy, ppx, ppy) in pixels")
    return Intrinsics(*values.tolist())
