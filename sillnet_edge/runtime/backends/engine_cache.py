"""Engines are executable code, so they live in the user's cache and never in a model folder."""

import logging
from pathlib import Path

from platformdirs import user_cache_path

from sillnet_edge.store.atomic import digest, write_atomically

logger = logging.getLogger(__name__)

_SEAL_LENGTH = 64


class CachedEngine:
    def __init__(self, graph: bytes, *circumstances: object) -> None:
        """`circumstances` is all else that the engine depends on: precision, GPU, versions."""
        self._key = digest(repr((digest(graph), *circumstances)).encode())
        self.path: Path = user_cache_path("sillnet-edge") / "engines" / f"{self._key[:32]}.engine"

    def load(self) -> bytes | None:
        """None unless the file is whole and was stored under this key."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        seal, engine = stored[:_SEAL_LENGTH], stored[_SEAL_LENGTH:]
        return engine if seal == self._seal(engine) else None

    def store(self, engine: bytes) -> None:
        try:
            write_atomically(self.path, self._seal(engine) + engine)
        except OSError as error:
            logger.warning("The engine will be built again next time: %s", error)

    def _seal(self, engine: bytes) -> bytes:
        return digest(self._key.encode() + engine).encode()
