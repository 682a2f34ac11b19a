"""Counts what lies in each zone, and checks a kit against its list."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.runtime.results import Counts, Sighting, Verdict
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.names import UNKNOWN
from sillnet_edge.vision.geometry import Box, whole
from sillnet_edge.vision.intrusion import IntrusionWatch

_PROOF_FRAMES = 4  # in a row, each with the whole kit and nothing moving
_RESTING_FRAMES, _RESTING = 3, 0.6  # the latter an IoU with where it came to rest
_INTRUDING = 0.2  # of an unknown thing's box


def _lies_in(sighting: Sighting, zone: Box) -> bool:
    x, y = sighting.box.centre
    if zone.x1 <= x < zone.x2 and zone.y1 <= y < zone.y2:
        return True
    shared = sighting.box.shared_area(zone)
    return not sighting.label and shared > _INTRUDING * min(sighting.box.area, zone.area)


def _tally(sightings: Iterable[Sighting], zones: Iterable[Box]) -> Counter[str]:
    return Counter(s.label or UNKNOWN for s in sightings if any(_lies_in(s, z) for z in zones))


class Zones:
    """With a kit and no zones, the kit is whatever the whole frame holds."""

    def __init__(self, zones: dict[str, Box], kit: Counts | None) -> None:
        self._given, self._kit = zones, None if kit is None else Counter(kit)
        self._zones, self._is_checked = zones, False
        self.forget()

    def forget(self) -> None:
        """The next frame does not follow from the last."""
        self._watch, self._is_obscured, self._proof = IntrusionWatch(), False, 0
        self._rests: dict[int, tuple[Box, int]] = {}

    def observe(self, rgb: Pixels, time: float) -> None:
        self._zones = self._given or {"zone": whole(rgb)}
        beyond = [z for z in self._zones.values() if z.shared_area(whole(rgb)) < z.area]
        if beyond and not self._is_checked:
            beyond[0].within(rgb)  # which refuses it
        self._is_checked = True
        self._watch.observe(rgb, time)
        self._is_obscured = bool(beyond) or self._watch.is_reached(self._zones.values())

    def held(self) -> dict[int, Box]:
        """The tracks that a hand may be hiding. On a belt nothing rests, so none is held."""
        least = 0 if self._kit else _RESTING_FRAMES
        rests = self._rests.items() if self._is_obscured else ()
        return {track: box for track, (box, frames) in rests if frames >= least}

    def unobscured(self, detections: Sequence[Detection]) -> list[Detection]:
        """Neither a hand nor a part half under it may start a track or change a name."""
        held = self.held().values()
        return [
            d
            for d in detections
            if not (
                self._is_obscured
                and self._watch.is_reached([d.box])
                and (self._kit or any(map(d.box.shared_area, held)))
            )
        ]

    def report(
        self, recent: Sequence[Sighting], in_view: Sequence[Sighting], is_still: bool
    ) -> dict[str, Any]:
        """The fields of a Result. `recent` has things that this frame missed, too."""
        zones = list(self._zones.values())
        self._rests = {
            s.track: (box, frames + 1) if box.iou(s.box) > _RESTING else (s.box, 0)
            for s in recent
            if any(map(s.box.shared_area, zones))
            for box, frames in [self._rests.get(s.track, (s.box, 0))]
        }
        counts = {name: dict(_tally(recent, [zone])) for name, zone in self._zones.items()}
        if self._kit is None:
            return {"counts": counts}
        found = _tally(recent, zones)
        missing, extra = self._kit - found, found - self._kit
        is_whole = _tally(in_view, zones) == +self._kit and not self._watch.has_motion(zones)
        self._proof = self._proof + 1 if is_whole and not self._is_obscured else 0
        verdict: Verdict = "obscured"
        if not self._is_obscured and (extra or missing):
            verdict = "extra" if extra else "missing"
        elif self._proof >= (1 if is_still else _PROOF_FRAMES):
            verdict = "complete"
        return {"counts": counts, "kit": verdict, "missing": dict(missing), "extra": dict(extra)}

    def report_unseen(self) -> dict[str, Any]:
        """For when the frames have stopped."""
        self.forget()
        counts: dict[str, Counts] = {name: {} for name in self._zones}
        return {"counts": counts} | ({} if self._kit is None else {"kit": "obscured"})
