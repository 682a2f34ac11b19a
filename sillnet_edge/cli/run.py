"""Commands that work on frames."""

import json
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from sillnet_edge.cli import options
from sillnet_edge.cli.options import DEFAULT_MODEL


def run(
    model: options.ModelFolder = DEFAULT_MODEL,
    camera: options.Camera = None,
    source: options.SourcePath = None,
    region: options.Region = "auto",
    backend: options.BackendName = "auto",
    threshold: options.Threshold = None,
    light: options.Light = None,
    verify: options.Verify = True,
    card: Annotated[
        str | None, Option(help="X,Y,W,H of a gray card left in view, to follow the light.")
    ] = None,
    frames: Annotated[int | None, Option(min=1, help="Stop after this many.")] = None,
    as_json: options.Json = False,
    serial: options.Serial = None,
    resolution: options.Resolution = None,
    fps: options.Fps = None,
    preview: Annotated[
        bool, Option("--preview", help="Serve a page with the live picture.")
    ] = False,
    listen: Annotated[str, Option(help="The page's PORT, on loopback, or HOST:PORT.")] = "8080",
    save: Annotated[
        Path | None, Option(help="An annotated video, picture, or folder of pictures.")
    ] = None,
    record: Annotated[
        Path | None, Option(help="The raw session: .db3 for a RealSense, else a video.")
    ] = None,
    mqtt: Annotated[
        str | None,
        Option(envvar="SILLNET_MQTT", help="Publish events to mqtt://user:password@host/topic."),
    ] = None,
    metrics: Annotated[
        str | None, Option(help="Serve /metrics and /health on PORT or HOST:PORT.")
    ] = None,
) -> None:
    """Find, name and track, live or in files.

    Example: sillnet-edge run --camera d435i --preview
    """
    # Ctrl-C and a reader that has had enough, as `head` does, are both ordinary ends.
    with suppress(KeyboardInterrupt, BrokenPipeError), ExitStack() as stack:
        from sillnet_edge.runtime import pipeline
        from sillnet_edge.runtime.outputs.terminal import JsonLines, ReadableLines
        from sillnet_edge.runtime.outputs.threaded import Threaded
        from sillnet_edge.runtime.recognition.recognizer import Recognizer
        from sillnet_edge.runtime.sources.choice import check_source
        from sillnet_edge.runtime.sources.modes import CameraOptions

        wanted = CameraOptions(serial, resolution, fps, record if camera else None)
        check_source(source, camera, wanted)  # before an engine is built, which can take minutes
        recognizer = stack.enter_context(
            Recognizer(
                model,
                backend=backend,
                region=region,
                threshold=threshold,
                light=light,
                card=card,
                verify=verify,
            )
        )
        opened = stack.enter_context(pipeline.open_for(recognizer, source, camera, wanted))
        destinations = pipeline.Destinations(save, None if camera else record, mqtt, metrics)
        outputs = destinations.open(stack, opened)
        if preview:
            from sillnet_edge.runtime.web.server import Preview

            outputs.append(stack.enter_context(Preview(listen, model)))
        lines = JsonLines() if as_json else ReadableLines(opened.sequential)
        outputs.append(stack.enter_context(Threaded(lines, opened.live)))
        pipeline.run(recognizer, opened, outputs, frames)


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
