"""The command for light profiles."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from sillnet_edge.cli import options
from sillnet_edge.cli.options import DEFAULT_MODEL, model_flag
from sillnet_edge.errors import InputError

if TYPE_CHECKING:
    from sillnet_edge.calibration.profiles import Profile


def calibrate(
    name: Annotated[str | None, Argument(help="A name for the light, such as morning.")] = None,
    model: options.ModelFolder = DEFAULT_MODEL,
    camera: options.Camera = None,
    source: options.SourcePath = None,
    serial: options.Serial = None,
    roi: Annotated[
        str | None, Option(help="X,Y,W,H within the card. By default the card is found.")
    ] = None,
    frames: Annotated[int, Option(min=1, help="How many frames to average.")] = 100,
    listing: Annotated[bool, Option("--list", help="List the profiles.")] = False,
    remove: Annotated[bool, Option("--remove", help="Forget the profile.")] = False,
    plot: Annotated[Path | None, Option(help="Draw the profiles into this picture.")] = None,
    as_json: options.Json = False,
) -> None:
    """Measure a gray card, and keep the light as a profile.

    Example: sillnet-edge calibrate morning --camera d435i
    """
    from sillnet_edge.calibration import profiles
    from sillnet_edge.store.atomic import require_new

    measures = bool(camera or source)
    if (measures or remove) and name is None:
        raise InputError("name the light, as in: sillnet-edge calibrate morning --camera d435i")
    if not (measures or remove or listing or plot) or measures + remove + listing > 1:
        raise InputError("give one of --camera d435i, --source PATH, --list and --remove")
    if plot:
        require_new(plot)
    if name is not None and remove:
        profiles.remove_profile(name, model)
        echo(f"Removed {name}")
    elif name is not None and measures:
        from sillnet_edge.runtime.calibrate import PATCH_PICTURE
        from sillnet_edge.runtime.calibrate import calibrate as measure

        profile = measure(
            name, model, source=source, camera=camera, serial=serial, roi=roi, frames=frames
        )
        echo(json.dumps(profile.as_json()) if as_json else _describe(name, profile))
        echo(f"See that the green box in {model / PATCH_PICTURE} is on the card", err=True)
        echo(f"Next: sillnet-edge run --light {shlex.quote(name)}{model_flag(model)}", err=True)
    known = profiles.load_profiles(model)
    if listing and as_json:
        echo(json.dumps([{"name": light} | entry.as_json() for light, entry in known.items()]))
    elif listing:
        lines = [_describe(light, entry) for light, entry in known.items()]
        echo("\n".join(lines) or f"{model} has no light profiles.", err=not lines)
    if plot:
        from sillnet_edge.calibration.plot import plot_profiles
        from sillnet_edge.vision.io import save_picture

        save_picture(plot_profiles(known), plot)
        echo(f"Wrote {plot}", err=True)


def _describe(name: str, profile: "Profile") -> str:
    facts = profile.as_json()
    rgb, gains = (" ".join(f"{value:.2f}" for value in facts[key]) for key in ("rgb", "gains"))
    line = f"{name}: RGB {rgb}, gains {gains}, about {profile.cct} K, from {profile.frames} frame"
    line += "s" * (profile.frames > 1)
    if settings := profile.settings:
        line += (
            f"; exposure {settings.exposure / 10:g} ms, gain {settings.gain:g}, "
            f"white balance {settings.white_balance:g} K"
        )
    return line
