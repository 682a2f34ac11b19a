"""`train`, `tune` and `pretrain`. Each checks its input before it loads torch, if it does."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from sillnet_edge.calibration.profiles import find_profile, site_vectors
from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.errors import InputError
from sillnet_edge.runtime import kinds
from sillnet_edge.store.atomic import require_new, write_atomically, write_json
from sillnet_edge.store.change import changing
from sillnet_edge.store.folder import Folder, Model, has_model
from sillnet_edge.store.manifest import require_width
from sillnet_edge.support import extras
from sillnet_edge.support.arguments import require_count, require_path
from sillnet_edge.train import dataset
from sillnet_edge.train.commit import commit
from sillnet_edge.train.options import JitterResult, TrainOptions, read_tuned
from sillnet_edge.train.symbols.pretrain.recipe import (
    FINDER,
    VERIFIER,
    Recipe,
    Schedule,
    require_preset,
)

logger = logging.getLogger(__name__)


def train(
    data: Folder | None = None,
    model: Folder = "model",
    *,
    force: bool = False,
    drop_enrolled: bool = False,
    drop_lights: bool = False,
    drop_options: bool = False,
    kind: str | None = None,
    any_rotation: bool | None = None,
    width: float | None = None,
    preset: str | None = None,
    base: Folder | None = None,
    backbone: Folder | None = None,
    light: str | None = None,
    tuned: Folder | None = None,
    input_size: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    tensorboard: Folder | None = None,
) -> Model:
    """Learn the classes in `data`; with none, the model's stored pictures or else sample signs."""
    if drop_enrolled and data is None:
        raise InputError("--drop-enrolled needs DATA; to drop one class, use enroll NAME --remove")
    wanted = None if kind is None else kinds.named(kind)
    data = None if data is None else require_path(data, "DATA")
    for name, count in (("input_size", input_size), ("steps", steps), ("seed", seed)):
        require_count(name, count)
    choices: dict[str, object] = {
        "base": base,
        "backbone": backbone,
        "input_size": input_size,
        "steps": steps,
    }
    choices |= {
        "seed": seed,
        "reference_light": light,
        "jitter": tuned,
        "any_rotation": any_rotation,
        "width": width,
    }
    options = TrainOptions(
        preset=preset and require_preset(preset),
        base=Path(base) if base else None,
        backbone=str(backbone) if backbone else None,
        input_size=input_size,
        steps=steps,
        any_rotation=bool(any_rotation),
        width=None if width is None else require_width(width),
        seed=seed or 0,
        device=device,
        lighting=Lighting(
            [] if drop_lights else site_vectors(model),
            read_tuned(Path(tuned)).winner if tuned else None,
        ),
        reference_light=None if light is None else find_profile(light, model).rgb,
        tensorboard=_log_folder(tensorboard),
    )

    def refuse_to_replace() -> None:
        if data is not None and has_model(model) and not force:
            raise InputError(
                f"{model} already holds a model: give --force to replace it, or another -m"
            )

    refuse_to_replace()
    if not wanted and has_model(model) and not drop_options:
        asked = Model.open(model).manifest.options.kind
        wanted = kinds.named(asked) if asked else None
    training_set = (
        dataset.TrainingSet() if data is None else dataset.from_folder(Path(data), wanted)
    )
    with changing(model) as change:
        refuse_to_replace()  # another run may have finished while this one waited
        before = change.before
        if data is None and before:
            training_set.kind = wanted or kinds.of(before.manifest)
        elif data is None:
            logger.info("No DATA was given, so this learns the built-in sample signs")
            training_set = replace(dataset.from_samples(), kind=wanted or training_set.kind)
        chosen = training_set.kind
        options = replace(options, kind=wanted.name if wanted else None)
        if before and chosen is kinds.of(before.manifest) and not drop_options:
            given = [name for name, value in choices.items() if value is not None]
            options = options.repeating(before.manifest, given)
        if before and not drop_enrolled:
            training_set.add_stored(before, enrolled_only=data is not None)
        options.require_fit(chosen)
        logger.info("Learning %d classes of kind %s", len(training_set.classes), chosen.name)
        if data and not wanted and not chosen.from_drawings:
            logger.info("If they are flat signs, labels or logos, --kind symbols is much faster")
        learn = import_module(f"{__package__}.{chosen.name}.learn").learn
        if drop_lights:
            change.set_lights(b"")
        trained = commit(learn(training_set, options), training_set, options, change)
    if before and before.manifest.precision != "fp32":
        logger.info("The network is new: run export again")
    return trained


def _log_folder(folder: Folder | None) -> Path | None:
    if folder is None:
        return None
    extras.require("tensorboard")
    return Path(folder)


def tune(
    data: Folder,
    val: Folder,
    output: Folder = "tuned.json",
    *,
    model: Folder = "model",
    trials: int = 20,
    backbone: Folder | None = None,
    input_size: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> JitterResult:
    """Search colour jitter for the photos in `data`, scoring on `val`. `model` lends its profiles."""
    output = Path(output)
    if output.exists():
        read_tuned(output)  # only an earlier result may be replaced
    extras.require("photos")
    training_set = dataset.from_folder(Path(data), None)
    if training_set.kind.from_drawings:
        raise InputError(f"tune is for photos of solid things, and {data} has drawings")
    training_set.validation = dataset.read_validation(Path(val), training_set)
    if not any(training_set.validation.values()):
        raise InputError(f"{val} has no photos of the classes in {data}: give a folder per class")

    from sillnet_edge.train.objects.jitter_search import search

    options = TrainOptions(
        backbone=str(backbone) if backbone else None,
        input_size=input_size,
        seed=seed,
        device=device,
        lighting=Lighting(site_vectors(model)),
    )
    result = search(training_set, options, output.with_name(f"{output.name}.study"), trials)
    write_json(output, result)
    return result


def pretrain(
    data: Folder,
    backgrounds: Folder | None = None,
    output: Folder = "base.safetensors",
    recipe: Recipe = Recipe(),  # noqa: B008 (frozen)
    *,
    fonts: Folder = "/usr/share/fonts",
    resume: bool = False,
    device: str = "auto",
    tensorboard: Folder | None = None,
) -> Path:
    """Make a base from classes that have both a drawing and photos, and any generated symbols."""
    output, logs = Path(output), _log_folder(tensorboard)
    scenes = None if backgrounds is None else Path(backgrounds)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    if resume and not checkpoint.exists():
        raise InputError(f"there is no {checkpoint} to resume: leave out --resume")
    if not resume and (output.exists() or checkpoint.exists()):
        taken = checkpoint if checkpoint.exists() else output
        raise InputError(f"{taken} exists: give --resume to carry on, or another --output")
    if recipe.symbols and recipe.architecture.published:
        raise InputError("the paper preset uses no generated symbols: leave out --symbols")
    if recipe.symbols and not scenes:
        raise InputError("generated symbols need --backgrounds: photos of scenes without symbols")
    extras.require("pretrain" if recipe.symbols else "train")

    from sillnet_edge.train.common.device import pick_device
    from sillnet_edge.train.common.distributed import joined
    from sillnet_edge.train.common.logs import open_log
    from sillnet_edge.train.symbols.pretrain.corpus import Corpus, GeneratedCorpus
    from sillnet_edge.train.symbols.pretrain.loop import make_base, separate

    chosen = pick_device(device)
    with joined(chosen) as workers, open_log(logs if workers.leads else None) as log:
        corpus = (
            GeneratedCorpus(Path(data), scenes, Path(fonts), recipe, chosen)
            if recipe.symbols and scenes
            else Corpus(Path(data), scenes, recipe, chosen)
        )
        separation = separate(corpus, recipe, checkpoint, resume, workers, log)
    if workers.leads:
        write_atomically(output, make_base(separation, corpus, recipe).to_bytes())
    return output


def pretrain_finder(
    data: Folder,
    scenes: Sequence[Folder],
    output: Folder = "finder.safetensors",
    *,
    kind: str = "symbols",
    steps: int = FINDER.steps,
    batch: int = FINDER.batch,
    families: int = FINDER.families,
    seed: int = 0,
    fonts: Folder = "/usr/share/fonts",
    device: str = "auto",
) -> Path:
    """Make a finder's weights from generated pictures and DATA's photos, pasted into scenes."""
    from_drawings = kinds.named(kind).from_drawings
    output = require_new(Path(output))
    extras.require("pretrain")

    from sillnet_edge.train.common.device import pick_device
    from sillnet_edge.train.finder.training import symbol_tiles, thing_tiles, train_finder

    schedule = Schedule(steps, batch, families, seed)
    folders, chosen = [Path(folder) for folder in scenes], pick_device(device)
    tiles = (
        symbol_tiles(Path(data), folders, Path(fonts), schedule)
        if from_drawings
        else thing_tiles(Path(data), folders, schedule)
    )
    write_atomically(output, train_finder(kind, tiles, schedule, chosen))
    return output


def pretrain_verifier(
    data: Folder,
    backgrounds: Folder,
    output: Folder = "verifier.safetensors",
    *,
    steps: int = VERIFIER.steps,
    batch: int = VERIFIER.batch,
    families: int = VERIFIER.families,
    seed: int = 0,
    fonts: Folder = "/usr/share/fonts",
    device: str = "auto",
) -> Path:
    """Make the aligner's and the verifier's weights from generated families and DATA's photos."""
    output = require_new(Path(output))
    extras.require("pretrain")

    from sillnet_edge.train.common.device import pick_device
    from sillnet_edge.train.verifier.training import train_verifier

    folders = Path(data), Path(backgrounds), Path(fonts)
    schedule = Schedule(steps, batch, families, seed)
    write_atomically(output, train_verifier(*folders, schedule, pick_device(device)))
    return output
