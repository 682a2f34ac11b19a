"""A camera's lens: its model, and the files that hold one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import yaml
from numpy.typing import ArrayLike

from sillnet_edge.errors import InputError
from sillnet_edge.support.arrays import Doubles

_COEFFICIENT_COUNTS = (0, 4, 5, 8, 12, 14)  # those that OpenCV takes
_LARGEST_FILE = 4 << 20
_MATRIX_KEYS = ("camera_matrix", "cameramatrix", "k", "mtx", "m1")
_DISTORTION_KEYS = (
    *("distortion_coefficients", "dist_coeffs", "distcoeffs", "dist_coeff"),
    *("d", "dist", "d1"),
)
_MODELS = {"": False, "plumb_bob": False, "rational_polynomial": False, "equidistant": True}
_UNTIL_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)


class Intrinsics(NamedTuple):
    """In pixels, with the first pixel's centre at 0, 0. Ideal pixels are a pinhole camera's."""

    fx: float
    fy: float
    ppx: float
    ppy: float
    distortion: tuple[float, ...] = ()  # in OpenCV's order
    fisheye: bool = False
    size: tuple[int, int] | None = None  # the width and height that it was calibrated at

    @classmethod
    def of(
        cls, matrix: ArrayLike, distortion: ArrayLike = (), model: str = "", size: Any = None
    ) -> "Intrinsics":
        """From the parts of a ROS CameraInfo."""
        k, d = np.ravel(matrix).astype(float), np.ravel(distortion).astype(float)
        if model not in _MODELS:
            raise InputError(f"the lens model {model!r} is not one of {', '.join([*_MODELS][1:])}")
        counts = (4,) if _MODELS[model] else _COEFFICIENT_COUNTS
        if len(k) != 9 or len(d) not in counts or not np.isfinite([*k, *d]).all():
            raise InputError(f"a lens has a 3x3 matrix and {counts} distortion coefficients")
        if min(k[0], k[4]) <= 0:
            raise InputError("a lens's focal lengths are above zero: is it calibrated?")
        fx, fy, ppx, ppy = k[[0, 4, 2, 5]].tolist()
        is_distorted = _MODELS[model] or d.any()
        return cls(fx, fy, ppx, ppy, tuple(d.tolist() * bool(is_distorted)), _MODELS[model], size)

    @property
    def matrix(self) -> Doubles:
        return np.array([[self.fx, 0, self.ppx], [0, self.fy, self.ppy], [0, 0, 1]])

    def for_frame(self, width: int, height: int) -> "Intrinsics":
        if self.size in (None, (width, height)):
            return self
        assert self.size
        x, y = width / self.size[0], height / self.size[1]
        if abs(x / y - 1) > 0.01:  # a mode of another shape is cut from the sensor, somewhere
            raise InputError(
                f"the lens was calibrated at {self.size[0]}x{self.size[1]}, and the frame is "
                f"{width}x{height}: calibrate it in this mode"
            )
        centre = (self.ppx + 0.5) * x - 0.5, (self.ppy + 0.5) * y - 0.5
        return Intrinsics(self.fx * x, self.fy * y, *centre, self.distortion, self.fisheye)

    def rays(self, ideal: Doubles) -> Doubles:
        """Each point at a depth of 1."""
        flat = (ideal - (self.ppx, self.ppy)) / (self.fx, self.fy)
        return np.column_stack([flat, np.ones(len(flat))])

    def to_ideal(self, pixels: ArrayLike) -> Doubles:
        points = np.array(pixels, float).reshape(-1, 1, 2)
        if self.distortion:
            k, d = self.matrix, np.array(self.distortion)
            points[:] = (
                cv2.fisheye.undistortPoints(points, k, d, P=k)
                if self.fisheye
                else cv2.undistortPointsIter(points, k, d, np.eye(3), k, _UNTIL_EXACT)
            )
        return points.reshape(-1, 2)

    def to_pixels(self, ideal: Doubles) -> Doubles:
        if not self.distortion:
            return ideal
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        still, d = np.zeros(3), np.array(self.distortion)
        pixels, _ = project(self.rays(ideal)[None], still, still, self.matrix, d)
        return np.asarray(pixels, float).reshape(-1, 2)


Lens = Intrinsics | Sequence[float] | Doubles | str | Path


def parse_lens(given: Lens) -> Intrinsics:
    """A calibration file, a 3x3 matrix, or fx, fy, ppx, ppy and then any distortion."""
    if isinstance(given, Intrinsics):
        return given
    if isinstance(given, Path) or (isinstance(given, str) and Path(given).exists()):
        return read_calibration(Path(given))
    try:
        values = np.asarray(given.split(",") if isinstance(given, str) else given, float)
        # No principal point lies at 0, nor has any lens a last coefficient of 1: it is ROS's K.
        if values.shape == (3, 3) or (values.shape == (9,) and values[3] == 0 and values[8] == 1):
            return Intrinsics.of(values)
        fx, fy, ppx, ppy, *distortion = values
        return Intrinsics.of([fx, 0, ppx, 0, fy, ppy, 0, 0, 1], distortion)
    except (ValueError, TypeError, InputError):
        raise InputError(
            "intrinsics must be (fx, fy, ppx, ppy) in pixels and then any of OpenCV's distortion "
            "coefficients, or a calibration file that exists"
        ) from None


def read_calibration(path: Path) -> Intrinsics:
    """OpenCV's YAML, XML or JSON; ROS's YAML, or a CameraInfo as `ros2 topic echo` prints it."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError("it is over 4 MB")
        fields: dict[str, Any] = {
            key.lower(): value.get("data") if isinstance(value, dict) else value
            for key, value in _fields(path.read_text("utf-8-sig")).items()
        }
        matrix, distortion = (
            next((fields[key] for key in keys if fields.get(key) is not None), ())
            for keys in (_MATRIX_KEYS, _DISTORTION_KEYS)
        )
        size = [fields.get(f"image_{side}") or fields.get(side) for side in ("width", "height")]
        model = "equidistant" if fields.get("fisheye_model") else fields.get("distortion_model")
        return Intrinsics.of(
            matrix,
            distortion,
            model or "",
            tuple(map(int, size)) if all(size) else None,  # type: ignore[arg-type]
        )
    except InputError as error:
        reason = str(error)
    except (OSError, ValueError, TypeError, AttributeError, SystemError, cv2.error, yaml.YAMLError):
        reason = "it cannot be read as YAML, XML or JSON"
    raise InputError(f"{path} is not an OpenCV or ROS camera calibration: {reason}")


def _fields(text: str) -> Any:
    if "opencv-matrix" not in text:
        return next(yaml.safe_load_all(text.removeprefix("%YAML:1.0")), None)
    storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    nodes = {key: storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118 (no dict)
    return {
        key: node.mat() if node.isMap() else node.string() if node.isString() else node.real()
        for key, node in nodes.items()
        if not node.isSeq() and (not node.isMap() or "dt" in node.keys())  # noqa: SIM118
    }
