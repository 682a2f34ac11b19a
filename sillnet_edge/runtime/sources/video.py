"""Video files and RTSP streams, through PyAV."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.sources.addresses import without_secrets
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.runtime.sources.reconnecting import Connection, ConnectionLostError
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.io import MAX_PIXELS

logger = logging.getLogger(__name__)

_TIMEOUTS = 5.0, 3.0  # seconds: to open, and to read
_MOST_FAILURES = 1000  # in a row
# A playlist named a.mp4 could otherwise make FFmpeg read other files, or the network.
_FILES_ONLY = {"protocol_whitelist": "file"}


def as_shown(frame: Any, stream: Any, converter: VideoReformatter) -> Pixels:
    """As a player shows it: with square pixels, and turned or mirrored as its file says."""
    width = round(frame.width * (stream.sample_aspect_ratio or 1))
    if not 0 < width * frame.height <= MAX_PIXELS:
        raise InputError(f"a frame has over {MAX_PIXELS // 10**6} megapixels")
    rgb = converter.reformat(frame, width, format="rgb24", threads=1).to_ndarray()
    # The frame's own `side_data` makes a cycle, in which frames pile up until a garbage collection.
    if matrix := SideDataContainer(frame).get("DISPLAYMATRIX"):  # type: ignore[call-arg]
        a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
        if abs(b) > abs(a):
            rgb, a, d = rgb.swapaxes(0, 1), c, b
        rgb = rgb[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(rgb)


def _rate(stream: Any) -> float:
    return float(stream.average_rate or stream.guessed_rate or 30)


class Video(Source):
    def __init__(self, path: Path) -> None:
        self._path, self._damaged, self._converter = path, 0, VideoReformatter()
        try:
            self._container = av.open(
                f"file:{path.resolve()}", options=_FILES_ONLY, metadata_errors="replace"
            )
        except av.FFmpegError:
            raise self._unreadable() from None
        self._stream: Any = self._container.streams.best("video")
        self._frames = self._decode()
        self._first = next(self._frames, None) if self._stream else None
        if self._first is None:
            self.close()
            raise self._unreadable()
        self.fps = _rate(self._stream)

    def _unreadable(self) -> InputError:
        return InputError(f"{self._path} is not a readable picture, video or recording")

    def _decode(self) -> Iterator[Any]:
        """On past whatever is damaged."""
        failures = 0
        while failures < _MOST_FAILURES:
            try:
                for packet in self._container.demux(self._stream):
                    yield from packet.decode()
                    failures = 0
                return
            except av.EOFError:
                return
            except av.FFmpegError:
                failures, self._damaged = failures + 1, self._damaged + 1

    def __iter__(self) -> Iterator[Frame]:
        """Its time starts now, and runs as its frames are stamped."""
        start, frame, origin, seconds, count = time.time(), self._first, None, -1 / self.fps, 0
        while frame is not None:
            origin = frame.time if origin is None else origin
            stamp = -np.inf if frame.time is None else frame.time - origin
            seconds, count = stamp if stamp > seconds else seconds + 1 / self.fps, count + 1
            self._damaged += frame.is_corrupt
            yield Frame(
                as_shown(frame, self._stream, self._converter), start + seconds, str(self._path)
            )
            frame = next(self._frames, None)
        self._report(count, seconds)

    def _report(self, count: int, seconds: float) -> None:
        listed, stream = self._stream.frames, self._stream
        length = float(stream.duration * stream.time_base) if stream.duration else 0
        if len(self._container.streams) == 1 and self._container.duration:
            length = length or self._container.duration / av.time_base
        is_cut_short = count != listed and seconds < 0.98 * length - 0.1 - 2 / self.fps
        if self._damaged or is_cut_short:
            self.dropped = max(0, listed - count)
            lost = (
                f"{self.dropped} of its {listed} frames were lost"
                if self.dropped
                else f"{count} frames were read"
            )
            end = f", and it ends at {seconds:.1f} s of {length:.1f}" * is_cut_short
            logger.warning("%s is damaged: %s%s", self._path, lost, end)

    def close(self) -> None:
        self._container.close()


class RtspConnection(Connection):
    """FFmpeg's messages hold the whole address, so none is ever passed on."""

    def __init__(self, address: str) -> None:
        self.description, self._converter = without_secrets(address), VideoReformatter()
        try:
            self._container = av.open(
                address,
                options={"rtsp_flags": "prefer_tcp"},
                timeout=_TIMEOUTS,
                metadata_errors="replace",
            )
            self._stream = self._container.streams.video[0]
        except (av.FFmpegError, IndexError):
            raise InputError(
                f"cannot open {self.description}: check the address and the access to it"
            ) from None
        self._packets, self.fps = self._container.demux(self._stream), _rate(self._stream)

    def read(self) -> Frame | None:
        try:
            packet = next(self._packets)
        except (av.FFmpegError, StopIteration):
            raise ConnectionLostError("frames stopped") from None
        try:
            frames = packet.decode()
        except av.FFmpegError:  # a lost packet, which the next key frame makes good
            return None
        return (
            Frame(
                as_shown(frames[-1], self._stream, self._converter), time.time(), self.description
            )
            if frames
            else None
        )

    def close(self) -> None:
        self._container.close()
