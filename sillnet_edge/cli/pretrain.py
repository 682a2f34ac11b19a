"""Commands that prepare for training: making a base or a finder, and tuning augmentation."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from sillnet_edge.cli import options
from sillnet_edge.cli.options import DEFAULT_MODEL
from sillnet_edge.train.symbols.pretrain.recipe import FINDER, VERIFIER, Recipe

_PretrainData = Annotated[
    Path, Argument(help="For each class, NAME.png and a folder NAME of photos.")
]
_Steps = Annotated[int, Option(min=1)]
_Batch = Annotated[int, Option(min=16)]
_Families = Annotated[
    int, Option(min=1, help="How many families of symbols, or solids, to generate.")
]


def tune(
    data: Annotated[Path, Argument(help="A folder of photos per class.")],
    val: Annotated[Path, Option(help="Photos of the same classes under another light.")],
    output: Annotated[Path, Option("--output", "-o")] = Path("tuned.json"),
    trials: Annotated[int, Option(min=1, help="In all, counting earlier runs'.")] = 20,
    model: options.ModelFolder = DEFAULT_MODEL,
    backbone: options.Backbone = None,
    input_size: options.InputSize = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Search colour jitter, and compare it with illumination vectors.

    Run it again to resume, or several times at once to share the work.

    Example: sillnet-edge tune parts --val parts-at-night
    """
    from sillnet_edge.train import commands

    tuned = commands.tune(
        data,
        val,
        output,
        model=model,
        trials=trials,
        backbone=backbone,
        input_size=input_size,
        seed=seed,
        device=device,
    )
    jitter = tuned.jitter
    echo(f"Illumination vectors: {tuned.vectors_accuracy:.1%} of {tuned.photos} photos")
    echo(
        f"Best jitter of {tuned.trials}: {tuned.jitter_accuracy:.1%}, with brightness "
        f"{jitter.brightness:.2f}, contrast {jitter.contrast:.2f}, saturation "
        f"{jitter.saturation:.2f}, hue {jitter.hue:.2f}"
    )
    echo("Jitter wins." if tuned.winner else "The vectors stay.")
    paths = shlex.join([str(data), "--tuned", str(output)])
    echo(f"Next: sillnet-edge train {paths}{options.model_flag(model)}", err=True)


def pretrain(
    data: _PretrainData,
    backgrounds: Annotated[
        Path | None, Option(help="Photos of scenes that have no symbols.")
    ] = None,
    output: Annotated[Path, Option("--output", "-o")] = Path("base.safetensors"),
    preset: Annotated[
        str, Option(help="default, or paper for the published Sill-Net.")
    ] = "default",
    steps: Annotated[
        int | None, Option(min=1, help=f"By default {Recipe.steps}, or the paper's 300 epochs.")
    ] = None,
    batch: Annotated[int | None, Option(min=4, help="Over all workers.")] = None,
    symbols: Annotated[int | None, Option(min=0, help="How many symbols to generate.")] = None,
    seed: options.Seed = Recipe.seed,
    start: Annotated[Path | None, Option(help="A base to carry on from.")] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on from the checkpoint.")] = False,
    fonts: options.Fonts = Path("/usr/share/fonts"),
    device: options.Device = "auto",
    tensorboard: options.TensorBoard = None,
) -> None:
    """Make a base model, for `train --base`.

    Under torchrun, the workers share each batch.

    Example: sillnet-edge pretrain signs --backgrounds rooms
    """
    from sillnet_edge.train import commands

    recipe = Recipe.of(preset, steps, batch, symbols, seed, start)
    echo(
        commands.pretrain(
            data,
            backgrounds,
            output,
            recipe,
            fonts=fonts,
            resume=resume,
            device=device,
            tensorboard=tensorboard,
        )
    )


def pretrain_finder(
    data: Annotated[
        Path, Argument(help="As for pretrain; for objects, photos of things on black.")
    ],
    scenes: Annotated[
        list[Path], Option(help="A folder of scenes, with any symbols in boxes.csv. Repeatable.")
    ],
    output: Annotated[Path, Option("--output", "-o")] = Path("finder.safetensors"),
    kind: Annotated[str, Option(help="symbols or objects.")] = "symbols",
    steps: _Steps = FINDER.steps,
    batch: _Batch = FINDER.batch,
    families: _Families = FINDER.families,
    seed: options.Seed = 0,
    fonts: options.Fonts = Path("/usr/share/fonts"),
    device: options.Device = "auto",
) -> None:
    """Remake a finder's weights.

    Example: sillnet-edge pretrain-finder signs --scenes rooms --scenes roads
    """
    from sillnet_edge.train import commands

    echo(
        commands.pretrain_finder(
            data,
            scenes,
            output,
            kind=kind,
            steps=steps,
            batch=batch,
            families=families,
            seed=seed,
            fonts=fonts,
            device=device,
        )
    )


def pretrain_verifier(
    data: _PretrainData,
    backgrounds: Annotated[Path, Option(help="Photos of scenes that have no symbols.")],
    output: Annotated[Path, Option("--output", "-o")] = Path("verifier.safetensors"),
    steps: _Steps = VERIFIER.steps,
    batch: _Batch = VERIFIER.batch,
    families: _Families = VERIFIER.families,
    seed: options.Seed = 0,
    fonts: options.Fonts = Path("/usr/share/fonts"),
    device: options.Device = "auto",
) -> None:
    """Remake the weights of the aligner and the verifier.

    Example: sillnet-edge pretrain-verifier signs --backgrounds rooms
    """
    from sillnet_edge.train import commands

    echo(
        commands.pretrain_verifier(
            data,
            backgrounds,
            output,
            steps=steps,
            batch=batch,
            families=families,
            seed=seed,
            fonts=fonts,
            device=device,
        )
    )
