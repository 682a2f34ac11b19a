"""RealSense cameras and their recordings, through pyrealsense2."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from sillnet_edge.calibration.exposure import SETTLING_FRAMES, Controls
from sillnet_edge.calibration.profiles import Settings
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.sources.controls import ColourOptions
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.runtime.sources.modes import (
    CameraOptions,
    Mode,
    choose_mode,
    sustained_pixel_rate,
)
from sillnet_edge.runtime.sources.reconnecting import Connection, ConnectionLostError, LiveSource
from sillnet_edge.store.atomic import require_new, unused_path
from sillnet_edge.support import extras
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.depth_alignment import CameraPair, LazyDepth
from sillnet_edge.vision.lens import Intrinsics

D435I = "0B3A"  # the product id; the name changes between releases
_STALL_SECONDS, _START_SECONDS = 1.0, 5.0
_POLL_MS, _TRIAL_FRAMES = 100, 4
_BEST_DEPTH_WIDTH = 848
_USB2_PIXEL_RATE = 640 * 480 * 30  # with as much again for depth, this fills the link
_TO_RGB = {
    "bgr8": cv2.COLOR_BGR2RGB,
    "rgba8": cv2.COLOR_RGBA2RGB,
    "bgra8": cv2.COLOR_BGRA2RGB,
    "yuyv": cv2.COLOR_YUV2RGB_YUYV,
}


class Camera(NamedTuple):
    name: str
    serial: str
    product: str
    usb: str
    colour_modes: frozenset[Mode]
    depth_modes: frozenset[Mode]

    @property
    def link_rate(self) -> float:
        return _USB2_PIXEL_RATE if self.usb.startswith("2") else inf


def import_realsense() -> Any:
    extras.require("realsense")
    try:
        import pyrealsense2
    except ImportError as error:
        raise InputError(
            f"pyrealsense2 fails to load ({error}): apt install libusb-1.0-0"
        ) from None
    return pyrealsense2


def attached_cameras(context: Any = None) -> list[Camera]:
    rs = import_realsense()
    try:
        return [_describe(rs, device) for device in (context or rs.context()).query_devices()]
    except RuntimeError as error:
        raise InputError(f"cannot reach the camera ({error}): run sillnet-edge doctor") from None


def _describe(rs: Any, device: Any) -> Camera:
    def info(field: str) -> str:
        key = getattr(rs.camera_info, field)
        return str(device.get_info(key)) if device.supports(key) else ""

    def modes(stream: Any, layout: Any) -> frozenset[Mode]:
        profiles = (p for sensor in device.query_sensors() for p in sensor.get_stream_profiles())
        wanted = (p for p in profiles if (p.stream_type(), p.format()) == (stream, layout))
        videos = (profile.as_video_stream_profile() for profile in wanted)
        return frozenset(Mode(video.width(), video.height(), video.fps()) for video in videos)

    return Camera(
        info("name"),
        info("serial_number"),
        info("product_id"),
        info("usb_type_descriptor"),
        modes(rs.stream.color, rs.format.rgb8),
        modes(rs.stream.depth, rs.format.z16),
    )


class RealSense(LiveSource):
    """Closing it puts the camera's options back as they were."""

    def __init__(self, options: CameraOptions) -> None:
        rs = import_realsense()
        if options.record and require_new(options.record).suffix != ".db3":
            raise InputError(f"a RealSense records to a .db3 file, not {options.record.name}")
        context = rs.context()
        known = [find_camera(context, options)]
        self.serial = known[0].serial  # after an unplug, only this camera will do
        self._colour = ColourOptions(rs, options.profile.settings if options.profile else None)

        def connect() -> Connection:
            camera = known.pop() if known else find_camera(context, CameraOptions(self.serial))
            return _CameraConnection(rs, context, camera, options, self._colour)

        try:
            if options.work and _has_a_choice(known[0], options):
                trial = replace(options, record=None)
                with _CameraConnection(rs, context, known[0], trial, self._colour) as connection:
                    options = replace(
                        options, pixel_rate=connection.try_out(options.work) / options.one_of
                    )
            super().__init__(connect)
        except BaseException:
            self._colour.restore()
            raise

    @cached_property
    def controls(self) -> Controls:
        return self._colour.controls(self.fps)

    def apply(self, settings: Settings) -> Settings:
        return self._colour.apply(settings)

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._colour.restore()


def _choose_mode(camera: Camera, options: CameraOptions) -> Mode:
    return choose_mode(camera.colour_modes, options, camera.link_rate)


def _has_a_choice(camera: Camera, options: CameraOptions) -> bool:
    return len({_choose_mode(camera, replace(options, pixel_rate=rate)) for rate in (0, inf)}) > 1


def find_camera(context: Any, options: CameraOptions) -> Camera:
    """Asking first takes milliseconds; starting a pipeline with no camera blocks for 15 s."""
    cameras, serial = attached_cameras(context), options.serial
    calibrated = options.profile and options.profile.serial
    wanted = [c for c in cameras if (c.serial == serial if serial else c.product == D435I)]
    wanted += [c for c in cameras if not serial and c.serial == calibrated]
    if wanted:
        camera = min(wanted, key=lambda camera: (camera.serial != calibrated, camera.serial))
        if calibrated and camera.serial != calibrated:
            raise InputError(
                f"that light was measured with camera {calibrated}, and this is {camera.serial}: "
                "calibrate it with this one, or leave out --light"
            )
        return camera
    if not cameras:
        raise InputError("no RealSense camera was found: plug it in, or run sillnet-edge doctor")
    attached = ", ".join(f"{camera.name} {camera.serial}" for camera in cameras)
    raise InputError(
        f"no {f'camera {serial}' if serial else 'D435i'}: choose by --serial from {attached}"
    )


class _Converter:
    """Framesets to frames. It copies, since librealsense's pool of 16 would run dry."""

    def __init__(self, rs: Any, source: str) -> None:
        self._rs, self._source = rs, source
        self._pair: CameraPair | None = None

    def __call__(self, frames: Any) -> Frame | None:
        colour, raw = frames.get_color_frame(), frames.get_depth_frame()
        if not colour:
            return None
        lens, depth = self._lens(colour), None
        if raw and (pair := self._pair or self._pair_of(colour, raw)):
            self._pair, depth = pair, LazyDepth(np.array(raw.get_data()), raw.get_units(), pair)
        on_device_clock = colour.frame_timestamp_domain == self._rs.timestamp_domain.hardware_clock
        captured = time.time() if on_device_clock else colour.timestamp / 1000
        return Frame(self._rgb(colour), captured, self._source, depth, lens)

    def _lens(self, frame: Any) -> Intrinsics | None:
        """As realsense-ros has it, the variants of Brown-Conrady are all OpenCV's model."""
        lens = frame.profile.as_video_stream_profile().intrinsics
        if not lens.fx > 0:
            return None
        is_fisheye = lens.model == self._rs.distortion.kannala_brandt4
        matrix = [lens.fx, 0, lens.ppx, 0, lens.fy, lens.ppy, 0, 0, 1]
        return Intrinsics.of(matrix, lens.coeffs[: 5 - is_fisheye], "equidistant" * is_fisheye)

    def _pair_of(self, colour: Any, depth: Any) -> CameraPair | None:
        """None if either camera is not calibrated."""
        if not ((first := self._lens(colour)) and (second := self._lens(depth))):
            return None
        between = colour.profile.get_extrinsics_to(depth.profile)
        rotation = np.reshape(between.rotation, (3, 3)).T  # it is stored by columns
        shape = colour.height, colour.width
        return CameraPair(first, shape, second, rotation, np.array(between.translation))

    def _rgb(self, colour: Any) -> Pixels:
        layout = colour.profile.format().name
        raw = np.asarray(colour.get_data()).view(np.uint8).reshape(colour.height, colour.width, -1)
        if layout == "rgb8":
            return raw.copy()
        if layout not in _TO_RGB:
            raise InputError(f"{self._source} has colour in {layout}: record it as rgb8")
        return cast(Pixels, cv2.cvtColor(raw, _TO_RGB[layout]))


class _CameraConnection(Connection):
    def __init__(
        self, rs: Any, context: Any, camera: Camera, options: CameraOptions, colour: ColourOptions
    ) -> None:
        self._mode = mode = _choose_mode(camera, options)
        config = rs.config()
        config.enable_device(camera.serial)
        config.enable_stream(rs.stream.color, mode.width, mode.height, rs.format.rgb8, mode.fps)
        depth_modes = [
            m for m in camera.depth_modes if m.fps == mode.fps and m.pixel_rate <= camera.link_rate
        ]
        if depth_modes:
            depth = min(depth_modes, key=lambda m: (abs(m.width - _BEST_DEPTH_WIDTH), -m.height))
            config.enable_stream(
                rs.stream.depth, depth.width, depth.height, rs.format.z16, depth.fps
            )
        if options.record:  # each reconnection starts a new file
            config.enable_record_to_file(str(unused_path(options.record)))
        self.description = f"{camera.name} {camera.serial} at {mode}"
        self.fps = mode.fps
        self._convert = _Converter(rs, f"d435i:{camera.serial}")
        # wait_for_frames would hide a USB reset by restarting the stream without our settings.
        self._queue = rs.frame_queue(1)
        self._pipeline, self._colour = rs.pipeline(context), colour
        try:
            has_changed = colour.attach(self._pipeline.start(config, self._queue).get_device())
        except RuntimeError as error:
            self.close()
            raise InputError(
                f"cannot start {self.description} ({' '.join(str(error).split())}): "
                "close any other program that uses it"
            ) from None
        self._deadline = time.monotonic() + _START_SECONDS
        self._stale = SETTLING_FRAMES * has_changed  # frames that may show the old settings
        self._arrival = 0.0

    def try_out(self, work: Callable[[Pixels], object]) -> float:
        """The pixel rate that can be sustained. Copying a frame holds the GIL, so it counts too."""
        seconds: list[float] = []
        while len(seconds) < _TRIAL_FRAMES:
            if frame := self.read():
                work(frame.rgb)
                seconds.append(time.perf_counter() - self._arrival)
                self._deadline = time.monotonic() + _STALL_SECONDS  # building an engine is no stall
        return sustained_pixel_rate(self._mode, seconds)

    def read(self) -> Frame | None:
        try:
            arrived, frames = self._queue.try_wait_for_frame(_POLL_MS)
            self._arrival, frame = time.perf_counter(), None
            if arrived and self._stale:
                self._stale -= 1
            elif arrived and frames.is_frameset():
                frame = self._convert(frames.as_frameset())
        except RuntimeError as error:
            raise ConnectionLostError(str(error)) from None
        if frame or (arrived and self._stale):
            self._deadline = time.monotonic() + _STALL_SECONDS
        elif time.monotonic() > self._deadline:
            raise ConnectionLostError("frames stopped")
        return frame

    def close(self) -> None:
        self._colour.restore()
        with suppress(RuntimeError):  # not started, or unplugged
            self._pipeline.stop()


class Recording(Source):
    """A .bag or .db3, played once, with every frame."""

    def __init__(self, path: Path) -> None:
        self._rs = rs = import_realsense()
        self._convert = _Converter(rs, str(path))
        self._pipeline = rs.pipeline()
        config = rs.config()
        try:
            config.enable_device_from_file(str(path), repeat_playback=False)
            profile = config.resolve(rs.pipeline_wrapper(self._pipeline))
            self.fps = profile.get_stream(rs.stream.color).fps()
            self._playback = profile.get_device().as_playback()
            self._playback.set_real_time(False)  # before the start, or the first frames are lost
            self._pipeline.start(config)
        except RuntimeError as error:
            reason = " ".join(str(error).split())
            raise InputError(
                f"{path} is not a RealSense recording with colour ({reason})"
            ) from None

    def __iter__(self) -> Iterator[Frame]:
        last, origin = None, None
        while True:
            arrived, frames = self._pipeline.try_wait_for_frames(_POLL_MS)
            if not arrived:
                if self._playback.current_status() == self._rs.playback_status.stopped:
                    return
                continue
            colour = frames.get_color_frame()
            # The pipeline repeats a colour frame beside each new depth frame.
            if colour and colour.frame_number != last and (frame := self._convert(frames)):
                last = colour.frame_number
                origin = origin or frame.time - colour.timestamp / 1000
                yield frame._replace(time=origin + colour.timestamp / 1000)

    def close(self) -> None:
        with suppress(RuntimeError):
            self._pipeline.stop()
