"""A thread that keeps a slow output out of the loop."""

import threading
from collections import deque

from sillnet_edge.runtime.outputs.interface import Output, Update

_BACKLOG = 4
_MOST_CARRIED_EVENTS = 1000
_LIVE_CLOSE_SECONDS = 2.0


class Threaded(Output):
    """When `live`, updates that the output is too slow for are skipped, but their events are not."""

    def __init__(self, output: Output, live: bool) -> None:
        self._output, self._live = output, live
        self._waiting: deque[Update] = deque()
        self._changed = threading.Condition()
        self._closing = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, update: Update) -> None:
        with self._changed:
            if not self._live:
                self._changed.wait_for(lambda: len(self._waiting) < _BACKLOG or self._failure)
            self._raise_failure()
            own = [n for n, waiting in enumerate(self._waiting) if waiting.camera == update.camera]
            if len(own) >= _BACKLOG:
                lost, heir = self._waiting[own[0]], self._waiting[own[1]]
                events = (lost.result.events + heir.result.events)[-_MOST_CARRIED_EVENTS:]
                self._waiting[own[1]] = heir._replace(result=heir.result._replace(events=events))
                del self._waiting[own[0]]
            self._waiting.append(update)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(_LIVE_CLOSE_SECONDS if self._live else None)
        self._raise_failure()

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _run(self) -> None:
        try:
            with self._output:
                while update := self._next():
                    self._output.send(update)
        except Exception as failure:  # handed to the loop's thread
            with self._changed:
                self._failure = failure
                self._changed.notify_all()

    def _next(self) -> Update | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            self._changed.notify_all()
            return self._waiting.popleft() if self._waiting else None
