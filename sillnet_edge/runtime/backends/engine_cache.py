"""Engines are executable code, so they live in the user's cache and never in a model folder."""

import logging
from pathlib import Path

from platformdirs import user_cache_path

from sillnet_edge.store.atomic import digest, write_atomically

logger = logging.getLogger(__name__)

_SEAL_LENGTH = 64


class CachedFile:
    """An engine, or the kernel timings that builds share."""

    def __init__(self, suffix: str, *circumstances: object) -> None:
        """`circumstances` is all that the contents depend on: graph, precision, GPU, versions."""
        self._key = digest(repr(circumstances).encode())
        self.path: Path = user_cache_path("sillnet-edge") / "engines" / f"{self._key[:32]}.{suffix}"

    def load(self) -> bytes | None:
        """None unless the file is whole and was stored under this key."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        seal, contents = stored[:_SEAL_LENGTH], stored[_SEAL_LENGTH:]
        return contents if seal == self._seal(contents) else None

    def store(self, contents: bytes) -> None:
        try:
            write_atomically(self.path, self._seal(contents) + contents)
        except OSError as error:
            logger.warning("The engine will be built again next time: %s", error)

    def _seal(self, contents: bytes) -> bytes:
        return digest(self._key.encode() + contents).encode()
