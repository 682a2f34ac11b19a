"""Remembers what was verified, so that a thing is verified again only if it is doubtful or has changed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.runtime.kinds.interface import Context, Verifier
from sillnet_edge.support.arrays import Pixels

_SURE = 2.5  # log odds
_FRAMES_WHILE_SURE, _FRAMES_WHILE_DOUBTFUL = 20, 3
_UNCHANGED = 0.9  # a cosine
_SAME_PLACE = 0.4  # IoU with the last frame's box
_GROWTH = 1.6  # of its area: by then it shows more


class _Entry(NamedTuple):
    verified: Detection
    latest: Detection
    age: int  # frames


class VerificationMemory:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._next: list[_Entry] = []

    def verify(
        self, rgb: Pixels, detections: Sequence[Detection], verifier: Verifier, context: Context
    ) -> list[Detection]:
        """Those that are due are verified, and the others only followed."""
        recalls = [self._recall(detection, context.bank) for detection in detections]
        due = [(rgb, d) for d, entry in zip(detections, recalls, strict=True) if entry is None]
        entries = [entry for entry in recalls if entry]
        verified = verifier.verify(due, context)
        followed = verifier.follow([(rgb, entry.latest) for entry in entries], context)
        self._next += [_Entry(detection, detection, 1) for detection in verified]
        self._next += [e._replace(latest=d) for e, d in zip(entries, followed, strict=True)]
        return verified + followed

    def end_frame(self) -> None:
        self._entries, self._next = self._next, []

    def _recall(self, detection: Detection, bank: Bank) -> _Entry | None:
        """With the earlier verification, its corners moved as the box has; or None if one is due."""
        entry = max(self._entries, key=lambda e: e.latest.box.iou(detection.box), default=None)
        if entry is None or entry.latest.box.iou(detection.box) < _SAME_PLACE:
            return None
        verified, latest, age = entry
        known = latest.verification
        if (
            known is None
            or age >= (_FRAMES_WHILE_SURE if abs(known.merit) > _SURE else _FRAMES_WHILE_DOUBTFUL)
            or verified.embedding @ detection.embedding < _UNCHANGED
            or detection.box.area > _GROWTH * verified.box.area
        ):
            return None
        if known.corners is not None:
            shift = np.subtract(detection.box.centre, latest.box.centre)
            known = known._replace(corners=np.asarray(known.corners + shift, np.float32))
        known = known._replace(is_recalled=True)
        score = bank.score(known.name, detection.embedding)
        return _Entry(verified, detection.with_verification(known, score), age + 1)
