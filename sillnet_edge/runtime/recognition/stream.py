"""What belongs to one camera: its region, its light, its tracks and its counts."""

import time as clock
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sillnet_edge.calibration.colour import apply_gains
from sillnet_edge.calibration.correction import Correction
from sillnet_edge.calibration.profiles import Profile
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.backends.interface import EDGES, OUTPUT, Outputs
from sillnet_edge.runtime.bank.scoring import Match
from sillnet_edge.runtime.counting.lines import LineCounter
from sillnet_edge.runtime.counting.places import Plan
from sillnet_edge.runtime.counting.zones import Zones
from sillnet_edge.runtime.finding import regions
from sillnet_edge.runtime.finding.interface import MOST_THINGS, Detection, Proposal
from sillnet_edge.runtime.finding.suppression import (
    distinct,
    leading,
    same_thing,
    without_overruled,
)
from sillnet_edge.runtime.kinds.interface import Context
from sillnet_edge.runtime.recognition.engine import Engine
from sillnet_edge.runtime.recognition.lookout import Effort, Lookout, Sight
from sillnet_edge.runtime.recognition.memory import VerificationMemory
from sillnet_edge.runtime.recognition.pose import Poser, View, as_solid, with_depth
from sillnet_edge.runtime.recognition.sizing import sized
from sillnet_edge.runtime.recognition.tracking import Tracker
from sillnet_edge.runtime.results import Event, Events, Reading, Result, Sighting
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.depth_alignment import Depth
from sillnet_edge.vision.geometry import whole
from sillnet_edge.vision.registration import is_worth_refining, register

_AT_ONCE = 128  # crops: their aligned views take far more memory than they do
_Judged = Iterator[tuple[Floats, Match, Floats | None]]


class Job(NamedTuple):
    stream: "Stream"
    view: View
    track: bool = True  # if not, the picture does not follow from the last one
    clock: float | None = None  # for reckoning motion, if the view's time is not the capture's


def process(jobs: Sequence[Job], done: Callable[[str], None] = lambda _: None) -> list[Result]:
    """One frame for each of some streams that share an engine. Their crops go in one batch.

    `done` is told the name of each stage as it ends.
    """
    start, engine = clock.perf_counter(), jobs[0].stream.engine
    engine.refresh()
    drifts = [job.stream.observe_light(job.view.rgb) for job in jobs]
    sights = [job.stream.survey(job) for job in jobs]
    done("find")
    crops = [
        job.stream.cut(job.view.rgb, proposals)
        for job, own in zip(jobs, sights, strict=True)
        if (proposals := [sight for sight in own if isinstance(sight, Proposal)])
    ]
    done("cut")
    fresh = _judged(engine, engine.run(np.concatenate(crops)) if crops else None)
    done("embed")
    found = [job.stream.detect(job, own, fresh) for job, own in zip(jobs, sights, strict=True)]
    done("verify")
    results = [
        job.stream.conclude(job, own, events)
        for job, own, events in zip(jobs, found, drifts, strict=True)
    ]
    done("pose")
    return [r._replace(latency_ms=(clock.perf_counter() - start) * 1000) for r in results]


def _judged(engine: Engine, outputs: Outputs | None) -> _Judged:
    if outputs is not None:
        embeddings = outputs[OUTPUT]
        moves = outputs.get(EDGES, [None] * len(embeddings))
        yield from zip(embeddings, engine.bank.judge_all(embeddings), moves, strict=True)


class Stream:
    def __init__(
        self, engine: Engine, region: regions.Region = "auto", light: Correction | None = None
    ) -> None:
        self.engine, self.region, self.light = engine, regions.parse_region(region), light
        self._tracker, self._network = Tracker(engine.track_ids), engine.model.manifest.network
        self._memory, self._lookout, self._bank = VerificationMemory(), Lookout(), engine.bank
        self._is_full = False  # the last search found more things than are looked at
        self._poser = Poser()
        self.detections: list[Detection] = []  # of the last frame, in the order of its readings
        self.plan = self._planned = Plan.of()  # another thread may set a new plan
        self._lines: list[LineCounter] = []
        self._zones: Zones | None = None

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
        if (gains := self.gains) is None or not len(pixels):
            return pixels
        return apply_gains(pixels.reshape(-1, *pixels.shape[-2:]), gains).reshape(pixels.shape)

    def observe_light(self, rgb: Pixels) -> Events:
        if not self.light:
            return []
        was_drifted = self.light.drifted
        self.light.observe(rgb)
        event = Event("light_restored" if was_drifted else "light_drift")
        return [event] if self.light.drifted != was_drifted else []

    def survey(self, job: Job) -> Sequence[Sight]:
        """Where to look in this frame, and what is known already."""
        rgb, depth, _, time = job.view
        if self._bank is not self.engine.bank:
            self._memory, self._lookout = VerificationMemory(), Lookout()
            self._bank = self.engine.bank

        def search() -> list[Proposal]:
            proposals = self.propose(rgb, depth)
            self._is_full = sum(proposal.confidence > 0 for proposal in proposals) > MOST_THINGS
            return proposals

        if self._is_video(job):
            now = time if job.clock is None else job.clock
            return self._lookout.survey(rgb, now, search, self._effort())
        self._lookout = Lookout()
        return search()

    def _effort(self) -> Effort:
        if self.plan.kit is not None:  # it must never be complete while an extra part waits
            return "every frame"
        # A solid thing's embedding costs forty times a symbol's.
        return "every find" if kinds.of(self.engine.model.manifest).from_drawings else "new finds"

    def _is_video(self, job: Job) -> bool:
        return job.track and self.region == "auto"

    def propose(self, rgb: Pixels, depth: Depth | None) -> list[Proposal]:
        # A flat symbol does not stand out in depth, so the frame's need not be aligned for it.
        is_flat = self.region != "depth" and kinds.of(self.engine.model.manifest).from_drawings
        metres = None if depth is None or is_flat else np.asarray(depth)
        finder = self.engine.finder_for(rgb) if self.region == "auto" else None
        proposals = self.engine.recall(
            id(rgb), lambda: regions.propose(self.region, rgb, metres, finder)
        )
        if self.engine.bank.threshold is not None:  # a given threshold is taken at its word
            return [proposal._replace(threshold_margin=0.0) for proposal in proposals]
        return proposals

    def cut(self, rgb: Pixels, proposals: Sequence[Proposal]) -> Pixels:
        """Correcting the crops costs far less than correcting the frame."""
        rule = self.engine.networks.crop
        crops = np.array([rule.cut(rgb, proposal.box) for proposal in proposals], np.uint8)
        return self.corrected(crops.reshape(-1, rule.size, rule.size, 3))

    def look(self, rgb: Pixels) -> list[Detection]:
        """At one picture, by itself."""
        if not (proposals := self.propose(rgb, None)):
            return []
        fresh = _judged(self.engine, self.engine.run(self.cut(rgb, proposals)))
        return self.detect(Job(self, View(rgb), track=False), proposals, fresh)

    def detect(self, job: Job, sights: Sequence[Sight], fresh: _Judged) -> list[Detection]:
        """Those worth reporting. Each proposal takes the next of `fresh`."""
        rgb, is_auto = job.view.rgb, self.region == "auto"
        every = [s if isinstance(s, Detection) else self._detection(rgb, s, fresh) for s in sights]
        detections = self._verified(rgb, every, job.track)
        if self._is_video(job):
            verified = {id(detection.embedding): detection for detection in detections}
            self._lookout.note(rgb, sights, [verified.get(id(d.embedding), d) for d in every])
        detections = distinct(without_overruled(detections)) if is_auto else detections
        return [sized(d, job.view, self.engine.bank, self.engine.spans) for d in detections]

    def _detection(self, rgb: Pixels, proposal: Proposal, fresh: _Judged) -> Detection:
        embedding, match, moves = next(fresh)
        found = Detection(*proposal, embedding, match.with_margin(proposal.threshold_margin))
        if moves is None or self.region != "auto" or not (found.match.label and found.confidence):
            return found
        return found._replace(box=found.box.adjusted(moves.tolist(), rgb))

    def _verified(
        self, rgb: Pixels, detections: list[Detection], remember: bool
    ) -> list[Detection]:
        """In waves, so that what lies within a named thing is left out and never verified."""
        if (verifier := self.engine.networks.verifier) is None:
            return detections
        memory = self._memory if remember else VerificationMemory()
        done: list[Detection] = []
        while detections:
            wave, detections = leading(detections) if self.region == "auto" else (detections, [])
            done += memory.verify(rgb, wave, verifier, self._context())
            named = [detection.box for detection in done if detection.is_sure]
            detections = [d for d in detections if not any(same_thing(d.box, box) for box in named)]
        memory.end_frame(self._lookout.has_searched)
        return done

    def conclude(self, job: Job, detections: list[Detection], events: Events) -> Result:
        """Track, pose and count."""
        view, bank, truncated = job.view, self.engine.bank, self._is_full
        if self._network != (network := self.engine.model.manifest.network):
            self._network = network  # the tracks' embeddings mean nothing to it
            events = [*self._tracker.finish(), *events]
        self._take_up_plan()
        if zones := self._zones:
            if not job.track:
                zones.forget()
            zones.observe(view.rgb, view.time)
            detections = zones.unobscured(detections)
            self._tracker.hold(zones.held(), view.time)
        if job.track:
            readings, fresh = self._tracker.update(detections, bank, view.time, job.clock)
            if self._is_video(job):
                self._lookout.expect(detections, self._tracker.outlooks)
            crossed = [c for line in self._lines for c in line.update(readings, view.time)]
            events = [*events, *fresh, *crossed]
        else:
            readings = [Reading.of(detection, bank) for detection in detections]
        readings = [self._locate(r, d, view) for r, d in zip(readings, detections, strict=True)]
        self.detections, tallies = detections, self._crossings()
        if zones:
            # A track's name outlasts a doubtful frame, but a kit must bear each frame's own.
            in_view = [
                Sighting(r.track or 0, r.box, r.label if r.label == d.match.label else None)
                for r, d in zip(readings, detections, strict=True)
            ]
            recent = self._tracker.recent() if job.track else in_view
            tallies |= zones.report(recent, in_view, not job.track)
        if truncated and tallies.get("kit") == "complete":
            tallies["kit"] = "obscured"
        return Result(readings, events, view.time, 0.0, truncated=truncated, **tallies)

    def end(self, time: float) -> Result:
        """The frames have stopped, for now or for good."""
        events: Events = [crossing for line in self._lines for crossing in line.finish()]
        self._memory, self._lookout = VerificationMemory(), Lookout()
        tallies = self._crossings() | (self._zones.report_unseen() if self._zones else {})
        return Result([], [*events, *self._tracker.finish()], time, 0.0, **tallies)

    def forget_crossings(self) -> None:
        self._lines = [LineCounter(line.name, line.line) for line in self._lines]

    def name_crops(self, crops: Sequence[Pixels] | Pixels, inputs: Pixels) -> list[Reading]:
        """`inputs` are the crops as the model's rule cuts them."""
        bank, embeddings = self.engine.bank, self.engine.embed(self.corrected(inputs))
        matches = bank.judge_all(embeddings) if len(crops) > 1 else [bank.judge(embeddings[0])]
        detections = [
            Detection(whole(crop), 1.0, 0.0, embedding, match)
            for crop, embedding, match in zip(crops, embeddings, matches, strict=True)
        ]
        if not (verifier := self.engine.networks.verifier):
            return [Reading.of(detection, bank) for detection in detections]
        found = list(zip(crops, detections, strict=True))
        chunks = (found[start : start + _AT_ONCE] for start in range(0, len(found), _AT_ONCE))
        verified = (d for chunk in chunks for d in verifier.verify(chunk, self._context()))
        return [
            self._locate(Reading.of(detection, bank), detection, View(crop), refine=False)
            for crop, detection in zip(crops, verified, strict=True)
        ]

    def _locate(
        self, reading: Reading, detection: Detection, view: View, refine: bool = True
    ) -> Reading:
        reading, known, engine = with_depth(reading, view), detection.verification, self.engine
        if reading.label and not kinds.of(engine.model.manifest).from_drawings:
            return as_solid(reading, view)
        if not (known and known.name == reading.label and known.corners is not None):
            return reading
        assert engine.networks.verifier
        if (pattern := engine.networks.verifier.pattern(known, self._context())) is None:
            return reading
        width = engine.widths.get(known.name)
        is_posed = view.lens and (width or view.depth is not None)
        if refine and (is_posed or (not known.is_final and is_worth_refining(known.corners))):
            fit = register(view.rgb, pattern, known.corners, view.lens)
        else:
            fit = pattern.placed(known.corners, view.lens)
        return self._poser.as_flat(reading, fit, width, view)

    def _take_up_plan(self) -> None:
        """A line that is as it was keeps its totals."""
        if (plan := self.plan) is not self._planned:
            kept = {(line.name, line.line): line for line in self._lines}
            self._lines = [kept.get(named) or LineCounter(*named) for named in plan.lines.items()]
            self._zones = Zones(plan.zones, plan.kit) if plan.zones or plan.kit else None
            self._planned = plan

    def _crossings(self) -> dict[str, Any]:
        return {"crossings": {line.name: line.totals() for line in self._lines} or None}

    def _context(self) -> Context:
        engine = self.engine
        return Context(engine.model, engine.bank, engine.embed, self.corrected, engine.memo)
