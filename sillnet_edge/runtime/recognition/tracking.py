"""Follows things from frame to frame and pools their evidence, so that labels hold still."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from sillnet_edge.runtime.bank.scoring import Bank, Match
from sillnet_edge.runtime.finding.interface import Detection, Verification
from sillnet_edge.runtime.results import Event, Reading, Sighting
from sillnet_edge.support.arrays import Floats, unit
from sillnet_edge.vision.geometry import Box

_MEMORY = 0.3  # the newest frame's share of the evidence
_HOLD = 0.1  # a label stays until its score is this far below the threshold
_SWITCH = 0.04  # or until another class leads by this much
# The same for the verifier's log odds, and what a class gets in a frame in which it is not the best.
_HELD_MERIT, _MOST_MERIT, _UNSEEN = 1.0, 6.0, -2.0
_DETECTIONS_TO_APPEAR = 3
_PATIENCE_SECONDS, _PATIENCE_FRAMES = 0.7, 3
_SHORTEST_FRAME = 0.002  # seconds
_REACH = 1.5  # box sizes from the expected centre
_UNRELATED, _ALIKE = 0.25, 0.5  # cosines between embeddings


class Outlook(NamedTuple):
    """What a track leads one to expect."""

    velocity: tuple[float, float]  # pixels a second
    is_settled: bool  # no doubtful new name is waiting to be borne out


@dataclass
class _Track:
    id: int
    box: Box
    evidence: Floats
    threshold_margin: float
    seen_at: float
    moved_at: float  # by the clock that motion is reckoned in
    velocity: tuple[float, float] = (0.0, 0.0)  # pixels a second
    has_moved: bool = False
    missed: int = 0
    label: str | None = None
    detections: int = 0  # under the present label
    announced: str | None = None
    merits: dict[str, float] = field(default_factory=dict)  # pooled, once it has been verified


class Tracker:
    def __init__(self, ids: Iterator[int] | None = None) -> None:
        self._tracks: list[_Track] = []
        self._ids = ids or count(1)
        self.outlooks: list[Outlook] = []  # in the order of the last readings

    def hold(self, ids: Collection[int], time: float) -> None:
        """These are hidden, and have not gone."""
        for track in self._tracks:
            if track.id in ids:
                track.seen_at, track.velocity = time, (0.0, 0.0)

    def recent(self) -> list[Sighting]:
        """Each thing that has been seen a few times, even if this frame missed it."""
        return [
            Sighting(t.id, t.box, t.announced or t.label)
            for t in self._tracks
            if not t.missed or t.announced or t.detections >= _DETECTIONS_TO_APPEAR
        ]

    def update(
        self, detections: Sequence[Detection], bank: Bank, time: float, clock: float | None = None
    ) -> tuple[list[Reading], list[Event]]:
        """`clock` stands in for a `time` that is not the capture's, in reckoning motion."""
        clock = time if clock is None else clock
        events = self._retire([t for t in self._tracks if self._has_lapsed(t, time)])
        matches = _match(self._tracks, detections, clock) if self._tracks and detections else {}
        for track in self._tracks:
            track.missed += 1
        readings, self.outlooks = [], []
        for index, detection in enumerate(detections):
            if index in matches:
                _advance(track := matches[index], detection, time, clock)
            else:
                track = _Track(
                    next(self._ids),
                    detection.box,
                    detection.embedding,
                    detection.threshold_margin,
                    time,
                    clock,
                )
                self._tracks.append(track)
            match = _settle(track, detection, bank)
            events += _announce(track)
            name = track.label or detection.match.label
            is_settled = detection.is_sure or name in (None, track.announced)
            self.outlooks.append(Outlook(track.velocity, is_settled))
            nearest = track.label or match.nearest
            reading = Reading(track.label, nearest, match.score, track.box, track.id)
            readings.append(reading.explained(detection, bank))
        return readings, events

    def finish(self) -> list[Event]:
        """Everything in view is gone."""
        return self._retire(list(self._tracks))

    def _has_lapsed(self, track: _Track, time: float) -> bool:
        return track.missed >= _PATIENCE_FRAMES and abs(time - track.seen_at) > _PATIENCE_SECONDS

    def _retire(self, tracks: list[_Track]) -> list[Event]:
        ids = {track.id for track in tracks}
        self._tracks = [track for track in self._tracks if track.id not in ids]
        return [Event("gone", track.id, track.announced) for track in tracks if track.announced]


def _match(
    tracks: Sequence[_Track], detections: Sequence[Detection], clock: float
) -> dict[int, _Track]:
    """Cheapest pairs first. A cost below 1 may be the same thing."""
    expected = np.array(
        [np.add(t.box.centre, np.multiply(t.velocity, _elapsed(t, clock))) for t in tracks]
    )
    areas = np.array([[track.box.area] for track in tracks])
    offsets = expected[:, None] - np.array([detection.box.centre for detection in detections])
    travel = np.linalg.norm(offsets, axis=2) / np.sqrt(areas)
    growth = np.abs(np.log(np.array([detection.box.area for detection in detections]) / areas))
    likeness = (
        unit(np.stack([t.evidence for t in tracks])) @ np.stack([s.embedding for s in detections]).T
    )
    # Something unrecognisable where a thing just was is that thing, blurred or hidden.
    reach = np.where(likeness > _UNRELATED, _REACH, _REACH / 4)
    costs = travel / reach + 0.4 * growth + 0.3 * (1 - likeness.clip(0))
    matches: dict[int, _Track] = {}
    used = set()
    for place, index in sorted(
        np.argwhere(costs < 1).tolist(), key=lambda pair: costs[pair[0], pair[1]]
    ):
        # A thing that is clearly something else starts a new track, with no stale evidence.
        agrees = detections[index].match.label in (None, tracks[place].label)
        if (
            (agrees or likeness[place, index] > _ALIKE)
            and place not in used
            and index not in matches
        ):
            used.add(place)
            matches[index] = tracks[place]
    return matches


def _elapsed(track: _Track, clock: float) -> float:
    return max(clock - track.moved_at, _SHORTEST_FRAME)


def _advance(track: _Track, detection: Detection, time: float, clock: float) -> None:
    (x, y), (new_x, new_y), (vx, vy) = track.box.centre, detection.box.centre, track.velocity
    elapsed, share = _elapsed(track, clock), _MEMORY if track.has_moved else 0.7
    track.velocity = (
        vx + share * ((new_x - x) / elapsed - vx),
        vy + share * ((new_y - y) / elapsed - vy),
    )
    track.moved_at, track.has_moved = clock, True
    # Left unnormalised, the mean embedding gives each class its mean score.
    track.evidence = track.evidence + np.float32(_MEMORY) * (detection.embedding - track.evidence)
    track.threshold_margin += _MEMORY * (detection.threshold_margin - track.threshold_margin)
    track.box, track.seen_at, track.missed = detection.box, time, 0


def _settle(track: _Track, detection: Detection, bank: Bank) -> Match:
    match = bank.judge(track.evidence).with_margin(track.threshold_margin)
    if detection.verification or track.merits:
        label = _by_merit(track, detection.verification, bank)
        nearest = label or detection.match.nearest
        match = match._replace(nearest=nearest, score=bank.score(nearest, track.evidence))
    else:
        label = match.label
        if track.label != label and track.label in bank.classes:
            held = bank.score(track.label, track.evidence)
            if held >= match.threshold - _HOLD and held >= match.score - _SWITCH:
                label, match = track.label, match._replace(score=held)
    track.detections = track.detections + 1 if label == track.label else 1
    track.label = label
    return match


def _by_merit(track: _Track, verification: Verification | None, bank: Bank) -> str | None:
    seen = {verification.name: verification.merit} if verification else {}
    share = _MEMORY if track.merits else 1
    pooled = {
        name: track.merits.get(name, _UNSEEN)
        for name in track.merits | seen
        if name in bank.classes
    }
    track.merits = {
        name: merit + share * (min(max(seen.get(name, _UNSEEN), -_MOST_MERIT), _MOST_MERIT) - merit)
        for name, merit in pooled.items()
    }
    best = max(track.merits, key=track.merits.__getitem__, default="")
    if (
        track.merits.get(track.label or "", _UNSEEN)
        > max(track.merits.get(best, 0), 0) - _HELD_MERIT
    ):
        return track.label
    return best if track.merits.get(best, 0) > 0 else None


def _announce(track: _Track) -> list[Event]:
    """A thing that turns unknown gets longer than one that appears: it may only be blurred."""
    needed = _DETECTIONS_TO_APPEAR * (1 if track.label else 5)
    if track.detections < needed or track.label == track.announced:
        return []
    events = [Event("gone", track.id, track.announced)] if track.announced else []
    events += [Event("appeared", track.id, track.label)] if track.label else []
    track.announced = track.label
    return events
