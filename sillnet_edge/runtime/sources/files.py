"""Pictures and videos on disk."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import cv2

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.io import read_rgb


def read_capture(capture: cv2.VideoCapture) -> Pixels | None:
    found, bgr = capture.read()
    return cast(Pixels, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)) if found else None


class Pictures(Source):
    sequential = False

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    def __iter__(self) -> Iterator[Frame]:
        for path in self._paths:
            yield Frame(read_rgb(path), path.stat().st_mtime, str(path))


class Video(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        # An absolute path, so that FFmpeg cannot take "a:b.mp4" for a protocol.
        self._capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        self._first = read_capture(self._capture)
        if self._first is None:
            raise InputError(f"{path} is not a readable picture, video or recording")
        self.fps = self._capture.get(cv2.CAP_PROP_FPS) or self.fps

    def __iter__(self) -> Iterator[Frame]:
        """A video has no clock of its own, so its time starts now and runs at its frame rate."""
        start, index, rgb = time.time(), 0, self._first
        while rgb is not None:
            yield Frame(rgb, start + index / self.fps, str(self._path))
            index, rgb = index + 1, read_capture(self._capture)

    def close(self) -> None:
        self._capture.release()
