"""Frames to a video file that stays playable however the run ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from sillnet_edge.errors import SillnetError
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.resources import Resource

_BITS_A_PIXEL, _LONGEST_GAP_SECONDS = 0.4, 2
# Each frame reaches the disk at once, in a part that needs no index. A clean end adds one.
_MUXING = {
    ".mp4": {"movflags": "frag_every_frame+hybrid_fragmented+empty_moov"},
    ".mkv": {"cluster_time_limit": "100"},
    ".avi": {},
}


class Recorder(Resource):
    def __init__(self, path: Path, fps: float) -> None:
        self._path, self._rate = path, Fraction(min(max(fps, 0.1), 1000)).limit_denominator(60)
        self._container: Any = None
        self._tick, self._origin = -1, 0.0

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            container, self._container = self._container, None
            with suppress(av.FFmpegError, OSError):
                container and container.close()
            raise SillnetError(f"cannot write {self._path} ({error.strerror})") from None

    def write(self, rgb: Pixels, time: float | None = None) -> None:
        """With a `time`, a frame that was skipped leaves its gap, so the video keeps real time."""
        with self._naming_the_file():
            if self._container is None:
                self._open(rgb.shape[1], len(rgb))
            ticks, earliest = (time or 0) * float(self._rate), self._tick + 1
            if (
                time is None
                or not self._tick >= 0
                or not -2 < ticks - self._origin - earliest < _LONGEST_GAP_SECONDS * self._rate
            ):
                self._origin = ticks - earliest
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts = self._tick = max(earliest, round(ticks - self._origin))
            frame.time_base = 1 / self._rate
            self._container.mux(self._stream.encode(frame))  # which rescales one of another size

    def _open(self, width: int, height: int) -> None:
        suffix = self._path.suffix.lower()
        muxing = _MUXING[suffix] | {"flush_packets": "1"}
        self._container = av.open(f"file:{self._path.resolve()}", "w", container_options=muxing)
        self._stream = stream = self._container.add_stream("mpeg4", self._rate)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.bit_rate = int(min(2e8, _BITS_A_PIXEL * width * height * self._rate))
        stream.codec_context.thread_count = 1

    def close(self) -> None:
        with self._naming_the_file():
            if self._container:
                self._container.mux(self._stream.encode())
                self._container.close()
                self._container = None
