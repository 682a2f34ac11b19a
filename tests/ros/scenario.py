"""Runs the node beside a camera's topics, and prints what came out. It needs a network of its own."""

import json
import os
import signal
import threading
import time

import messages
import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from scenes import scene
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String

from sillnet_edge.cli import ros_node as entry
from sillnet_edge.support.ros import ros_node

results = []


def camera():
    rclpy.init(
        args=[],
        context=(context := rclpy.Context()),
        signal_handler_options=rclpy.SignalHandlerOptions.NO,
    )
    node, executor = (
        rclpy.create_node("camera", context=context),
        SingleThreadedExecutor(context=context),
    )
    executor.add_node(node)
    node.create_subscription(
        String, "/sillnet_edge/results", lambda m: results.append(json.loads(m.data)), 10
    )
    bgr = scene(("stop", 150, 50, 80), size=(320, 240))[..., ::-1]
    padded, size = np.pad(bgr.reshape(240, -1), ((0, 0), (0, 8))), {"width": 320, "height": 240}
    topics = {
        "color/camera_info": CameraInfo(
            k=[600.0, 0, 160, 0, 600, 120, 0, 0, 1],
            d=[0.0] * 5,
            distortion_model="plumb_bob",
            **size,
        ),
        "aligned_depth_to_color/image_raw": Image(
            encoding="16UC1", step=640, data=np.full((240, 320), 800, "<u2").tobytes(), **size
        ),
        "color/image_raw": Image(encoding="bgr8", step=968, data=padded.tobytes(), **size),
    }
    publishers = {
        name: node.create_publisher(type(m), f"/front/{name}", qos_profile_sensor_data)
        for name, m in topics.items()
    }
    for number in range(600):
        header = Header(frame_id="front_optical")
        header.stamp.sec, header.stamp.nanosec = (
            1_800_000_000 + number // 10,
            number % 10 * 10**8 + 7,
        )
        for name, message in topics.items():
            message.header = header
            publishers[name].publish(message)
        time.sleep(0.1)
        executor.spin_once(0)
        if len(results) > 5 and results[-1]["objects"] and results[-1]["objects"][0]["orientation"]:
            break
    node.destroy_node()
    os.kill(os.getpid(), signal.SIGTERM)


messages.install(ros_node())
threading.Thread(target=camera, daemon=True).start()
try:
    entry.main()
finally:
    newest = {topic: m for topic, m in messages.PUBLISHED if getattr(m, "detections", True)}
    [flat], [solid] = (
        newest[f"/sillnet_edge/{name}"].detections for name in ("detections", "detections_3d")
    )
    [transform] = newest["/tf"].transforms
    shift, centre = transform.transform.translation, flat.bbox.center.position
    found = {
        "result": results[-1],
        "frames": [transform.header.frame_id, transform.child_frame_id, flat.header.frame_id],
        "nanoseconds": [m.header.stamp.nanosec % 10**8 for m in (flat, solid, transform)],
        "class": [m.results[0].hypothesis.class_id for m in (flat, solid)],
        "pixels": [centre.x, centre.y, flat.bbox.size_x],
        "metres": [shift.x, shift.y, shift.z, solid.bbox.size.x, transform.transform.rotation.w],
        "last": len(messages.PUBLISHED[-1][1].detections),
    }
    print(json.dumps(found))
