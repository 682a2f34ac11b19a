"""Saves work on video: the finder searches every fourth frame, and unchanged finds keep their answers."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from sillnet_edge.runtime.finding.interface import Detection, Proposal
from sillnet_edge.runtime.recognition.memory import is_doubtful
from sillnet_edge.runtime.recognition.patches import Patch, SceneChange, Shift, overall_shift
from sillnet_edge.runtime.recognition.tracking import Outlook
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.geometry import Box, ious

# A proposal is still to be embedded. A detection is an earlier frame's, moved to where it is now.
Sight = Proposal | Detection
# What is looked at, from the most to the least.
Effort = Literal["every frame", "every find", "new finds"]

_FRAMES_BETWEEN_SEARCHES = 3
# The most frames for which an answer stands, by whether it has a name and whether it is doubtful.
_LIFETIMES = {(True, False): 24, (True, True): 3, (False, False): 120, (False, True): 12}
_UNVERIFIED_LIFETIME = 90  # nothing would look closer, so the answer would only be repeated
_NEARBY, _SAME_BOX = 0.25, 0.7  # IoUs
_SECOND_LOOKS = 1  # in one search, at places that the last one saw too
_EDGE = 4  # pixels


class _Find(NamedTuple):
    """As it was in the frame in which it was embedded."""

    proposed: Box
    detection: Detection
    patch: Patch
    expires: int  # a frame's number
    shift: Shift = (0.0, 0.0)  # since then

    def moved(self, shape: tuple[int, ...]) -> Detection:
        known, box = self.detection.verification, _moved(self.detection.box, self.shift, shape)
        if known:
            shift = np.array(self.shift, np.float32)
            corners = None if known.corners is None else known.corners + shift
            known = known._replace(corners=corners, is_final=True)
        return self.detection._replace(box=box, verification=known)


def _moved(box: Box, shift: Shift, shape: tuple[int, ...]) -> Box:
    """Within the frame, and never empty."""
    dx, dy, height, width = round(shift[0]), round(shift[1]), shape[0], shape[1]
    x1, y1 = min(max(box.x1 + dx, 0), width - 1), min(max(box.y1 + dy, 0), height - 1)
    return Box(x1, y1, max(min(box.x2 + dx, width), x1 + 1), max(min(box.y2 + dy, height), y1 + 1))


class Lookout:
    """For one camera and one bank. A sudden change, a lost thing or a new name earns a search.

    A find is known by its embedding: the one array stays with it for as long as its answer stands.
    """

    def __init__(self) -> None:
        self.has_searched = True  # this frame
        self._finds: dict[int, _Find] = {}  # reported or not
        self._outlooks: dict[int, Outlook] = {}  # of those that were reported
        self._scene = SceneChange()
        self._searched: Pixels | None = None  # the frame of the last search
        self._shape: tuple[int, ...] = ()
        self._frame = self._searched_in = 0
        self._clock = 0.0

    def survey(
        self, rgb: Pixels, clock: float, search: Callable[[], list[Proposal]], effort: Effort
    ) -> list[Sight]:
        """Starts a frame."""
        if rgb.shape != self._shape:
            self._finds, self._outlooks, self._scene = {}, {}, SceneChange()
            self._searched = None
        elapsed, self._clock, self._shape = clock - self._clock, clock, rgb.shape
        self._frame += 1
        self.has_searched = (
            self._scene.is_sudden(rgb)
            or effort == "every frame"
            or self._frame - self._searched_in > _FRAMES_BETWEEN_SEARCHES
            or not all(outlook.is_settled for outlook in self._outlooks.values())
            or not all(self._follow(rgb, key, elapsed) for key in self._outlooks)
        )
        if not self.has_searched:
            return [self._followed(rgb, self._finds[key]) for key in self._outlooks]
        self._searched_in = self._frame
        sights = self._recognised(rgb, search())
        if effort == "new finds":
            sights = self._without_repeats(rgb, sights, elapsed)
            self._searched = rgb.copy()  # the caller may fill the same array again
        return sights

    def note(self, rgb: Pixels, sights: Sequence[Sight], detections: Sequence[Detection]) -> None:
        """What became of each sight."""
        earlier, self._finds = self._finds, {} if self.has_searched else self._finds
        if not self.has_searched:
            earlier = {key: self._finds.pop(key) for key in self._outlooks}
        for place, (sight, detection) in enumerate(zip(sights, detections, strict=True)):
            frames = _LIFETIMES[bool(detection.match.label), is_doubtful(detection)]
            frames = frames if detection.verification else max(frames, _UNVERIFIED_LIFETIME)
            expires = self._frame + frames - place * 7 % (frames // 2)  # not all at once
            if isinstance(sight, Proposal):
                find = _Find(sight.box, detection, Patch.of(rgb, detection.box), expires)
            elif detection.verification is sight.verification:
                find = earlier[id(sight.embedding)]
            else:  # it has been aligned further
                find = earlier[id(sight.embedding)]
                proposed, expires = (
                    _moved(find.proposed, find.shift, rgb.shape),
                    min(expires, find.expires),
                )
                find = _Find(proposed, detection, Patch.of(rgb, detection.box), expires)
            self._finds[id(detection.embedding)] = find

    def expect(self, reported: Sequence[Detection], outlooks: Sequence[Outlook]) -> None:
        """Ends a frame."""
        self._outlooks = {id(d.embedding): o for d, o in zip(reported, outlooks, strict=True)}

    def _follow(self, rgb: Pixels, key: int, elapsed: float) -> bool:
        """False if it is lost."""
        find, (across, down) = self._finds[key], self._outlooks[key].velocity
        expected = find.shift[0] + across * elapsed, find.shift[1] + down * elapsed
        shift = find.patch.locate(rgb, expected)
        if shift is None and not find.detection.match.label:
            # What comes into view changes with every frame, and has no name to get wrong yet.
            (x1, y1, x2, y2), (height, width) = find.detection.box, rgb.shape[:2]
            shift = expected if min(x1, y1, width - x2, height - y2) < _EDGE else None
        if shift:
            self._finds[key] = find._replace(shift=shift)
        return shift is not None

    def _followed(self, rgb: Pixels, find: _Find) -> Sight:
        """An unknown thing can wait for the next search. A name must hold in every frame."""
        detection = find.moved(rgb.shape)
        if detection.match.label and not self._stands(rgb, find):
            return Proposal(detection.box, detection.confidence, detection.threshold_margin)
        return detection

    def _stands(self, rgb: Pixels, find: _Find) -> bool:
        return self._frame < find.expires and find.patch.is_unchanged(rgb, find.shift)

    def _recognised(self, rgb: Pixels, proposals: list[Proposal]) -> list[Sight]:
        sights: list[Sight] = list(proposals)
        finds = [find for find in self._finds.values() if self._frame < find.expires]
        if not (finds and proposals):
            return sights
        overlaps = ious(
            [proposal.box for proposal in proposals],
            [_moved(find.proposed, find.shift, rgb.shape) for find in finds],
        )
        for place, (box, *_) in enumerate(proposals):
            nearest = int(overlaps[place].argmax())
            if overlaps[place, nearest] > _NEARBY and (find := self._at(rgb, finds[nearest], box)):
                overlaps[:, nearest] = 0
                self._finds[id(find.detection.embedding)] = find
                sights[place] = find.moved(rgb.shape)
        return sights

    def _without_repeats(self, rgb: Pixels, sights: list[Sight], elapsed: float) -> list[Sight]:
        """The finder boxes one scene differently each time, and each new box costs an embedding."""
        kept: list[Sight] = [sight for sight in sights if isinstance(sight, Detection)]
        recognised = {id(sight.embedding) for sight in sights if isinstance(sight, Detection)}
        proposals = [sight for sight in sights if isinstance(sight, Proposal)]
        if self._searched is None or len(proposals) <= _SECOND_LOOKS:
            return sights
        lapsed = []
        for key in [key for key in self._outlooks if key not in recognised]:
            if self._follow(rgb, key, elapsed) and self._stands(rgb, self._finds[key]):
                kept.append(self._finds[key].moved(rgb.shape))
            else:
                lapsed.append(self._finds[key].moved(rgb.shape).box)
        back, repeats = overall_shift(rgb, self._searched), 0
        for proposal in proposals:
            is_due = any(proposal.box.iou(box) > _NEARBY for box in lapsed)
            is_repeat = not is_due and Patch.of(rgb, proposal.box).is_in(self._searched, back)
            repeats += is_repeat
            if not is_repeat or repeats <= _SECOND_LOOKS:
                kept.append(proposal)
        return kept

    def _at(self, rgb: Pixels, find: _Find, box: Box) -> _Find | None:
        """Moved to about there, if that is where it is and it has not changed."""
        (x, y), (new_x, new_y) = find.proposed.centre, box.centre

        def fits(shift: Shift) -> bool:
            return _moved(find.proposed, shift, rgb.shape).iou(box) > _SAME_BOX

        shift = fits(expected := (new_x - x, new_y - y)) and find.patch.locate(rgb, expected)
        if shift and fits(shift) and find.patch.is_unchanged(rgb, shift):
            return find._replace(shift=shift)
        return None
