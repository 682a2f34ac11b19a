"""Where each thing is: in the picture, and in the camera's frame."""

from collections.abc import Iterable
from math import radians
from typing import Any, NamedTuple

import numpy as np

from sillnet_edge.runtime.results import Reading
from sillnet_edge.support.arrays import Doubles, Pixels
from sillnet_edge.vision.depth_alignment import Depth
from sillnet_edge.vision.foreground import sides_touched
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.lens import Intrinsics
from sillnet_edge.vision.pairs import turn_of
from sillnet_edge.vision.planar_pose import Pose, angle_between, plane_under, poses, quaternion
from sillnet_edge.vision.registration import Fit
from sillnet_edge.vision.silhouette import silhouette

_SAME_POSE, _VAGUEST = radians(3), radians(5)
_CLEAR, _CONTRARY = 16, 4  # differences of chi-squared
_REMEMBERED_SECONDS = 0.5
_SAME_WIDTH = 0.08  # a print that depth measures further from its stated width is another size


class View(NamedTuple):
    """A frame, as recognition takes it."""

    rgb: Pixels
    depth: Depth | None = None
    lens: Intrinsics | None = None
    time: float = 0.0


def _rounded(values: Iterable[float], digits: int = 5) -> Any:
    return tuple(round(float(value), digits) for value in values)


def with_depth(reading: Reading, view: View) -> Reading:
    """Its box's centre, at the median depth of the box's middle half."""
    if not (view.lens and (z := _depth_of(reading.box, view.depth))):
        return reading
    # Pixel centres lie at whole numbers in a camera model, and at halves in a box.
    [ray] = view.lens.rays(view.lens.to_ideal(np.subtract(reading.box.centre, 0.5)))
    return reading._replace(position=_rounded(ray * z, 4))


def _depth_of(box: Box, depth: Depth | None) -> float | None:
    if depth is None:
        return None
    dx, dy = (box.x2 - box.x1) // 4, (box.y2 - box.y1) // 4
    middle = depth[box.y1 + dy : box.y2 - dy : 1 + dy // 8, box.x1 + dx : box.x2 - dx : 1 + dx // 8]
    readings = middle[np.isfinite(middle) & (middle > 0)]
    return float(np.median(readings)) if readings.size else None


def _pitch(box: Box, view: View) -> float | None:
    """Metres to a pixel, at that box."""
    if not (view.lens and (z := _depth_of(box, view.depth))):
        return None
    return 2 * z / (view.lens.fx + view.lens.fy)


def length_of(box: Box, view: View) -> float | None:
    """Of the solid thing in the box, in metres, unless the frame cuts it off."""
    if sides_touched(box, *view.rgb.shape[1::-1]):
        return None
    if (pitch := _pitch(box, view)) and (outline := silhouette(view.rgb, box)):
        return round(outline.length * pitch, 5)
    return None


def as_solid(reading: Reading, view: View) -> Reading:
    if (outline := silhouette(view.rgb, reading.box)) is None:
        return reading
    if pitch := _pitch(reading.box, view):
        reading = reading._replace(
            size=_rounded([outline.length * pitch, outline.width * pitch], 4)
        )
    return reading._replace(angle=None if outline.angle is None else round(outline.angle, 1))


class Poser:
    """Poses one camera's flat symbols. A track remembers which way its sign was tilted."""

    def __init__(self) -> None:
        self._settled: dict[int | None, tuple[float, Doubles]] = {}

    def as_flat(self, reading: Reading, fit: Fit, width: float | None, view: View) -> Reading:
        _, depth, lens, time = view
        corners = lens.to_pixels(fit.corners) if lens else fit.corners
        reading = reading._replace(
            corners=[_rounded(corner, 2) for corner in corners],
            angle=round(turn_of(corners.astype(np.float32), fit.aspect), 1),
        )
        plane = plane_under(corners, depth, lens) if lens and depth is not None else None
        if not (lens and (width or plane) and (found := poses(fit, lens, plane))):
            return reading
        pose = self._settle(found, reading.track, time)
        centre = (pose or found[0]).centre
        if plane and (measured := plane.depth_along(centre) / centre[2]) > 0:
            width = width if width and abs(measured / width - 1) < _SAME_WIDTH else measured
        if not width:
            return reading
        return reading._replace(
            position=_rounded(centre * width),
            orientation=_rounded(quaternion(pose.rotation)) if pose else None,
            size=_rounded([width, width / fit.aspect], 4),
        )

    def _settle(self, found: list[Pose], track: int | None, time: float) -> Pose | None:
        best, other = found[0], found[-1]
        self._settled = {
            key: entry
            for key, entry in self._settled.items()
            if key is not None and abs(time - entry[0]) < _REMEMBERED_SECONDS
        }
        earlier = self._settled.pop(track, None)
        apart = angle_between(best.rotation, other.rotation)
        # A poor fit, as of a bent sign, shows that the errors are larger than they seem.
        lead = (other.misfit - best.misfit) / max(1, best.misfit / 3)
        chosen = best if lead > _CLEAR or apart < _SAME_POSE else None
        if earlier and not chosen:
            near = (p for p in found if angle_between(p.rotation, earlier[1]) < apart / 4)
            chosen = next((pose for pose in near if pose is best or lead < _CONTRARY), None)
        if chosen is None or chosen.error > _VAGUEST:
            return None
        # Where the two poses meet, the sign may go on as either.
        if lead > _CLEAR or apart > 4 * _SAME_POSE:
            self._settled[track] = time, chosen.rotation
        return chosen
