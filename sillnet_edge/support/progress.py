"""Signs of life during long work, on stderr."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

logger = logging.getLogger(__name__)

_Item = TypeVar("_Item")
_HEARTBEAT_SECONDS = 10


def track(items: Iterable[_Item], description: str, total: int | None = None) -> Iterator[_Item]:
    """A bar on a terminal, once the work has taken a second. Elsewhere, a line now and then."""
    bar = tqdm(items, description, total, leave=False, delay=1, disable=None)
    due = time.monotonic() + _HEARTBEAT_SECONDS
    for done, item in enumerate(bar):
        if bar.disable and time.monotonic() > due:
            logger.info("%s: %d%s", description, done, f" of {bar.total}" if bar.total else "")
            due = time.monotonic() + _HEARTBEAT_SECONDS
        yield item


@contextmanager
def heartbeat(description: str) -> Iterator[None]:
    """For one long call that cannot say how far it has come."""
    done, start = threading.Event(), time.monotonic()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_SECONDS):
            logger.info("%s: %.0f s so far", description, time.monotonic() - start)

    logger.info("%s", description)
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
