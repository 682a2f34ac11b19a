"""Results to ROS 2: vision_msgs detections, TF, and the JSON lines."""

import json
import re
from collections import Counter
from math import radians
from typing import Any

from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.results import Reading
from sillnet_edge.support.ros import require_ros, ros_node

PACKAGES = ("std_msgs", "geometry_msgs", "vision_msgs", "tf2_msgs")
_DEPTH = 10  # of each publisher's queue


def _frame_name(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_") or "thing"


class RosPublisher(Output):
    def __init__(self, cameras: int = 1) -> None:
        self._std, self._geometry, self._vision, self._tf = require_ros(*PACKAGES)
        node, self._has_several = ros_node(), cameras > 1
        self._flat = node.create_publisher(self._vision.Detection2DArray, "~/detections", _DEPTH)
        self._solid = node.create_publisher(
            self._vision.Detection3DArray, "~/detections_3d", _DEPTH
        )
        self._json = node.create_publisher(self._std.String, "~/results", _DEPTH)
        self._transforms = node.create_publisher(self._tf.TFMessage, "/tf", 100)

    def send(self, update: Update) -> None:
        header, objects = self._header(update), update.result.objects
        flat = [self._in_picture(reading, header) for reading in objects]
        solid = [self._in_space(reading, header) for reading in objects if reading.position]
        self._flat.publish(self._vision.Detection2DArray(header=header, detections=flat))
        self._solid.publish(self._vision.Detection3DArray(header=header, detections=solid))
        self._json.publish(self._std.String(data=json.dumps(update.as_json())))
        # TF cannot say that an orientation is unknown, so a thing without one has no frame.
        posed = [(_frame_name(r.label), r) for r in objects if r.label and r.orientation]
        twins, suffix = (
            Counter(name for name, _ in posed),
            f"_{update.camera + 1}" * self._has_several,
        )
        transforms = [
            self._transform(
                r, header, f"sillnet{suffix}/{name}" + f"_{r.track or place}" * (twins[name] > 1)
            )
            for place, (name, r) in enumerate(posed)
        ]
        if transforms:
            self._transforms.publish(self._tf.TFMessage(transforms=transforms))

    def _header(self, update: Update) -> Any:
        if update.frame.header:
            return update.frame.header
        camera = f"camera{update.camera + 1}" if self._has_several else "camera"
        header = self._std.Header(frame_id=f"{camera}_color_optical_frame")
        header.stamp.sec, header.stamp.nanosec = divmod(round(update.frame.time * 1e9), 10**9)
        return header

    def _pose(self, reading: Reading) -> Any:
        pose = self._geometry.Pose()
        pose.position.x, pose.position.y, pose.position.z = reading.position or (0.0, 0.0, 0.0)
        if reading.orientation:
            turn = pose.orientation
            turn.x, turn.y, turn.z, turn.w = reading.orientation
        return pose

    def _detection(self, kind: Any, reading: Reading, header: Any) -> Any:
        """An unknown thing has no hypothesis."""
        result = self._vision.ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = reading.label or "", reading.score
        result.pose.pose = self._pose(reading)
        for axis in range(3 if reading.position else 0, 3 if reading.orientation else 6):
            result.pose.covariance[7 * axis] = 1e6 if axis < 3 else radians(180) ** 2
        return kind(
            header=header, results=[result] * bool(reading.label), id=str(reading.track or "")
        )

    def _in_picture(self, reading: Reading, header: Any) -> Any:
        detection, box = self._detection(self._vision.Detection2D, reading, header), reading.box
        detection.bbox.center.position.x, detection.bbox.center.position.y = box.centre
        detection.bbox.size_x, detection.bbox.size_y = (
            float(box.x2 - box.x1),
            float(box.y2 - box.y1),
        )
        return detection

    def _in_space(self, reading: Reading, header: Any) -> Any:
        detection = self._detection(self._vision.Detection3D, reading, header)
        detection.bbox.center = self._pose(reading)
        detection.bbox.size.x, detection.bbox.size.y = reading.size or (0.0, 0.0)
        return detection

    def _transform(self, reading: Reading, header: Any, name: str) -> Any:
        stamped, pose = (
            self._geometry.TransformStamped(header=header, child_frame_id=name),
            self._pose(reading),
        )
        shift = stamped.transform.translation
        shift.x, shift.y, shift.z = pose.position.x, pose.position.y, pose.position.z
        stamped.transform.rotation = pose.orientation
        return stamped
