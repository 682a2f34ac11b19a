"""Plays files for the page: at their own pace, with pauses, and again after their end."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from sillnet_edge.runtime import pipeline
from sillnet_edge.runtime.feed import Feed
from sillnet_edge.runtime.outputs.interface import Output
from sillnet_edge.runtime.recognition.stream import process

_PICTURE_SECONDS, _TICK = 1.0, 0.05


class Player:
    def __init__(self, feeds: Sequence[Feed], page: Output) -> None:
        self._feeds, self._page = list(feeds), page
        self.has_files = not all(feed.source.live for feed in feeds)
        self.is_paused = self.has_ended = False
        self._steps, self._due = 0, 0.0
        self._seen: object = None

    def command(self, action: str) -> None:
        """From a browser's thread: play, pause or step."""
        self.is_paused = action != "play"
        self._steps += action == "step"

    def run(
        self,
        outputs: Sequence[Output],
        frames: int | None,
        reopen: Callable[[ExitStack, Feed], Feed],
    ) -> None:
        """Only the page sees a file a second time, so that nothing is counted or saved twice."""
        pipeline.run(self._feeds, [*outputs, self._page], frames, self._is_due)
        while frames is None:
            self.is_paused = self.has_ended = True
            if not self._feeds[0].source.sequential:
                self._seen = None  # the turn that found no more pictures showed nothing
            while self.is_paused and not self._steps:
                self._look_again()
                for output in outputs:
                    output.idle()
                time.sleep(_TICK)
            self.has_ended = False
            with ExitStack() as stack:
                self._feeds = [reopen(stack, feed) for feed in self._feeds]
                for feed in self._feeds:
                    feed.recognizer.stream.forget_crossings()
                pipeline.run(self._feeds, [self._page], None, self._is_due)

    def _is_due(self) -> bool:
        now = time.monotonic()
        if not self._steps and (self.is_paused or now < self._due):
            if self.is_paused:
                self._look_again()
            return False
        sources = [feed.source for feed in self._feeds if not feed.source.live]
        self._due = now + min(1 / s.fps if s.sequential else _PICTURE_SECONDS for s in sources)
        self._steps, self._seen = max(0, self._steps - 1), self._conditions()
        return True

    def _conditions(self) -> object:
        engine = self._feeds[0].recognizer.engine
        engine.refresh()
        return engine.model.manifest.id, [feed.recognizer.stream.plan for feed in self._feeds]

    def _look_again(self) -> None:
        """So that a correction shows on a picture that stands still."""
        if self._seen == (conditions := self._conditions()):
            return
        self._seen = conditions
        for feed in self._feeds:
            if (last := feed.last) and not feed.source.live:
                recognizer = feed.recognizer
                [result] = process([recognizer.job(last.frame, track=False)])
                model, detections = recognizer.model.manifest.id, recognizer.stream.detections
                self._page.send(last._replace(result=result, model=model, detections=detections))
