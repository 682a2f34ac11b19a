"""Follows things from frame to frame and pools their evidence, so that labels hold still."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import dist, log, sqrt

import numpy as np

from sillnet_edge.arrays import Floats, unit
from sillnet_edge.crop import Box
from sillnet_edge.runtime.bank.scoring import Bank, Verdict
from sillnet_edge.runtime.live.results import Event, Reading

_MEMORY = 0.3  # the newest frame's share of the evidence
_HOLD = 0.1  # a label stays until its score is this far below the threshold
_SWITCH = 0.04  # or until another class leads by this much
_SIGHTINGS_TO_APPEAR = 3
_PATIENCE_SECONDS, _PATIENCE_FRAMES = 0.7, 3
_REACH = 1.5  # box sizes from the expected centre
_UNRELATED = 0.25  # embeddings with a lower cosine show different things


@dataclass
class _Track:
    id: int
    box: Box
    evidence: Floats
    seen_at: float
    velocity: tuple[float, float] = (0.0, 0.0)  # pixels a frame
    missed: int = 0
    label: str | None = None
    sightings: int = 0  # under the present label
    announced: str | None = None

    def cost(self, box: Box, embedding: Floats) -> float:
        """Below 1 for what may be the same thing."""
        (x, y), (vx, vy), frames = self.box.centre, self.velocity, self.missed + 1
        travel = dist((x + vx * frames, y + vy * frames), box.centre) / sqrt(self.box.area)
        likeness = float(unit(self.evidence) @ embedding)
        # Something unrecognisable where a thing just was is that thing, blurred or hidden.
        reach = _REACH if likeness > _UNRELATED else _REACH / 4
        return (
            travel / reach + 0.4 * abs(log(box.area / self.box.area)) + 0.3 * (1 - max(0, likeness))
        )


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = count(1)

    def update(
        self,
        boxes: Sequence[Box],
        embeddings: Floats,
        verdicts: Sequence[Verdict],
        bank: Bank,
        time: float,
    ) -> tuple[list[Reading], list[Event]]:
        embeddings = np.nan_to_num(embeddings, posinf=0, neginf=0)
        events = self._retire([t for t in self._tracks if self._has_lapsed(t, time)])
        matches = self._match(boxes, embeddings, verdicts)
        for track in self._tracks:
            track.missed += 1
        readings = []
        for index, (box, embedding) in enumerate(zip(boxes, embeddings, strict=True)):
            if matched := matches.get(index):
                _advance(matched, box, embedding, time)
            else:
                matched = _Track(next(self._ids), box, embedding, time)
                self._tracks.append(matched)
            verdict = _settle(matched, bank)
            events += _announce(matched)
            readings.append(
                Reading(
                    matched.label, matched.label or verdict.nearest, verdict.score, box, matched.id
                )
            )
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
        self, boxes: Sequence[Box], embeddings: Floats, verdicts: Sequence[Verdict]
    ) -> dict[int, _Track]:
        pairs = sorted(
            (track.cost(box, embedding), place, index)
            for place, track in enumerate(self._tracks)
            for index, (box, embedding, verdict) in enumerate(
                zip(boxes, embeddings, verdicts, strict=True)
            )
            # A thing that is clearly something else starts a new track, with no stale evidence.
            if verdict.label in (None, track.label)
            or unit(track.evidence) @ embedding > 2 * _UNRELATED
        )
        matches: dict[int, _Track] = {}
        used = set()
        for cost, place, index in pairs:
            if cost < 1 and place not in used and index not in matches:
                used.add(place)
                matches[index] = self._tracks[place]
        return matches


def _advance(track: _Track, box: Box, embedding: Floats, time: float) -> None:
    (x, y), (new_x, new_y), (vx, vy) = track.box.centre, box.centre, track.velocity
    track.velocity = (vx + (new_x - x) / track.missed) / 2, (vy + (new_y - y) / track.missed) / 2
    # Left unnormalised, the mean embedding gives each class its mean score.
    track.evidence = track.evidence + np.float32(_MEMORY) * (embedding - track.evidence)
    track.box, track.seen_at, track.missed = box, time, 0


def _settle(track: _Track, bank: Bank) -> Verdict:
    verdict = bank.judge(track.evidence)
    label = verdict.label
    if track.label != label and track.label in bank.classes:
        held = float((bank.classes[track.label].vectors @ track.evidence).max())
        if held >= verdict.threshold - _HOLD and held >= verdict.score - _SWITCH:
            label, verdict = track.label, verdict._replace(score=held)
    track.sightings = track.sightings + 1 if label == track.label else 1
    track.label = label
    return verdict


def _announce(track: _Track) -> list[Event]:
    """A thing that turns unknown gets longer than one that appears: it may only be blurred."""
    needed = _SIGHTINGS_TO_APPEAR * (1 if track.label else 5)
    if track.sightings < needed or track.label == track.announced:
        return []
    events = [Event("gone", track.id, track.announced)] if track.announced else []
    events += [Event("appeared", track.id, track.label)] if track.label else []
    track.announced = track.label
    return events
