"""Runs the separation phase, with checkpoints, and makes a base of the result."""

import logging
import time
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor

from sillnet_edge.arrays import Pixels
from sillnet_edge.errors import InputError
from sillnet_edge.files import write_atomically
from sillnet_edge.progress import track
from sillnet_edge.runtime.bank.repository import features_to_bytes, select_centres
from sillnet_edge.train.base import Base, read_tensors
from sillnet_edge.train.corpus import Corpus
from sillnet_edge.train.hardware import mixed_precision, place
from sillnet_edge.train.network import mix
from sillnet_edge.train.optimiser import Optimiser
from sillnet_edge.train.recipe import Recipe
from sillnet_edge.train.separation import LOSS_WEIGHTS, Separation

logger = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 60
_WARM_UP_STEPS = 200
_DECAY_SHARE = 0.7
_REPOSITORY_PHOTOS, _STRANGERS, _BACKGROUNDS = 3072, 640, 128


def separate(corpus: Corpus, recipe: Recipe, checkpoint: Path, resume: bool) -> Separation:
    torch.manual_seed(recipe.seed)
    model = place(Separation(corpus.nothing_label + 1), corpus.device)
    optimiser = Optimiser(model, model.network)
    first = _restore(checkpoint, model, optimiser, recipe) if resume else 0
    totals = torch.zeros(len(LOSS_WEIGHTS), device=corpus.device)
    weights = totals.new_tensor(list(LOSS_WEIGHTS.values()))
    saved_step, saved_at = first, time.monotonic()
    for step in track(range(first + 1, recipe.steps + 1), "Pretraining"):
        # Seeding each step makes a resumed run the same as an unbroken one.
        torch.manual_seed(recipe.seed * 1_000_003 + step)
        batch = corpus.batch(recipe.batch)
        with mixed_precision(corpus.device):
            named = model(batch, corpus)
        terms = torch.stack([named[name] for name in LOSS_WEIGHTS])
        remaining = (recipe.steps + 1 - step) / (recipe.steps * _DECAY_SHARE)
        optimiser.step(terms @ weights, min(step / _WARM_UP_STEPS, remaining, 1))
        totals += terms.detach()
        if step == recipe.steps or time.monotonic() - saved_at >= _CHECKPOINT_SECONDS:
            means = zip(LOSS_WEIGHTS, (totals / (step - saved_step)).tolist(), strict=True)
            losses = ", ".join(f"{name} {value:.3f}" for name, value in means)
            logger.info("Step %d of %d: %s", step, recipe.steps, losses)
            _save(checkpoint, model, optimiser, recipe, step)
            totals.zero_()
            saved_step, saved_at = step, time.monotonic()
    return model.eval()


@torch.no_grad()
def make_base(model: Separation, corpus: Corpus, seed: int) -> Base:
    torch.manual_seed(seed)

    def halves(pixels: Tensor) -> tuple[Tensor, Tensor]:
        parts = [model.network.separate(batch) for batch in pixels.split(256)]
        return torch.cat([p.semantic for p in parts]), torch.cat([p.illumination for p in parts])

    def mixed(pixels: Tensor) -> Pixels:
        return features_to_bytes(mix(*halves(pixels)).cpu().contiguous().numpy())

    def some(pictures: Tensor, count: int) -> Tensor:
        return pictures[torch.randperm(len(pictures))[:count].to(corpus.device)]

    _, illumination = halves(some(corpus.photos, _REPOSITORY_PHOTOS))
    repository = features_to_bytes(select_centres(illumination.cpu().contiguous().numpy(), seed))
    generated = torch.arange(corpus.given_drawings, len(corpus.drawings), device=corpus.device)
    strangers = mixed(corpus.render(some(generated, _STRANGERS))[0])
    backgrounds = mixed(torch.cat([some(corpus.backgrounds, _BACKGROUNDS), _empty_frames(corpus)]))
    return Base(model.network, model.reconstructors, repository, strangers, backgrounds)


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
