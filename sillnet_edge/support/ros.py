"""This process's one ROS 2 node. ROS comes from its own packages, and never from pip."""

import atexit
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from sillnet_edge.errors import InputError

NODE_NAME = "sillnet_edge"


def require_ros(*packages: str) -> list[Any]:
    """The message modules of these packages."""
    try:
        import_module("rclpy")
        return [import_module(f"{package}.msg") for package in packages]
    except ImportError as error:
        missing = (error.name or "rclpy").split(".")[0]
        raise InputError(
            f"ROS 2's {missing} cannot be imported: source /opt/ros/$ROS_DISTRO/setup.bash, "
            f"after apt install ros-$ROS_DISTRO-{missing.replace('_', '-')}"
        ) from None


@cache
def ros_node() -> Any:
    """It spins on a thread of its own. Signals stay ours, so that a run can end its tracks."""
    require_ros()
    import rclpy
    from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    context = rclpy.Context()
    rclpy.init(context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(NODE_NAME, context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)

    def spin() -> None:
        with suppress(ExternalShutdownException):
            executor.spin()

    def stop() -> None:
        executor.shutdown()
        thread.join()
        node.destroy_node()
        context.try_shutdown()

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    atexit.register(stop)
    return node
