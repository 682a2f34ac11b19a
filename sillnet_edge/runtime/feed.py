"""One source on its way through one recogniser."""

import time
from collections.abc import Callable
from dataclasses import replace

from sillnet_edge.calibration.correction import Correction
from sillnet_edge.calibration.metering import Metering
from sillnet_edge.runtime.outputs.interface import Update
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.results import Event, Result
from sillnet_edge.runtime.sources.choice import open_source
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.runtime.sources.modes import CameraOptions
from sillnet_edge.runtime.sources.realsense import RealSense
from sillnet_edge.runtime.sources.reconnecting import LiveSource
from sillnet_edge.store.folder import Folder

_STALL_SECONDS, _STALL_FRAMES = 0.7, 3


def open_for(
    recognizer: Recognizer, source: Folder | None, camera: str | None, options: CameraOptions
) -> Source:
    """A camera gets the largest mode that this recogniser keeps up with."""
    work = recognizer.find if recognizer.stream.region == "auto" else lambda _: None
    options = replace(options.under(recognizer.stream.profile, camera), work=work)
    return open_source(source, camera, options)


class Feed:
    def __init__(
        self, recognizer: Recognizer, source: Source, camera: int = 0, suffix: str = ""
    ) -> None:
        """`suffix` tells its frames from those of another source of the same name."""
        self.recognizer, self.source, self.camera, self._suffix = recognizer, source, camera, suffix
        self.done, self.has_ended = 0, False
        self.last: Update | None = None
        self._frames = iter(source)
        self._following: Frame | None = None
        self._keep_exposed = _metering(recognizer.stream.light, source)
        self._interval, self._previous = 0.0, time.monotonic()
        self._announced: dict[int | None, str | None] = {}
        self._is_open = False  # it has had frames since its tracks were last ended

    def take(self) -> Frame | None:
        """A live source's newest frame, if it has a new one; or a file's next."""
        if isinstance(self.source, LiveSource):
            frame = self.source.take()
        elif self.source.sequential:  # read ahead, so that the last frame can end the tracks
            frame = self._following or next(self._frames, None)
            self._following = next(self._frames, None)
            self.has_ended = self._following is None
        else:
            frame = next(self._frames, None)
            self.has_ended = frame is None
        if frame or self.is_stalled:
            self._keep_exposed(frame)
        return frame and frame._replace(source=frame.source + self._suffix)

    @property
    def is_stalled(self) -> bool:
        """A slow camera has its own patience, and a slow loop is not the camera's fault."""
        patience = max(_STALL_SECONDS, _STALL_FRAMES * self._interval)
        return self.source.live and time.monotonic() - self._previous > patience

    def update_of(self, frame: Frame, result: Result) -> Update:
        recognizer, source, now = self.recognizer, self.source, time.monotonic()
        if self.has_ended:
            result.events.extend(recognizer.end_tracks())
        if self._is_open or not self.done:  # the time away is no frame's
            self._interval += (now - self._previous - self._interval) * max(
                0.1, 1 / (self.done or 1)
            )
        self._previous, self._is_open = now, not self.has_ended
        self.last = Update(
            self.done,
            frame,
            result,
            recognizer.backend,
            1 / self._interval,
            source.dropped,
            source.reconnects,
            recognizer.gains,
            recognizer.model.manifest.id,
            self.camera,
            detections=recognizer.stream.detections,
        )
        self.done += 1
        self._announced |= {e.track: e.label for e in result.events if e.type == "appeared"}
        return self.last

    def mark_sent(self, update: Update) -> None:
        """Only now is a `gone` no longer owed, since Ctrl-C can come between two outputs."""
        for event in update.result.events:
            if event.type == "gone" and self._announced.get(event.track) == event.label:
                del self._announced[event.track]

    def ending(self) -> Update | None:
        """What is owed once the frames have stopped: each `gone`, and that nothing is in view."""
        if not (self.last and self.source.sequential and (self._is_open or self._announced)):
            return None
        self._is_open, result = False, self.recognizer.stream.end(self.last.frame.time)
        result.events[:] = [event for event in result.events if event.type != "gone"]
        result.events.extend(Event("gone", *owed) for owed in self._announced.items())
        if not (result.events or result.counts or self.last.result.objects):
            return None
        return self.last._replace(result=result, is_fresh=False, detections=())


def _metering(light: Correction | None, source: Source) -> Callable[[Frame | None], None]:
    """Under a profile the camera's own auto exposure is off, so the loop stands in for it."""
    if not (light and light.profile and light.profile.settings and isinstance(source, RealSense)):
        return lambda _: None
    metering = Metering(source, light.profile.settings, light.card)

    def keep_exposed(frame: Frame | None) -> None:
        if frame is None:
            metering.pause()
        else:
            light.exposure = metering.update(frame.rgb)

    return keep_exposed
