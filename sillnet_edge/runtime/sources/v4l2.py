"""V4L2 devices, through OpenCV."""

import time
from typing import cast

import cv2

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.runtime.sources.modes import CameraOptions, Mode
from sillnet_edge.runtime.sources.reconnecting import Connection, ConnectionLostError
from sillnet_edge.support.arrays import Pixels


class V4l2Connection(Connection):
    def __init__(self, address: str, options: CameraOptions) -> None:
        self.description, self._capture = address, cv2.VideoCapture(address, cv2.CAP_V4L2)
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
        found, bgr = self._capture.read()
        if not found:
            raise ConnectionLostError("frames stopped")
        return Frame(
            cast(Pixels, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)), time.time(), self.description
        )

    def close(self) -> None:
        self._capture.release()
