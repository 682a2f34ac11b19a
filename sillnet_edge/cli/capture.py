"""Commands that take pictures and list cameras, and the demo."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from sillnet_edge.cli import options
from sillnet_edge.cli.options import DEFAULT_MODEL


def capture(
    name: Annotated[str, Argument(help="The class in view, or _unknown.")],
    data: Annotated[Path, Option(help="Photos go into DATA/NAME.")] = Path("data"),
    camera: options.Camera = None,
    source: options.SourcePath = None,
    serial: options.Serial = None,
    resolution: options.Resolution = None,
    region: Annotated[str, Option(help="What to save: centre, depth, full or X,Y,W,H.")] = "centre",
    frames: Annotated[int, Option(min=1, help="How many photos to take.")] = 20,
    light: options.Light = None,
    model: options.ModelFolder = DEFAULT_MODEL,
) -> None:
    """Save labelled photos for `train`.

    Example: sillnet-edge capture dock-4 --camera d435i
    """
    from sillnet_edge.calibration.profiles import find_profile
    from sillnet_edge.runtime.capture import capture as take
    from sillnet_edge.runtime.sources.choice import open_source
    from sillnet_edge.runtime.sources.modes import CameraOptions

    profile = None if light is None else find_profile(light, model)
    wanted = CameraOptions(serial, resolution).under(profile, camera)
    with open_source(source, camera, wanted) as opened:
        for path in take(name, opened, data, region, frames, profile):
            echo(path)


def cameras(as_json: options.Json = False) -> None:
    """List the RealSense cameras that are attached, with their modes.

    Example: sillnet-edge cameras
    """
    from sillnet_edge.runtime.sources.modes import describe_modes
    from sillnet_edge.runtime.sources.realsense import attached_cameras

    found = attached_cameras()
    if as_json:
        modes = [[str(mode) for mode in sorted(camera.colour_modes)] for camera in found]
        listed = zip(found, modes, strict=True)
        echo(
            json.dumps(
                [{"name": c.name, "serial": c.serial, "usb": c.usb, "modes": m} for c, m in listed]
            )
        )
    elif not found:
        echo("No RealSense camera was found.", err=True)
    else:
        for camera in found:
            offered = describe_modes(camera.colour_modes)
            echo(f"{camera.name}, serial {camera.serial}, USB {camera.usb or '?'}: {offered}")


def demo(
    output: Annotated[Path, Option("--output", "-o", help="A folder for it.")] = Path("demo"),
) -> None:
    """Train, export and run on the sample signs, and draw the result.

    Example: sillnet-edge demo
    """
    from sillnet_edge.demo import run_demo

    picture, video = run_demo(output)
    echo(f"Look at {picture}, or play {video}")
