"""A D435i made of librealsense's own software device, so that the real pyrealsense2 runs."""

import threading
import time
from contextlib import suppress

import numpy as np
import pyrealsense2 as rs

from sillnet_edge.runtime.sources import realsense

WIDTH, HEIGHT, FOCAL_LENGTH = 640, 480, 600.0
AUTO_OPTIONS = (rs.option.enable_auto_exposure, rs.option.enable_auto_white_balance)


class VirtualD435i:
    """Streams `rgb` and `millimetres` from a thread while it is plugged in."""

    def __init__(self, rgb, millimetres=None, serial="42", interval=1 / 30):
        self.rgb, self.interval, self.plugged_in = rgb, interval, True
        self.millimetres = (
            np.full((HEIGHT, WIDTH), 800, np.uint16) if millimetres is None else millimetres
        )
        self.missed_calls = 0
        self.device = rs.software_device()
        facts = {"name": "RealSense D435I", "product_id": "0B3A", "serial_number": serial}
        for field, value in facts.items():
            self.device.register_info(getattr(rs.camera_info, field), value)
        self.colour, self._colour_profile = self._sensor(
            "RGB Camera", rs.stream.color, rs.format.rgb8, 3
        )
        self.depth, self._depth_profile = self._sensor(
            "Stereo Module", rs.stream.depth, rs.format.z16, 2
        )
        self.depth.add_read_only_option(rs.option.depth_units, 0.001)
        for option in AUTO_OPTIONS:
            switch = rs.option_range()
            switch.min, switch.max, switch.step, switch.default = 0, 1, 1, 0
            self.colour.add_option(option, switch)
        same_place = rs.extrinsics()
        same_place.rotation, same_place.translation = np.eye(3).ravel().tolist(), [0, 0, 0]
        self._depth_profile.register_extrinsics_to(self._colour_profile, same_place)
        self.device.create_matcher(rs.matchers.default)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._stream, daemon=True)

    def install(self, set_attribute=setattr):
        """Make `rs.context()` a context that has this camera and no other."""
        context, self._arrivals = rs.context({"device-mask": 0x1FF}), []
        # A context drops a software device unless its arrival is held on to.
        context.set_devices_changed_callback(
            lambda event: self._arrivals.append(event.get_new_devices())
        )
        self.device.add_to(context)
        set_attribute(rs, "context", lambda: context)
        # A software device cannot leave its context, so an unplugged one is hidden from the listing.
        listing = realsense.attached_cameras
        set_attribute(
            realsense, "attached_cameras", lambda *c: listing(*c) if self._answers() else []
        )
        self._thread.start()
        return self

    def _answers(self):
        self.missed_calls += not self.plugged_in
        return self.plugged_in

    def unplug(self):
        """Frames stop, and the camera is not listed and forgets its settings."""
        self.plugged_in = False
        for option in AUTO_OPTIONS:
            self.colour.set_option(option, 0)

    def has_settings(self):
        return all(self.colour.get_option(option) == 1 for option in AUTO_OPTIONS)

    def close(self):
        self._stop.set()
        self._thread.join()

    def record(self, path, pictures):
        recorder = rs.recorder(str(path), self.device)
        for sensor, profile in (
            (self.colour, self._colour_profile),
            (self.depth, self._depth_profile),
        ):
            sensor.open(profile)
            sensor.start(lambda _: None)
        for number, self.rgb in enumerate(pictures):
            self._send(number)
        for sensor in (self.colour, self.depth):
            sensor.stop()
            sensor.close()
        del recorder

    def _sensor(self, name, kind, layout, pixel_bytes):
        stream = rs.video_stream()
        lens = rs.intrinsics()
        lens.width = stream.width = WIDTH
        lens.height = stream.height = HEIGHT
        lens.fx, lens.fy, lens.ppx, lens.ppy = FOCAL_LENGTH, FOCAL_LENGTH, WIDTH / 2, HEIGHT / 2
        stream.intrinsics, stream.fps, stream.bpp = lens, 30, pixel_bytes
        stream.type, stream.fmt, stream.uid = kind, layout, int(kind)
        sensor = self.device.add_sensor(name)
        return sensor, sensor.add_video_stream(stream, True)

    def _stream(self):
        number = 0
        while not self._stop.is_set():
            time.sleep(self.interval)
            if self.plugged_in:
                with suppress(RuntimeError):
                    self._send(number := number + 1)

    def _send(self, number):
        streams = (
            (self.colour, self._colour_profile, self.rgb),
            (self.depth, self._depth_profile, self.millimetres),
        )
        for sensor, profile, picture in streams:
            frame = rs.software_video_frame()
            frame.profile, frame.pixels = (
                profile.as_video_stream_profile(),
                picture.view(np.uint8).ravel(),
            )
            frame.bpp, frame.stride, frame.depth_units = (
                picture[0, 0].nbytes,
                picture[0].nbytes,
                0.001,
            )
            frame.domain, frame.timestamp = rs.timestamp_domain.hardware_clock, number * 1000 / 30
            frame.frame_number = number
            sensor.on_video_frame(frame)
