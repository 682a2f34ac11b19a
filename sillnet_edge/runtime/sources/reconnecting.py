"""Keeps a live connection going on its own thread. The newest frame wins."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from sillnet_edge.errors import InputError, SillnetError
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.support.resources import Resource

logger = logging.getLogger(__name__)

_FIRST_RETRY, _LONGEST_RETRY = 0.05, 0.8  # seconds
_IDLE_TICK = 0.25
_CLOSE_WAIT = 3.0


class ConnectionLostError(SillnetError):
    pass


class Connection(Resource, ABC):
    """One spell of streaming. Opening it applies every setting afresh."""

    description: str
    fps: float

    @abstractmethod
    def read(self) -> Frame | None:
        """Waits briefly. Raises ConnectionLostError once frames have stopped."""


class LiveSource(Source):
    live = True

    def __init__(self, connect: Callable[[], Connection]) -> None:
        """A failure to connect now is an error. Later ones are retried for ever."""
        self._connect = connect
        connection = connect()
        logger.info("Streaming from %s", connection.description)
        self.description, self.fps = connection.description, connection.fps
        self._newest: Frame | None = None
        self._failure: Exception | None = None
        self._arrival = threading.Condition()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(connection,), daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Frame | None]:
        while not self._stop.is_set():
            with self._arrival:
                self._arrival.wait_for(lambda: self._newest is not None, _IDLE_TICK)
                frame, self._newest = self._newest, None
            if self._failure:
                raise self._failure
            yield frame

    def close(self) -> None:
        self._stop.set()
        self._thread.join(_CLOSE_WAIT)

    def _run(self, connection: Connection | None) -> None:
        try:
            while connection:
                try:
                    with connection:
                        self._stream(connection)
                except ConnectionLostError as reason:
                    logger.warning("Lost %s (%s): reconnecting", connection.description, reason)
                connection = self._reconnect()
        except Exception as failure:  # handed to the reader, who would otherwise wait for ever
            self._failure = failure

    def _stream(self, connection: Connection) -> None:
        while not self._stop.is_set():
            if frame := connection.read():
                with self._arrival:
                    self.dropped += self._newest is not None
                    self._newest = frame
                    self._arrival.notify()

    def _reconnect(self) -> Connection | None:
        wait = _FIRST_RETRY
        while not self._stop.wait(wait):
            try:
                connection = self._connect()
            except InputError as reason:
                logger.debug("Still no frames: %s", reason)
                wait = min(2 * wait, _LONGEST_RETRY)
            else:
                self.reconnects += 1
                logger.info("Reconnected to %s", connection.description)
                return connection
        return None
