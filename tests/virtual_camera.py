"""A D435i made of librealsense's own software device, so that the real pyrealsense2 runs."""

import threading
import time
from collections import deque
from contextlib import suppress

import cv2
import numpy as np
import pyrealsense2 as rs

from sillnet_edge.runtime.sources import realsense

WIDTH, HEIGHT, FOCAL_LENGTH = 640, 480, 600.0
AUTO_OPTIONS = (rs.option.enable_auto_exposure, rs.option.enable_auto_white_balance)

# Least, most, step and default. The last has a default that cannot be written, as on the real one.
PICTURE_OPTIONS = {
    rs.option.gamma: (100, 500, 1, 300),
    rs.option.saturation: (0, 100, 1, 64),
    rs.option.power_line_frequency: (0, 2, 1, 3),
}
LEFT_BEHIND = {rs.option.gamma: 160, rs.option.saturation: 10}  # by another program


class VirtualD435i:
    """Streams `rgb` and `millimetres` from a thread while it is plugged in.

    As on the real one, each setting shows some frames late.
    """

    DELAY = 6

    def __init__(self, rgb, millimetres=None, serial="42", interval=1 / 30):
        self.rgb, self.interval, self.plugged_in = rgb, interval, True
        self.millimetres = (
            np.full((HEIGHT, WIDTH), 800, np.uint16) if millimetres is None else millimetres
        )
        self.serial, self.missed_calls, self.is_silent = serial, 0, False
        self._recent = deque(maxlen=self.DELAY + 1)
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
            self._add_option(option, 0, 1, 1, 0)
        for option, limits in PICTURE_OPTIONS.items():
            # It refuses such a default, but has the option with that value all the same.
            with suppress(RuntimeError):
                self._add_option(option, *limits)
        for option, value in LEFT_BEHIND.items():
            self.colour.set_option(option, value)
        same_place = rs.extrinsics()
        same_place.rotation, same_place.translation = np.eye(3).ravel().tolist(), [0, 0, 0]
        self._depth_profile.register_extrinsics_to(self._colour_profile, same_place)
        self.device.create_matcher(rs.matchers.default)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._stream, daemon=True)

    def _add_option(self, option, *limits):
        span = rs.option_range()
        span.min, span.max, span.step, span.default = limits
        self.colour.add_option(option, span)

    def install(self, set_attribute=setattr, beside=()):
        """Make `rs.context()` a context that has this camera, those beside it, and no other."""
        context, self._arrivals = rs.context({"device-mask": 0x1FF}), []
        # A context drops a software device unless its arrival is held on to.
        context.set_devices_changed_callback(
            lambda event: self._arrivals.append(event.get_new_devices())
        )
        cameras, listing = (self, *beside), realsense.attached_cameras

        def attached(*given):
            """A software device cannot leave its context, so an unplugged one is only hidden."""
            serials = [camera.serial for camera in cameras if camera._answers()]
            return [found for found in listing(*given) if found.serial in serials]

        for camera in cameras:
            camera.device.add_to(context)
            camera._thread.start()
        set_attribute(rs, "context", lambda: context)
        set_attribute(realsense, "attached_cameras", attached)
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
        for number, picture in enumerate(pictures):
            self._send(number, picture)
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
            if self.plugged_in and not self.is_silent:
                with suppress(RuntimeError):
                    self._recent.append(self.all_options())
                    self._send(number := number + 1, self._develop(self._recent[0], number))

    def all_options(self):
        options = set(self.colour.get_supported_options()) - {rs.option.frames_queue_size}
        return {option: self.colour.get_option(option) for option in options}

    def _develop(self, options, _number):
        gamma, saturation = (options[o] / PICTURE_OPTIONS[o][3] for o in LEFT_BEHIND)
        if gamma == saturation == 1:
            return self.rgb
        toned = cv2.LUT(self.rgb, (255 * np.linspace(0, 1, 256) ** (1 / gamma)).astype(np.uint8))
        return cv2.transform(toned, saturation * np.eye(3) + (1 - saturation) / 3)

    def _send(self, number, rgb):
        streams = (
            (self.colour, self._colour_profile, rgb),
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


class LitD435i(VirtualD435i):
    """Its pixels follow the light, and its exposure, gain and white balance."""

    MANUAL = (rs.option.exposure, rs.option.gain, rs.option.white_balance)
    LIMITS = ((1, 10000, 1, 156), (0, 128, 1, 64), (2800, 6500, 10, 4600))

    def __init__(self, reflectance, kelvin=5000, brightness=1.0, mains=None, **options):
        """`reflectance` is the scene as it looks when it is well exposed in neutral light."""
        super().__init__(reflectance, **options)
        self.reflectance, self.kelvin, self.brightness = reflectance, kelvin, brightness
        self.mains = mains
        for option, limits in zip(self.MANUAL, self.LIMITS, strict=True):
            self._add_option(option, *limits)
        for option in AUTO_OPTIONS:
            self.colour.set_option(option, 1)

    def options(self):
        return [self.colour.get_option(option) for option in (*self.MANUAL, *AUTO_OPTIONS)]

    def _develop(self, options, number):
        exposure, gain, balance, auto_exposure, auto_balance = (
            options[option] for option in (*self.MANUAL, *AUTO_OPTIONS)
        )
        level = 1 if auto_exposure else self.brightness * exposure / 100 * 2 ** (gain / 32 - 2)
        if self.mains and not auto_exposure:
            flickers = 2 * self.mains
            level *= 1 + 0.5 * np.sinc(flickers * exposure / 1e4) * np.cos(
                2 * np.pi * flickers * number / 30
            )
        warmth = 0 if auto_balance else (1e6 / self.kelvin - 1e6 / balance) * 0.0055
        gains = level * np.exp([0.35 * warmth, 0, -0.75 * warmth])
        table = (np.arange(256)[:, None, None] * gains ** (1 / 2.2)).round().clip(0, 255)
        self.rgb = cv2.LUT(self.reflectance, table.astype(np.uint8))
        return super()._develop(options, number)
