"""What belongs to one camera: its region, its light and its tracks."""

import numpy as np

from sillnet_edge.calibration.colour import apply_gains
from sillnet_edge.calibration.correction import Correction
from sillnet_edge.calibration.profiles import Profile
from sillnet_edge.runtime.finding import regions
from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.runtime.finding.suppression import distinct
from sillnet_edge.runtime.recognition.engine import Engine
from sillnet_edge.runtime.recognition.results import Event, Reading
from sillnet_edge.runtime.recognition.tracking import Tracker
from sillnet_edge.support.arrays import Floats, Pixels


class Stream:
    def __init__(
        self, engine: Engine, region: regions.Region = "auto", light: Correction | None = None
    ) -> None:
        self.engine, self.region, self.light = engine, regions.parse_region(region), light
        self._tracker, self._network = Tracker(), engine.model.manifest.network

    @property
    def profile(self) -> Profile | None:
        return self.light.profile if self.light else None

    @property
    def gains(self) -> Floats | None:
        """What corrects the colours just now, if there is a light profile or a card."""
        reference = self.engine.model.manifest.reference_light
        return None if self.light is None else self.light.gains(reference)

    def corrected(self, pixels: Pixels) -> Pixels:
        """A picture, or a batch of them."""
        if (gains := self.gains) is None:
            return pixels
        return apply_gains(pixels.reshape(-1, *pixels.shape[-2:]), gains).reshape(pixels.shape)

    def process(
        self, rgb: Pixels, depth: Floats | None, time: float, track: bool
    ) -> tuple[list[Reading], list[Event]]:
        was_drifted = self.light and self.light.drifted
        if self.light:
            self.light.observe(rgb)
        detections = self.look(rgb, depth)
        events: list[Event] = []
        if self._network != (network := self.engine.model.manifest.network):
            self._network, events = (
                network,
                self.end_tracks(),
            )  # their embeddings mean nothing to it
        if self.light and self.light.drifted != was_drifted:
            events.append(Event("light_restored" if was_drifted else "light_drift"))
        if not track:
            return [Reading.of(detection.match, detection.box) for detection in detections], events
        readings, fresh = self._tracker.update(detections, self.engine.bank, time)
        return readings, events + fresh

    def end_tracks(self) -> list[Event]:
        return self._tracker.finish()

    def look(self, rgb: Pixels, depth: Floats | None = None) -> list[Detection]:
        engine, is_auto = self.engine, self.region == "auto"
        finder = engine.finder_for(rgb) if is_auto else None
        if not (proposals := regions.propose(self.region, rgb, depth, finder)):
            return []
        if engine.threshold is not None:  # a given threshold is taken at its word
            proposals = [proposal._replace(threshold_margin=0.0) for proposal in proposals]
        # Correcting the crops costs far less than correcting the frame.
        crops = np.stack([engine.networks.crop.cut(rgb, proposal.box) for proposal in proposals])
        embeddings = engine.embed(self.corrected(crops))
        looked_at = zip(proposals, embeddings, engine.bank.judge_all(embeddings), strict=True)
        detections = [
            Detection(*p, embedding, match.with_margin(p.threshold_margin))
            for p, embedding, match in looked_at
        ]
        return distinct(detections) if is_auto else detections
