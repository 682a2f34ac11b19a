"""The `run` command."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from sillnet_edge.cli import options
from sillnet_edge.cli.options import DEFAULT_MODEL
from sillnet_edge.errors import InputError

_Several = list[str] | None


def run(
    model: options.ModelFolder = DEFAULT_MODEL,
    camera: options.Camera = None,
    source: Annotated[
        _Several,
        Option(
            help="A picture, folder, video, .bag, .db3, V4L2 device, RTSP URL or ros:NAMESPACE. It repeats."
        ),
    ] = None,
    serial: Annotated[
        _Several, Option(help="Which RealSense, of those that `cameras` lists. It repeats.")
    ] = None,
    region: Annotated[
        _Several, Option(help="Where to look: auto, full, centre, depth or X,Y,W,H.")
    ] = None,
    backend: options.BackendName = "auto",
    threshold: options.Threshold = None,
    light: Annotated[
        _Several, Option(help="The light, of those that `calibrate --list` shows.")
    ] = None,
    verify: options.Verify = True,
    card: Annotated[
        _Several, Option(help="X,Y,W,H of a gray card left in view, to follow the light.")
    ] = None,
    intrinsics: Annotated[
        _Several, Option(help="An OpenCV or ROS calibration file, or FX,FY,PPX,PPY.")
    ] = None,
    line: Annotated[
        _Several, Option(metavar="[NAME=]X1,Y1,X2,Y2", help="Count what crosses it. It repeats.")
    ] = None,
    zone: Annotated[
        _Several, Option(metavar="NAME=X,Y,W,H", help="Count what lies in it. It repeats.")
    ] = None,
    expect: Annotated[
        _Several, Option(metavar="CLASS=N,...", help="The kit that the zones should hold.")
    ] = None,
    frames: Annotated[
        int | None, Option(min=1, help="Stop after this many of each source.")
    ] = None,
    as_json: options.Json = False,
    resolution: options.Resolution = None,
    fps: options.Fps = None,
    preview: Annotated[
        bool, Option("--preview", help="Serve a page on which to watch and correct the model.")
    ] = False,
    listen: Annotated[str, Option(help="The page's PORT, on loopback, or HOST:PORT.")] = "8080",
    new_token: Annotated[
        bool, Option("--new-token", help="Lock out every device that has the page's address.")
    ] = False,
    keep_crops: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the page's crops for review on disk.")
    ] = None,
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
    ros: Annotated[bool, Option("--ros", help="Publish detections and TF to ROS 2.")] = False,
) -> None:
    """Find, name, track, pose and count, live or in files.

    With several sources, give --region, --light, --card and --intrinsics once for all, or once
    for each: the serial numbers' first.

    Example: sillnet-edge run --camera d435i --preview
    """
    if (keep_crops or new_token) and not preview:
        raise InputError("--keep-crops and --new-token are for the page: give --preview too")
    # Ctrl-C and a reader that has had enough, as `head` does, are both ordinary ends.
    with suppress(KeyboardInterrupt, BrokenPipeError), ExitStack() as stack:
        from sillnet_edge.runtime import pipeline
        from sillnet_edge.runtime.outputs.terminal import JsonLines, ReadableLines
        from sillnet_edge.runtime.outputs.threaded import Threaded
        from sillnet_edge.runtime.rig import Rig

        if ros:
            from sillnet_edge.runtime.outputs.ros import PACKAGES
            from sillnet_edge.support.ros import require_ros

            require_ros(*PACKAGES)
        rig = Rig(source or [], camera, serial or [], resolution, fps, record)
        feeds = rig.open(
            stack,
            model,
            engine={"backend": backend, "threshold": threshold, "verify": verify},
            each={"region": region, "light": light, "card": card, "intrinsics": intrinsics},
            every={
                "lines": line or (),
                "zones": zone or (),
                "expect": ",".join(expect) if expect else None,
            },
        )
        outputs = pipeline.Destinations(save, record, mqtt, metrics, ros).open(stack, feeds)
        lines = JsonLines() if as_json else ReadableLines([f.source.sequential for f in feeds])
        outputs.append(stack.enter_context(Threaded(lines, any(f.source.live for f in feeds))))
        if not preview:
            pipeline.run(feeds, outputs, frames)
            return
        from sillnet_edge.runtime.web.server import Preview

        page = stack.enter_context(Preview(listen, feeds, keep_crops, new_token))
        page.player.run(outputs, frames, rig.reopen)
