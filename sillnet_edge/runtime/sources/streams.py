"""V4L2 devices and RTSP streams, through OpenCV."""

import re
import time

import cv2

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.sources.files import read_capture
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.runtime.sources.modes import CameraOptions, Mode
from sillnet_edge.runtime.sources.reconnecting import Connection, ConnectionLostError

_TIMEOUTS = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 5000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 3000]


def without_secrets(url: str) -> str:
    """Scheme, host and port only: cameras take passwords in the path and the query too."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{re.split(r'[/?#]', rest.rpartition('@')[2])[0]}" if rest else url


class StreamConnection(Connection):
    def __init__(self, address: str, options: CameraOptions) -> None:
        self.description = without_secrets(address)
        if "://" in address:
            self._capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, _TIMEOUTS)
        else:
            self._capture = cv2.VideoCapture(address, cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise InputError(
                f"cannot open {self.description}: check the address and the access to it"
            )
        self._set_mode(options)
        self.fps = self._capture.get(cv2.CAP_PROP_FPS) or 30.0

    def _set_mode(self, options: CameraOptions) -> None:
        properties = (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS)
        values = (*(options.size() or (None, None)), options.fps)
        wanted = {name: value for name, value in zip(properties, values, strict=True) if value}
        for name, value in wanted.items():
            self._capture.set(name, value)
        if any(round(self._capture.get(name)) != value for name, value in wanted.items()):
            nearest = Mode(*(round(self._capture.get(name)) for name in properties))
            self.close()
            raise InputError(f"{self.description} has no such mode: its nearest is {nearest}")

    def read(self) -> Frame:
        rgb = read_capture(self._capture)
        if rgb is None:
            raise ConnectionLostError("frames stopped")
        return Frame(rgb, time.time(), self.description)

    def close(self) -> None:
        self._capture.release()
