"""Opens whatever `--camera` or `--source` names."""

from functools import partial
from pathlib import Path

from sillnet_edge.data.folders import pictures_under
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.sources import realsense
from sillnet_edge.runtime.sources.addresses import without_secrets
from sillnet_edge.runtime.sources.interface import Source
from sillnet_edge.runtime.sources.modes import CameraOptions
from sillnet_edge.runtime.sources.pictures import Pictures
from sillnet_edge.runtime.sources.reconnecting import Connection, LiveSource
from sillnet_edge.runtime.sources.ros import RosConnection
from sillnet_edge.runtime.sources.v4l2 import V4l2Connection
from sillnet_edge.support.ros import require_ros
from sillnet_edge.vision.io import PICTURE_SUFFIXES, UNREAD_SUFFIXES

ROS = "ros:"


def check_source(source: str | Path | None, camera: str | None, options: CameraOptions) -> None:
    """The mistakes that show without opening anything."""
    _check_names(source, camera)
    if camera:
        realsense.find_camera(realsense.import_realsense().context(), options)


def _check_names(source: str | Path | None, camera: str | None) -> None:
    if (source is None) == (camera is None):
        raise InputError("give either --camera d435i or --source PATH")
    if camera is None:
        if not isinstance(source, str | Path):
            raise InputError(f"a source is a path or an address, not {type(source).__name__}")
        if str(source).startswith(ROS):
            require_ros("sensor_msgs")
        elif not (_is_stream(str(source)) or Path(str(source)).exists()):
            raise InputError(f"{without_secrets(str(source))} does not exist")
    elif camera.lower() != "d435i":
        raise InputError(f"{without_secrets(camera)!r} is not a camera: use d435i, or --source")


def open_source(
    source: str | Path | None = None,
    camera: str | None = None,
    options: CameraOptions | None = None,
) -> Source:
    options = options or CameraOptions()
    _check_names(source, camera)
    if camera:
        return realsense.RealSense(options)
    address, path = str(source), Path(str(source))
    if address.startswith(ROS):
        return LiveSource(partial(RosConnection, address.removeprefix(ROS)))
    if _is_stream(address):
        # Among several, one that is down must not keep the others from starting.
        awaited = without_secrets(address) if options.one_of > 1 else None
        return LiveSource(partial(_connect, address, options), awaited)
    if path.is_dir():
        if not (pictures := pictures_under(path)):
            raise InputError(f"{path} has no pictures")
        return Pictures(pictures)
    if path.suffix.lower() in PICTURE_SUFFIXES | UNREAD_SUFFIXES:
        return Pictures([path])
    if path.suffix.lower() in (".bag", ".db3"):
        return realsense.Recording(path)
    from sillnet_edge.runtime.sources.video import Video  # PyAV is slow to import

    return Video(path)


def _connect(address: str, options: CameraOptions) -> Connection:
    if "://" not in address:
        return V4l2Connection(address, options)
    if (options.resolution or options.fps) and options.one_of == 1:
        raise InputError(
            "an RTSP camera's mode is set on the camera: leave out --resolution and --fps"
        )
    from sillnet_edge.runtime.sources.video import RtspConnection

    return RtspConnection(address)


def _is_stream(address: str) -> bool:
    return address.lower().startswith(("rtsp://", "rtsps://")) or Path(address).is_char_device()
