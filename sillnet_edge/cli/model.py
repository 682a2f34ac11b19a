"""Commands that make a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from sillnet_edge.cli import options
from sillnet_edge.cli.options import DEFAULT_MODEL, model_flag
from sillnet_edge.errors import InputError


def train(
    data: Annotated[
        Path | None, Argument(help="A drawing per class (stop.png), or a folder of photos (bolt/).")
    ] = None,
    model: options.ModelFolder = DEFAULT_MODEL,
    force: Annotated[
        bool, Option("--force", help="Replace the model, keeping what was enrolled.")
    ] = False,
    drop_enrolled: Annotated[
        bool, Option("--drop-enrolled", help="With --force, forget that too.")
    ] = False,
    drop_lights: Annotated[
        bool, Option("--drop-lights", help="Forget the light profiles.")
    ] = False,
    drop_options: Annotated[
        bool, Option("--drop-options", help="Do not repeat the options that made the model.")
    ] = False,
    kind: Annotated[
        str | None,
        Option(
            help="symbols (flat, from drawings) or objects (solid, from photos). By default, as DATA shows."
        ),
    ] = None,
    any_rotation: options.AnyRotation = None,
    width: options.Width = None,
    preset: Annotated[
        str | None, Option(help="paper: the published Sill-Net, from a --base of that preset.")
    ] = None,
    base: Annotated[
        Path | None,
        Option(help="For symbols: a base from `pretrain`, in place of the shipped one."),
    ] = None,
    backbone: options.Backbone = None,
    light: Annotated[
        str | None, Option(help="The profile that the photos were taken under, uncorrected.")
    ] = None,
    tuned: Annotated[Path | None, Option(help="For objects: the result of `tune`.")] = None,
    input_size: options.InputSize = None,
    steps: Annotated[
        int | None,
        Option(
            min=0, help="How long to tune the network. By default, only symbols are, if it helps."
        ),
    ] = None,
    seed: Annotated[
        int | None, Option(min=0, max=2**31 - 1, help="For the random numbers.")
    ] = None,
    device: options.Device = "auto",
    tensorboard: options.TensorBoard = None,
) -> None:
    """Learn the classes in DATA.

    With no DATA, retrain the model from its stored pictures or, if there is none, learn the
    sample signs.

    Example: sillnet-edge train my-signs
    """
    from sillnet_edge.train import commands

    trained = commands.train(
        data,
        model,
        force=force,
        drop_enrolled=drop_enrolled,
        drop_lights=drop_lights,
        drop_options=drop_options,
        kind=kind,
        any_rotation=any_rotation,
        width=width,
        preset=preset,
        base=base,
        backbone=backbone,
        light=light,
        tuned=tuned,
        tensorboard=tensorboard,
        input_size=input_size,
        steps=steps,
        seed=seed,
        device=device,
    )
    manifest = trained.manifest
    echo(
        f"{model}: {len(manifest.classes)} classes, kind {manifest.kind}, {manifest.crop.size} px input"
    )
    echo(f"Next: sillnet-edge export{model_flag(model)}", err=True)


def export(
    model: options.ModelFolder = DEFAULT_MODEL,
    fp16: Annotated[bool, Option("--fp16", help="Only FP16, for a GPU.")] = False,
    int8: Annotated[bool, Option("--int8", help="Only INT8, which suits CPUs too.")] = False,
    fp32: Annotated[bool, Option("--fp32", help="Go back to full precision.")] = False,
) -> None:
    """Write faster graphs, check them, and build their engines.

    With no precision named, it writes each that passes its check, and each backend runs its
    fastest. After a named one, `run` uses nothing coarser.

    Example: sillnet-edge export
    """
    if fp16 + int8 + fp32 > 1:
        raise InputError("give only one of --fp16, --int8 and --fp32")
    from sillnet_edge.export import precision

    exported = precision.export(
        model, "int8" if int8 else "fp16" if fp16 else "fp32" if fp32 else None
    )
    for agreement in exported.agreements:
        echo(agreement)
    echo(f"Wrote {exported.graph}")
    if exported.no_engine_because:
        echo(
            f"The engine will be built on the device, at first use. Here, {exported.no_engine_because}",
            err=True,
        )
    echo(f"Next: sillnet-edge run --camera d435i{model_flag(model)}", err=True)
