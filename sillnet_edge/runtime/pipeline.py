"""The `run` command's loop: frames from sources, through one engine, to outputs."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from sillnet_edge.runtime.feed import Feed
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.saving import OneCamera, VideoFile, for_camera, open_saver
from sillnet_edge.runtime.outputs.threaded import Threaded
from sillnet_edge.runtime.outputs.watchdog import Watchdog
from sillnet_edge.runtime.recognition.stream import process
from sillnet_edge.runtime.sources.realsense import RealSense
from sillnet_edge.runtime.sources.reconnecting import IDLE_TICK, LiveSource

logger = logging.getLogger(__name__)

_PAUSED_TICK = 0.01  # seconds


@dataclass(frozen=True)
class Destinations:
    save: Path | None = None
    record: Path | None = None  # the frames as they came, as a video
    mqtt: str | None = None
    metrics: str | None = None  # PORT or HOST:PORT
    ros: bool = False

    def open(self, stack: ExitStack, feeds: Sequence[Feed]) -> list[Output]:
        """The web, MQTT and ROS libraries are slow to import, so only those in use are."""
        outputs: list[Output] = [Watchdog()]
        if self.mqtt:
            from sillnet_edge.runtime.outputs.mqtt import Mqtt

            outputs.append(stack.enter_context(Mqtt(self.mqtt)))
        if self.metrics:
            from sillnet_edge.runtime.outputs.metrics import Metrics

            outputs.append(stack.enter_context(Metrics(self.metrics, len(feeds))))
        if self.ros:
            from sillnet_edge.runtime.outputs.ros import RosPublisher

            is_live = any(feed.source.live for feed in feeds)
            outputs.append(stack.enter_context(Threaded(RosPublisher(len(feeds)), is_live)))
        for feed in feeds:
            source, place, savers = feed.source, (feed.camera, len(feeds)), []
            if self.save:
                savers.append(open_saver(for_camera(self.save, *place), source))
            if self.record and not isinstance(source, RealSense):  # which records for itself
                savers.append(VideoFile(for_camera(self.record, *place), source, annotated=False))
            threads = (stack.enter_context(Threaded(saver, source.live)) for saver in savers)
            outputs += [OneCamera(thread, feed.camera) for thread in threads]
        return outputs


def run(
    feeds: Sequence[Feed],
    outputs: Sequence[Output],
    frames: int | None = None,
    is_due: Callable[[], bool] = lambda: True,
) -> None:
    """Until each source ends or has given `frames`. `is_due` says whether files may move on."""
    first, arrived = feeds[0].recognizer, threading.Event()
    logger.info("Running %d classes on %s, %s", len(first.classes), first.backend, first.precision)
    cameras = [feed.source for feed in feeds if isinstance(feed.source, LiveSource)]
    first.engine.reloads_in_background = bool(cameras)
    for camera in cameras:
        camera.arrived = arrived

    def send(feed: Feed, update: Update | None) -> None:
        if update:
            for output in outputs:
                output.send(update)
            feed.mark_sent(update)

    try:
        while running := [feed for feed in feeds if not feed.has_ended]:
            arrived.clear()
            has_files = not all(feed.source.live for feed in running)
            files_move = has_files and is_due()
            taken = [(f, f.take()) for f in running if f.source.live or files_move]
            for feed, frame in taken:
                if not frame and feed.is_stalled:
                    send(feed, feed.ending())
            if fresh := [(feed, frame) for feed, frame in taken if frame]:
                jobs = [feed.recognizer.job(frame, feed.source.sequential) for feed, frame in fresh]
                for (feed, frame), result in zip(fresh, process(jobs), strict=True):
                    feed.has_ended |= feed.done + 1 == frames
                    send(feed, feed.update_of(frame, result))
            elif not files_move:
                for output in outputs:
                    output.idle()
                arrived.wait(_PAUSED_TICK if has_files else IDLE_TICK)
    finally:
        for ending in filter(None, [feed.ending() for feed in feeds]):
            for output in outputs:
                with suppress(OSError):  # a closed stdout must not keep it from the broker
                    output.send(ending)
