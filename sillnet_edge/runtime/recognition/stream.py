"""What belongs to one camera: its region, its light and its tracks."""

from collections.abc import Sequence

import numpy as np

from sillnet_edge.calibration.colour import apply_gains
from sillnet_edge.calibration.correction import Correction
from sillnet_edge.calibration.profiles import Profile
from sillnet_edge.runtime.finding import regions
from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.runtime.finding.suppression import (
    distinct,
    leading,
    same_thing,
    without_overruled,
)
from sillnet_edge.runtime.kinds.interface import Context
from sillnet_edge.runtime.recognition.engine import Engine
from sillnet_edge.runtime.recognition.memory import VerificationMemory
from sillnet_edge.runtime.recognition.results import Event, Reading
from sillnet_edge.runtime.recognition.tracking import Tracker
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.geometry import whole

_AT_ONCE = 128  # crops: their aligned views take far more memory than they do


class Stream:
    def __init__(
        self, engine: Engine, region: regions.Region = "auto", light: Correction | None = None
    ) -> None:
        self.engine, self.region, self.light = engine, regions.parse_region(region), light
        self._tracker, self._network = Tracker(), engine.model.manifest.network
        self._memory, self._bank = VerificationMemory(), engine.bank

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
        detections = self.look(rgb, depth, remember=track)
        events: list[Event] = []
        if self._network != (network := self.engine.model.manifest.network):
            self._network, events = (
                network,
                self.end_tracks(),
            )  # their embeddings mean nothing to it
        if self.light and self.light.drifted != was_drifted:
            events.append(Event("light_restored" if was_drifted else "light_drift"))
        if not track:
            return [Reading.of(detection, self.engine.bank) for detection in detections], events
        readings, fresh = self._tracker.update(detections, self.engine.bank, time)
        return readings, events + fresh

    def end_tracks(self) -> list[Event]:
        return self._tracker.finish()

    def look(
        self, rgb: Pixels, depth: Floats | None = None, remember: bool = False
    ) -> list[Detection]:
        engine, is_auto = self.engine, self.region == "auto"
        finder = engine.finder_for(rgb) if is_auto else None
        if not (proposals := regions.propose(self.region, rgb, depth, finder)):
            self._memory.end_frame()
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
        if (verifier := engine.networks.verifier) is None:
            return distinct(detections) if is_auto else detections
        if self._bank is not engine.bank:
            self._memory, self._bank = VerificationMemory(), engine.bank
        memory = self._memory if remember else VerificationMemory()
        # In waves, so that what lies within a named thing is never verified.
        done: list[Detection] = []
        while detections:
            wave, detections = leading(detections) if is_auto else (detections, [])
            done += memory.verify(rgb, wave, verifier, self._context())
            named = [detection.box for detection in done if detection.is_sure]
            detections = [d for d in detections if not any(same_thing(d.box, box) for box in named)]
        memory.end_frame()
        return distinct(without_overruled(done)) if is_auto else done

    def name_crops(self, crops: Sequence[Pixels] | Pixels, inputs: Pixels) -> list[Reading]:
        """`inputs` are the crops as the model's rule cuts them."""
        bank, embeddings = self.engine.bank, self.engine.embed(self.corrected(inputs))
        matches = bank.judge_all(embeddings) if len(crops) > 1 else [bank.judge(embeddings[0])]
        detections = [
            Detection(whole(crop), 1.0, 0.0, embedding, match)
            for crop, embedding, match in zip(crops, embeddings, matches, strict=True)
        ]
        if verifier := self.engine.networks.verifier:
            found = list(zip(crops, detections, strict=True))
            chunks = (found[start : start + _AT_ONCE] for start in range(0, len(found), _AT_ONCE))
            detections = [d for chunk in chunks for d in verifier.verify(chunk, self._context())]
        return [Reading.of(detection, bank) for detection in detections]

    def _context(self) -> Context:
        return Context(self.engine.model, self.engine.bank, self.engine.embed, self.corrected)
