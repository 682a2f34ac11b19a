"""Commands that change a model without training."""

import json
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from sillnet_edge.cli import options
from sillnet_edge.cli.options import DEFAULT_MODEL
from sillnet_edge.errors import InputError
from sillnet_edge.support.names import printable


def enroll(
    name: Annotated[
        str | None, Argument(help="The class. With --unknown, an optional group.")
    ] = None,
    pictures: Annotated[
        list[Path] | None, Argument(help="Drawings, photos, or folders of them.")
    ] = None,
    model: options.ModelFolder = DEFAULT_MODEL,
    force: Annotated[
        bool, Option("--force", help="Take even a picture that looks like another class.")
    ] = False,
    remove: Annotated[bool, Option("--remove", help="Forget the class.")] = False,
    rename: Annotated[
        str | None, Option(metavar="NEW", help="Rename the class, or merge it into NEW.")
    ] = None,
    remove_picture: Annotated[
        str | None,
        Option(metavar="ID", help="Forget one picture, of those that `info --pictures` lists."),
    ] = None,
    unknown: Annotated[bool, Option("--unknown", help="Teach things to reject.")] = False,
    any_rotation: options.AnyRotation = None,
    width: options.Width = None,
    camera: options.Camera = None,
    source: options.SourcePath = None,
    serial: options.Serial = None,
    region: options.Region = "auto",
    frames: Annotated[int, Option(min=1, help="How many pictures to take live.")] = 8,
    light: options.Light = None,
) -> None:
    """Add, extend, rename or remove a class, without training.

    Example: sillnet-edge enroll yield yield.svg
    """
    from sillnet_edge.runtime.editing import enrolment
    from sillnet_edge.support.names import UNKNOWN

    paths, group, is_live = list(pictures or []), None, bool(camera or source)
    if (
        unknown
        and name
        and not remove
        and (Path(name).exists() or Path(name).suffix or "/" in name)
    ):
        paths.insert(0, Path(name))
    elif unknown:
        group = name
    name = UNKNOWN if unknown else name
    if (
        sum(
            (
                remove,
                rename is not None,
                remove_picture is not None,
                bool(paths) or is_live or any_rotation is not None or width is not None,
            )
        )
        > 1
    ):
        raise InputError("give only one of pictures, --remove, --rename and --remove-picture")
    if light and (paths or not is_live):
        raise InputError("--light corrects pictures from --camera or --source, and no others")
    if remove_picture is not None:
        changed, done = (
            enrolment.remove_picture(remove_picture, model),
            f"Removed picture {remove_picture}",
        )
    elif name is None:
        raise InputError("name the class, as in: sillnet-edge enroll yield yield.svg")
    elif remove:
        changed, done = enrolment.remove_class(name, model, group=group), f"Removed {group or name}"
    elif rename is not None:
        changed, done = enrolment.rename_class(name, rename, model), f"Renamed {name} to {rename}"
    else:
        from sillnet_edge.runtime.capture import live_crops

        crops = live_crops(model, source, camera, serial, region, frames, light) if is_live else []
        changed = enrolment.enroll(
            name,
            [*paths, *crops],
            model,
            force=force,
            group=group,
            any_rotation=any_rotation,
            width=width,
        )
        done = f"Enrolled {name}"
    echo(f"{done}: {model} has {len(changed.class_names)} classes")


def history(model: options.ModelFolder = DEFAULT_MODEL, as_json: options.Json = False) -> None:
    """List the changes that can be undone, newest first.

    Example: sillnet-edge history
    """
    from sillnet_edge.store.change import MOST_HISTORY_BYTES, MOST_STEPS
    from sillnet_edge.store.history import history as read_history

    entries = read_history(model)
    if as_json:
        echo(json.dumps([entry._asdict() for entry in entries]))
        return
    for entry in entries:
        echo(f"{_when(entry.time)}  {entry.id}  {printable(entry.action)}")
    reach = (
        f"Undo goes back to before {_when(entries[-1].time)}"
        if entries
        else "Nothing can be undone"
    )
    echo(f"{reach}. The last {MOST_STEPS} changes are kept, up to {MOST_HISTORY_BYTES >> 20} MB.")


def _when(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def undo(model: options.ModelFolder = DEFAULT_MODEL) -> None:
    """Take back the last change, of any command.

    Example: sillnet-edge undo
    """
    from sillnet_edge.store.history import undo as take_back

    echo(f"Undid {printable(take_back(model).action)}")


def update(
    new: Annotated[Path, Argument(help="A model folder that was trained elsewhere.")],
    model: options.ModelFolder = DEFAULT_MODEL,
) -> None:
    """Take NEW's network and classes, and keep what was taught and calibrated here.

    Example: sillnet-edge update new-model -m model
    """
    from sillnet_edge.runtime.editing.update import update as take_over

    updated = take_over(new, model)
    echo(
        f"Updated: {model} has {len(updated.class_names)} classes, and the id {updated.manifest.id}"
    )
