"""Remembers what was verified, so that a thing is verified again only if it is doubtful or has changed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.runtime.kinds.interface import Context, Verifier
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.geometry import ious

_SURE = 2.5  # log odds
_FRAMES_WHILE_SURE, _FRAMES_WHILE_DOUBTFUL = 20, 3
_UNCHANGED, _GRADUAL = 0.9, 0.96  # cosines: since its verification, and since the last look
_SAME_PLACE = 0.4  # IoU with the last frame's box
_GROWTH = 1.6  # of its area: by then it shows more
_CONVERGED = 0.015  # of its size: the most that a round of alignment moves a corner


class _Entry(NamedTuple):
    verified: Detection
    latest: Detection
    frame: int  # of its verification
    is_aligned: bool = False  # so that another round would change nothing

    def followed(self, detection: Detection) -> "_Entry":
        before, after = (
            d.verification and d.verification.corners for d in (self.latest, detection)
        )
        move = 0 if before is None or after is None else np.abs(after - before).max()
        is_aligned = bool(move <= _CONVERGED * detection.box.area**0.5)
        return self._replace(latest=detection, is_aligned=is_aligned)


def is_doubtful(detection: Detection) -> bool:
    return detection.verification is not None and abs(detection.verification.merit) <= _SURE


class VerificationMemory:
    def __init__(self) -> None:
        # By the identity of the latest embedding, which a find keeps while it does not change.
        self._entries: dict[int, _Entry] = {}
        self._next: list[_Entry] = []
        self._frame = 0

    def verify(
        self, rgb: Pixels, detections: Sequence[Detection], verifier: Verifier, context: Context
    ) -> list[Detection]:
        """Those that are due are verified. The others are followed, until they are aligned."""
        known = self._entries
        kept = [
            known[id(d.embedding)]._replace(latest=d)
            for d in detections
            if id(d.embedding) in known
        ]
        fresh = [d for d in detections if id(d.embedding) not in known]
        earlier = zip(self._in_their_places(fresh), fresh, strict=True)
        recalls = [entry and self._recall(entry, d, context.bank) for entry, d in earlier]
        due = [(rgb, d) for d, entry in zip(fresh, recalls, strict=True) if entry is None]
        moving = [*filter(None, recalls), *(entry for entry in kept if not entry.is_aligned)]
        verified = verifier.verify(due, context)
        followed = verifier.follow([(rgb, entry.latest) for entry in moving], context)
        entries = [
            *(
                _Entry(d, d, self._frame, is_aligned=not (d.verification and d.match.label))
                for d in verified
            ),
            *map(_Entry.followed, moving, followed),
            *(entry for entry in kept if entry.is_aligned),
        ]
        self._next += entries
        return [entry.latest for entry in entries]

    def end_frame(self, was_searched: bool) -> None:
        """A frame that the finder did not search says nothing of the finds that were not followed."""
        seen = {id(entry.verified) for entry in self._next}
        unseen = (e for e in self._entries.values() if not (was_searched or id(e.verified) in seen))
        self._entries = {id(entry.latest.embedding): entry for entry in (*self._next, *unseen)}
        self._next, self._frame = [], self._frame + 1

    def _in_their_places(self, detections: Sequence[Detection]) -> list[_Entry | None]:
        if not (detections and (entries := list(self._entries.values()))):
            return [None] * len(detections)
        overlaps = ious([d.box for d in detections], [entry.latest.box for entry in entries])
        return [entries[row.argmax()] if row.max() >= _SAME_PLACE else None for row in overlaps]

    def _recall(self, entry: _Entry, detection: Detection, bank: Bank) -> _Entry | None:
        """With the earlier verification, its corners moved as the box has; or None if one is due."""
        verified, latest, frame, _ = entry
        known = latest.verification
        lifetime = _FRAMES_WHILE_DOUBTFUL if is_doubtful(latest) else _FRAMES_WHILE_SURE
        if (
            known is None
            or self._frame - frame >= lifetime
            or verified.embedding @ detection.embedding < _UNCHANGED
            or latest.embedding @ detection.embedding < _GRADUAL
            or detection.box.area > _GROWTH * verified.box.area
        ):
            return None
        if known.corners is not None:
            shift = np.subtract(detection.box.centre, latest.box.centre)
            known = known._replace(corners=np.asarray(known.corners + shift, np.float32))
        known = known._replace(is_final=True)
        score = bank.score(known.name, detection.embedding)
        return _Entry(verified, detection.with_verification(known, score), frame)
