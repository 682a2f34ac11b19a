"""The `run` command: frames from a source, through a recogniser, to outputs."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from sillnet_edge.calibration.correction import Correction
from sillnet_edge.calibration.metering import Metering
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.saving import VideoFile, open_saver
from sillnet_edge.runtime.outputs.threaded import Threaded
from sillnet_edge.runtime.outputs.watchdog import Watchdog
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.sources.choice import open_source
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.runtime.sources.modes import CameraOptions
from sillnet_edge.runtime.sources.realsense import RealSense
from sillnet_edge.store.folder import Folder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Destinations:
    save: Path | None = None
    record: Path | None = None  # the frames as they came, as a video
    mqtt: str | None = None
    metrics: str | None = None  # PORT or HOST:PORT

    def open(self, stack: ExitStack, source: Source) -> list[Output]:
        """The web and MQTT libraries are slow to import, so only those in use are."""
        outputs: list[Output] = [Watchdog()]
        if self.mqtt:
            from sillnet_edge.runtime.outputs.mqtt import Mqtt

            outputs.append(stack.enter_context(Mqtt(self.mqtt)))
        if self.metrics:
            from sillnet_edge.runtime.outputs.metrics import Metrics

            outputs.append(stack.enter_context(Metrics(self.metrics)))
        savers = [open_saver(self.save, source.fps)] if self.save else []
        savers += [VideoFile(self.record, source.fps, annotated=False)] if self.record else []
        outputs += [stack.enter_context(Threaded(saver, source.live)) for saver in savers]
        return outputs


def open_for(
    recognizer: Recognizer, source: Folder | None, camera: str | None, options: CameraOptions
) -> Source:
    """A camera gets the largest mode that this recogniser keeps up with."""
    work = recognizer.find if recognizer.stream.region == "auto" else lambda _: None
    options = replace(options.under(recognizer.stream.profile, camera), work=work)
    return open_source(source, camera, options)


def run(
    recognizer: Recognizer, source: Source, outputs: Sequence[Output], frames: int | None = None
) -> int:
    """Until the source ends or `frames` have been processed. Returns how many were."""
    logger.info(
        "Running %d classes on %s, %s",
        len(recognizer.classes),
        recognizer.backend,
        recognizer.precision,
    )
    done, interval, previous = 0, 0.0, time.monotonic()
    recognizer.engine.reloads_in_background = source.live
    keep_exposed = _metering(recognizer.stream.light, source)
    for frame, is_last in _marking_the_last(source):
        keep_exposed(frame)
        if frame is None:
            for output in outputs:
                output.idle()
            continue
        result = recognizer.process(
            frame.rgb, frame.depth, frame.intrinsics, frame.time, track=source.sequential
        )
        is_last = is_last or done + 1 == frames
        if is_last:
            result.events.extend(recognizer.end_tracks())
        now = time.monotonic()
        interval += (now - previous - interval) * max(0.1, 1 / (done + 1))
        previous = now
        update = Update(
            done,
            frame,
            result,
            recognizer.backend,
            1 / interval,
            source.dropped,
            source.reconnects,
            recognizer.gains,
            recognizer.model.manifest.id,
        )
        for output in outputs:
            output.send(update)
        done += 1
        if is_last:
            break
    return done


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


def _marking_the_last(source: Source) -> Iterator[tuple[Frame | None, bool]]:
    """A video's last frame carries the `gone` events of whatever is still in view."""
    frames = iter(source)
    if source.live or not source.sequential:
        yield from ((frame, False) for frame in frames)
        return
    following = next(frames, None)
    while following:
        frame, following = following, next(frames, None)
        yield frame, following is None
