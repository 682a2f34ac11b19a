"""The ROS 2 node: `run --ros`, with parameters in place of options."""

import shlex
import sys

from sillnet_edge.cli import app
from sillnet_edge.errors import InputError
from sillnet_edge.support.ros import ros_node

# Each is text, as the option of that name takes it. Those that repeat are parted by spaces.
PARAMETERS = {
    "model": "model",
    "camera": "/camera/camera",
    **dict.fromkeys(("backend", "region", "light", "line", "zone", "expect", "options"), ""),
}
_REPEATING = ("region", "light", "line", "zone")


def arguments_of(values: dict[str, str]) -> list[str]:
    arguments = ["run", "--ros", *(f"--source=ros:{name}" for name in values.pop("camera").split())]
    arguments += shlex.split(values.pop("options"))
    for name, value in values.items():
        parts = shlex.split(value) if name in _REPEATING else [value]
        arguments += [f"--{name}={part}" for part in parts if part]
    return arguments


def main() -> None:
    try:
        node = ros_node()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    from rcl_interfaces.msg import ParameterDescriptor

    declared = node.declare_parameters(
        "", [(*entry, ParameterDescriptor(read_only=True)) for entry in PARAMETERS.items()]
    )
    app.main(arguments_of({parameter.name: parameter.value for parameter in declared}))
