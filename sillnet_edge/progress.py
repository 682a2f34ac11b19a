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


def track(items: Iterable[_Item], description: str, total: int | None = None) -> Iterable[_Item]:
    """A bar, shown only on a terminal and once the work has taken a second."""
    return tqdm(items, description, total, leave=False, delay=1, disable=None)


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
