"""Remembers what was verified, so that a thing is verified again only if it is doubtful or has changed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.finding.interface import Detection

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

    def recall(self, detection: Detection, bank: Bank) -> Detection | None:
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
        return detection.with_verification(known, bank.score(known.name, detection.embedding))

    def keep(self, verified: Sequence[Detection], recalled: Sequence[Detection]) -> None:
        self._next += [_Entry(detection, detection, 1) for detection in verified]
        for detection in recalled:
            entry = max(self._entries, key=lambda e: e.latest.box.iou(detection.box))
            self._next.append(_Entry(entry.verified, detection, entry.age + 1))

    def end_frame(self) -> None:
        self._entries, self._next = self._next, []
