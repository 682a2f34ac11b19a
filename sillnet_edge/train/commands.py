"""`train` and `pretrain`. Each checks its input first, and only then loads torch."""

import logging
from collections.abc import Sequence
from pathlib import Path

from sillnet_edge import extras
from sillnet_edge.errors import InputError
from sillnet_edge.files import require_new, write_atomically
from sillnet_edge.model import Folder, Model, changing, has_model
from sillnet_edge.train import syllabus as syllabi
from sillnet_edge.train.recipe import FINDER_STEPS, INPUT_SIZES, Recipe

logger = logging.getLogger(__name__)


def train(
    data: Folder | None = None,
    model: Folder = "model",
    *,
    force: bool = False,
    drop_enrolled: bool = False,
    kind: str | None = None,
    base: Folder | None = None,
    input_size: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    """Learn the classes in `data`; with none, the model's stored pictures or else sample signs."""
    if kind not in (None, "symbols"):
        raise InputError(f"this version trains only --kind symbols, not {kind!r}")
    if input_size not in (None, *INPUT_SIZES):
        raise InputError(
            f"the input size is {' or '.join(map(str, INPUT_SIZES))}, not {input_size}"
        )
    if drop_enrolled and data is None:
        raise InputError("--drop-enrolled needs DATA; to drop one class, use enroll NAME --remove")

    def refuse_to_replace() -> None:
        if data is not None and has_model(model) and not force:
            raise InputError(
                f"{model} already holds a model: give --force to replace it, or another -m"
            )

    refuse_to_replace()
    extras.require("train")
    syllabus = syllabi.Syllabus() if data is None else syllabi.from_folder(Path(data), kind)
    with changing(model) as change:
        refuse_to_replace()  # another run may have finished while this one waited
        own_base = change.before.manifest.made.get("own_base") if change.before else None
        if data is None and own_base and not base:
            raise InputError(f"{model} was trained from {own_base}: give that file with --base")
        if change.before and not drop_enrolled:
            syllabus.add_stored(change.before, enrolled_only=data is not None)
        elif data is None:
            logger.info("No DATA was given, so this learns the built-in sample signs")
            syllabus = syllabi.from_samples()
        logger.info("Learning %d classes of kind symbols", len(syllabus.classes))

        from sillnet_edge.train.adaptation import adapt

        trained = adapt(
            syllabus, change, Path(base) if base else None, input_size, steps, seed, device
        )
    if change.before and change.before.manifest.precision != "fp32":
        logger.info("The network is new: run export --%s again", change.before.manifest.precision)
    return trained


def pretrain(
    data: Folder,
    backgrounds: Folder,
    output: Folder = "base.safetensors",
    recipe: Recipe = Recipe(),  # noqa: B008 (frozen)
    *,
    fonts: Folder = "/usr/share/fonts",
    resume: bool = False,
    device: str = "auto",
) -> Path:
    """Make a base from classes that have both a drawing and photos, and from generated symbols."""
    output = Path(output)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    if resume and not checkpoint.exists():
        raise InputError(f"there is no {checkpoint} to resume: leave out --resume")
    if not resume and (output.exists() or checkpoint.exists()):
        taken = checkpoint if checkpoint.exists() else output
        raise InputError(f"{taken} exists: give --resume to carry on, or another --output")
    extras.require("pretrain")

    from sillnet_edge.train.corpus import Corpus
    from sillnet_edge.train.hardware import pick_device
    from sillnet_edge.train.pretraining import make_base, separate

    corpus = Corpus(
        Path(data), Path(backgrounds), Path(fonts), recipe.symbols, recipe.seed, pick_device(device)
    )
    separation = separate(corpus, recipe, checkpoint, resume)
    write_atomically(output, make_base(separation, corpus, recipe.seed).to_bytes())
    return output


def pretrain_finder(
    data: Folder,
    scenes: Sequence[Folder],
    output: Folder = "finder.safetensors",
    *,
    steps: int = FINDER_STEPS,
    seed: int = 0,
    fonts: Folder = "/usr/share/fonts",
    device: str = "auto",
) -> Path:
    """Make the finder's weights from generated symbols and DATA's photos, pasted into scenes."""
    output = require_new(Path(output))
    extras.require("pretrain")

    from sillnet_edge.train.finder.training import train_finder
    from sillnet_edge.train.hardware import pick_device

    folders = [Path(folder) for folder in scenes]
    write_atomically(
        output, train_finder(Path(data), folders, Path(fonts), steps, seed, pick_device(device))
    )
    return output
