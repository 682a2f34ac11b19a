"""Runs the separation phase, with checkpoints, and makes a base of the result."""

import logging
import time
from math import ceil
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.bank.repository import features_to_bytes, select_centres
from sillnet_edge.store.atomic import write_atomically
from sillnet_edge.support.progress import track
from sillnet_edge.train.common.device import mixed_precision, place
from sillnet_edge.train.common.distributed import Workers
from sillnet_edge.train.common.logs import Log, no_log
from sillnet_edge.train.common.optimiser import Optimiser
from sillnet_edge.train.common.weights import read_tensors
from sillnet_edge.train.symbols.base import Base
from sillnet_edge.train.symbols.network import SillNet, mix
from sillnet_edge.train.symbols.pretrain.corpus import Corpus
from sillnet_edge.train.symbols.pretrain.recipe import Recipe
from sillnet_edge.train.symbols.pretrain.separation import Separation

logger = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 60
_WARM_UP_STEPS = 200
_DECAY_SHARE = 0.7
_CARRYING_ON_RATE = 0.6
_CLASS_VECTOR_LENGTH = 1.0  # long, so that Adam turns them slowly
_REPOSITORY_PHOTOS, _ANCHORS, _BACKGROUNDS = 3072, 640, 128


def separate(
    corpus: Corpus,
    recipe: Recipe,
    checkpoint: Path,
    resume: bool,
    workers: Workers,
    log: Log = no_log,
) -> Separation:
    """The workers share each batch between them."""
    torch.manual_seed(recipe.seed)
    model = place(Separation(corpus.classes, recipe), corpus.device)
    if recipe.start and not resume:
        _start_from(Base.load(recipe.start), model, corpus)
    optimiser = Optimiser(model, model.network, recipe.adam_rate)
    first = _restore(checkpoint, model, optimiser, recipe) if resume else 0
    shared, steps = workers.share(model), recipe.length(len(corpus.photos))
    totals = torch.zeros(len(model.weights), device=corpus.device)
    weights = totals.new_tensor(list(model.weights.values()))
    saved_step, saved_at = first, time.monotonic()
    remaining = range(first + 1, steps + 1)
    for step in track(remaining, "Pretraining") if workers.leads else remaining:
        # Seeding each step makes a resumed run the same as an unbroken one.
        torch.manual_seed((recipe.seed * 1_000_003 + step) * workers.count + workers.rank)
        batch = corpus.batch(ceil(recipe.batch / workers.count))
        with mixed_precision(corpus.device):
            named = shared(batch, corpus)
        terms = torch.stack([named[name] for name in model.weights])
        scheduled = min(step / _WARM_UP_STEPS, (steps + 1 - step) / (steps * _DECAY_SHARE), 1)
        scheduled *= _CARRYING_ON_RATE if recipe.start else 1
        optimiser.step(terms @ weights, 1 if recipe.adam_rate else scheduled)
        totals += terms.detach()
        log(step, dict(zip(model.weights, terms.detach(), strict=True)))
        is_due = step == steps or time.monotonic() - saved_at >= _CHECKPOINT_SECONDS
        if is_due and workers.leads:
            means = zip(model.weights, (totals / (step - saved_step)).tolist(), strict=True)
            losses = ", ".join(f"{name} {value:.3f}" for name, value in means)
            logger.info("Step %d of %d: %s", step, steps, losses)
            _save(checkpoint, model, optimiser, recipe, step)
            totals.zero_()
            saved_step, saved_at = step, time.monotonic()
    return model.eval()


@torch.no_grad()
def _start_from(base: Base, model: Separation, corpus: Corpus) -> None:
    """A base keeps no class vectors, so each starts at its class's mean."""
    try:
        model.network.load_state_dict(base.network.state_dict())
    except RuntimeError:
        raise InputError("the base to start from is of another preset: give the same") from None
    model.reconstructors.load_state_dict(base.reconstructors.state_dict())
    sums = torch.zeros_like(model.class_vectors)
    for pixels, labels in corpus.samples():
        with mixed_precision(corpus.device):
            sums.index_add_(0, labels, model.network.eval()(pixels))
    model.class_vectors.copy_(torch.nn.functional.normalize(sums) * _CLASS_VECTOR_LENGTH)
    model.train()


@torch.no_grad()
def halves(network: SillNet, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Semantic and illumination features, on the CPU."""
    parts = [network.separate(batch) for batch in pixels.split(64)]
    semantic, illumination, _ = (
        torch.cat(half).cpu().contiguous() for half in zip(*parts, strict=True)
    )
    return semantic, illumination


def make_base(model: Separation, corpus: Corpus, recipe: Recipe) -> Base:
    torch.manual_seed(recipe.seed)

    def some(pictures: Tensor, count: int) -> Tensor:
        return pictures[torch.randperm(len(pictures))[:count].to(corpus.device)]

    _, illumination = halves(model.network, some(corpus.photos, _REPOSITORY_PHOTOS))
    repository = features_to_bytes(select_centres(illumination.numpy(), recipe.seed))
    anchors = corpus.anchors(_ANCHORS)
    negatives = [anchors, some(corpus.backgrounds, _BACKGROUNDS), _empty_frames(corpus)]
    mixed = features_to_bytes(mix(*halves(model.network, torch.cat(negatives))).numpy())
    return Base(
        recipe.architecture,
        model.network,
        model.reconstructors,
        repository,
        mixed[: len(anchors)],
        mixed[len(anchors) :],
    )


def _empty_frames(corpus: Corpus) -> Tensor:
    """What a covered, dazzled or broken camera gives: flat tones, with and without noise."""
    shape = corpus.backgrounds.shape[1:]
    frames = [
        level + grain * torch.randn(shape) for level in (0, 20, 128, 255) for grain in (0, 3, 60)
    ]
    return torch.stack(frames).clamp(0, 255).byte().to(corpus.device)


def _save(path: Path, model: Separation, optimiser: Optimiser, recipe: Recipe, step: int) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    tensors |= {f"optimiser/{name}": value for name, value in optimiser.tensors().items()}
    metadata = {"step": str(step), "recipe": recipe.identity()}
    write_atomically(path, save({k: v.contiguous() for k, v in tensors.items()}, metadata))


def _restore(path: Path, model: Separation, optimiser: Optimiser, recipe: Recipe) -> int:
    tensors, metadata = read_tensors(path)
    if metadata.get("recipe") != recipe.identity():
        raise InputError(f"{path} was made with {metadata.get('recipe')}: resume with the same")

    def part(prefix: str) -> dict[str, Tensor]:
        return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

    if tensors["model/class_vectors"].shape != model.class_vectors.shape:
        raise InputError(f"{path} was made from other classes: resume with the same DATA")
    model.load_state_dict(part("model/"))
    optimiser.restore(part("optimiser/"))
    return int(metadata["step"])
