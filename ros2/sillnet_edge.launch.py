"""ros2 launch ros2/sillnet_edge.launch.py model:=/path/to/model camera:=/camera/camera"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

DEFAULTS = {
    "model": "model",
    "camera": "/camera/camera",
    **dict.fromkeys(("backend", "region", "light", "line", "zone", "expect", "options"), ""),
}


def generate_launch_description():
    arguments = [DeclareLaunchArgument(name, default_value=v) for name, v in DEFAULTS.items()]
    values = {name: ParameterValue(LaunchConfiguration(name), value_type=str) for name in DEFAULTS}
    # With no package, the executable is looked for on the PATH, where pip put it.
    node = Node(
        executable="sillnet-edge-ros", name="sillnet_edge", parameters=[values], output="screen"
    )
    return LaunchDescription([*arguments, node])
