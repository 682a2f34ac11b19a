"""Pictures on disk."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.vision.io import read_rgb


class Pictures(Source):
    sequential = False

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    def __iter__(self) -> Iterator[Frame]:
        for path in self._paths:
            yield Frame(read_rgb(path), path.stat().st_mtime, str(path))
