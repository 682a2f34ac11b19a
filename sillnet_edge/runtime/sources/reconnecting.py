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
IDLE_TICK = 0.25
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

    def __init__(self, connect: Callable[[], Connection], awaited: str | None = None) -> None:
        """A failure to connect now is an error, unless `awaited` describes what is waited for.

        Later ones are retried for ever.
        """
        self._connect, self.description = connect, awaited or ""
        connection = None if awaited else connect()
        if connection:
            logger.info("Streaming from %s", connection.description)
            self.description, self.fps = connection.description, connection.fps
        self._newest: Frame | None = None
        self._failure: Exception | None = None
        self.arrived = threading.Event()  # several sources may be given the same one
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, args=(connection,), daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Frame | None]:
        while not self._stop.is_set():
            self.arrived.wait(IDLE_TICK)
            self.arrived.clear()
            yield self.take()

    def take(self) -> Frame | None:
        """The newest frame that has not been taken, without waiting."""
        if self._failure:
            raise self._failure
        with self._lock:
            frame, self._newest = self._newest, None
        return frame

    def close(self) -> None:
        self._stop.set()
        self._thread.join(_CLOSE_WAIT)

    def _run(self, connection: Connection | None) -> None:
        try:
            connection = connection or self._reconnect(is_first=True)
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
                with self._lock:
                    self.dropped += self._newest is not None
                    self._newest = frame
                self.arrived.set()

    def _reconnect(self, is_first: bool = False) -> Connection | None:
        wait = _FIRST_RETRY
        while not self._stop.wait(wait):
            try:
                connection = self._connect()
            except InputError as reason:
                is_news = is_first and wait == _FIRST_RETRY
                logger.log(
                    logging.WARNING if is_news else logging.DEBUG, "%s; still trying", reason
                )
                wait = min(2 * wait, _LONGEST_RETRY)
            else:
                self.reconnects += not is_first
                logger.info(
                    "%s %s",
                    "Streaming from" if is_first else "Reconnected to",
                    connection.description,
                )
                return connection
        return None
