"""A ROS 2 camera's topics, named as realsense-ros names them."""

import logging
import threading
import time
from collections import deque
from functools import partial
from math import inf
from typing import Any, cast

import cv2
import numpy as np

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.runtime.sources.reconnecting import Connection
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.ros import require_ros, ros_node
from sillnet_edge.vision.lens import Intrinsics

logger = logging.getLogger(__name__)

COLOUR, DEPTH, INFO = "color/image_raw", "aligned_depth_to_color/image_raw", "color/camera_info"
_TO_RGB = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUYV),
}
_TO_METRES = {"16UC1": ("u2", 0.001), "32FC1": ("f4", 1)}  # as REP 118 has them
_KEPT = 4
# Seconds: between the stamps of one pair; the wait for a picture's depth; the silence worth a word.
_SAME_INSTANT, _DEPTH_DELAY, _SILENCE = 0.02, 0.08, 5.0


def _seconds(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


def _array(image: Any, kind: str, channels: int) -> Any:
    """Rows may be padded."""
    dtype = np.dtype(kind).newbyteorder(">" if image.is_bigendian else "<")
    strides = image.step, channels * dtype.itemsize, dtype.itemsize
    try:
        return np.ndarray((image.height, image.width, channels), dtype, image.data, 0, strides)
    except (TypeError, ValueError):
        raise InputError("a ROS image has less data than its size needs") from None


def _require_encoding(image: Any, known: dict[str, Any]) -> Any:
    if image.encoding not in known:
        raise InputError(f"a ROS image is in {image.encoding!r}: publish {', '.join(known)}")
    return known[image.encoding]


def to_rgb(image: Any) -> Pixels:
    channels, conversion = _require_encoding(image, _TO_RGB)
    raw = np.ascontiguousarray(_array(image, "u1", channels))
    return cast(Pixels, raw if conversion is None else cv2.cvtColor(raw, conversion))


def to_metres(image: Any) -> Floats:
    kind, unit = _require_encoding(image, _TO_METRES)
    return np.asarray(_array(image, kind, 1)[..., 0] * np.float32(unit), np.float32)


class RosConnection(Connection):
    """DDS finds a publisher again by itself, so this is never lost."""

    fps = 30.0

    def __init__(self, namespace: str) -> None:
        [messages], self._node = require_ros("sensor_msgs"), ros_node()
        from rclpy.exceptions import InvalidTopicNameException
        from rclpy.qos import qos_profile_sensor_data

        self.description, self._heard = f"ros:{namespace}", time.monotonic()
        self._arrival = threading.Condition()
        self._inbox: dict[str, deque[tuple[float, Any]]] = {}
        self._subscriptions = []
        for topic in (COLOUR, DEPTH, INFO):
            self._inbox[topic] = deque(maxlen=_KEPT)
            kind = messages.CameraInfo if topic == INFO else messages.Image
            name = f"{namespace.rstrip('/')}/{topic}" if namespace else topic
            try:
                self._subscriptions.append(
                    self._node.create_subscription(
                        kind, name, partial(self._keep, topic), qos_profile_sensor_data
                    )
                )
            except InvalidTopicNameException:
                raise InputError(
                    f"{namespace!r} is not a ROS namespace, such as /camera/camera"
                ) from None

    def _keep(self, topic: str, message: Any) -> None:
        with self._arrival:
            self._inbox[topic].append((time.monotonic(), message))
            self._arrival.notify()

    def read(self) -> Frame | None:
        with self._arrival:
            pair = self._arrival.wait_for(self._take_pair, _DEPTH_DELAY)
            info = self._inbox[INFO][-1][1] if self._inbox[INFO] else None
        if pair is None:
            if time.monotonic() > self._heard + _SILENCE:
                self._heard = inf
                logger.warning("Nothing has come on %s", self._subscriptions[0].topic_name)
            return None
        (colour, depth), self._heard, lens = pair, time.monotonic(), None
        if info and info.k[0]:  # a camera that is not calibrated sends zeros
            is_current = (info.width, info.height) == (colour.width, colour.height)
            lens = Intrinsics.of(info.k, info.d, info.distortion_model) if is_current else None
        is_aligned = depth and (depth.width, depth.height) == (colour.width, colour.height)
        metres = to_metres(depth) if is_aligned else None
        return Frame(
            to_rgb(colour), _seconds(colour), self.description, metres, lens, colour.header
        )

    def _take_pair(self) -> tuple[Any, Any] | None:
        """The newest picture that has its depth, or has waited long enough for it."""
        colours, depths, now = self._inbox[COLOUR], self._inbox[DEPTH], time.monotonic()
        has_depth = bool(depths) and now - depths[-1][0] < 1
        for place in reversed(range(len(colours))):
            arrived, colour = colours[place]
            gaps = {abs(_seconds(depth) - _seconds(colour)): depth for _, depth in depths}
            depth = gaps[min(gaps)] if gaps and min(gaps) < _SAME_INSTANT else None
            if depth or not has_depth or now - arrived > _DEPTH_DELAY:
                for _ in range(place + 1):
                    colours.popleft()
                return colour, depth
        return None

    def close(self) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())
