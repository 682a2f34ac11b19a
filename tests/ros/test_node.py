"""The ROS 2 node, on a real rclpy. DDS announces itself by multicast, so it gets only a loopback."""

import ast
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from sillnet_edge.cli.ros_node import PARAMETERS, arguments_of

HERE = Path(__file__).parent
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def test_detections_and_tf_carry_the_pictures_own_time_and_frame(trained, tmp_path):
    if not find_spec("rclpy") or subprocess.run([*ISOLATED, "true"], check=False).returncode:
        pytest.skip("needs rclpy, unshare and ip")
    parameters = ["--ros-args", "-p", f"model:={trained}", "-p", "camera:=/front"]
    settings = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_HOME": str(tmp_path)}
    done = subprocess.run(
        [*ISOLATED, sys.executable, HERE / "scenario.py", *parameters],
        env=os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert "stop gone" in done.stdout
    assert (found["result"]["source"], found["class"], found["last"]) == (
        "ros:/front",
        ["stop"] * 2,
        0,
    )
    assert found["frames"] == ["front_optical", "sillnet/stop", "front_optical"]
    assert found["nanoseconds"] == [7] * 3
    assert found["pixels"] == pytest.approx([190, 90, 80], abs=4)
    assert found["metres"] == pytest.approx([0.04, -0.04, 0.8, 0.105, 1], abs=0.005)


def test_the_launch_file_passes_the_nodes_parameters_and_they_become_options():
    source = ast.parse((HERE.parents[1] / "ros2/sillnet_edge.launch.py").read_text())
    [defaults] = [node.value for node in source.body if isinstance(node, ast.Assign)]
    assert eval(ast.unparse(defaults)) == PARAMETERS
    given = {
        "camera": "/a /b",
        "zone": "'left tray=0,0,9,9' b=1,1,9,9",
        "options": "--mqtt mqtt://x",
    }
    assert arguments_of(PARAMETERS | given) == [
        *("run", "--ros", "--source=ros:/a", "--source=ros:/b", "--mqtt", "mqtt://x"),
        *("--model=model", "--zone=left tray=0,0,9,9", "--zone=b=1,1,9,9"),
    ]


def test_without_ros_the_message_says_how_to_get_it(cli, trained):
    done = cli("run", "-m", trained, "--source", "ros:/camera", without=["rclpy"])
    assert (done.returncode, "setup.bash" in done.stderr) == (2, True)
