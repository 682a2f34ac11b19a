"""Runs the product's two phases in memory, with one thing changed at a time."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import data
import numpy as np
import torch
import torch.nn.functional as F
from accuracy import photos
from workshop import Workshop

from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.data.examples import read_example
from sillnet_edge.runtime.bank.repository import features_to_bytes
from sillnet_edge.train.common.device import mixed_precision, pick_device
from sillnet_edge.train.common.distributed import Workers
from sillnet_edge.train.symbols.base import Base
from sillnet_edge.train.symbols.finetune import (
    ClassPictures,
    FinetuneResult,
    FinetuneSettings,
    augment,
)
from sillnet_edge.train.symbols.paper.templates import TemplateProcessing
from sillnet_edge.train.symbols.pretrain.corpus import Corpus, GeneratedCorpus
from sillnet_edge.train.symbols.pretrain.loop import halves, make_base, separate
from sillnet_edge.train.symbols.pretrain.recipe import Recipe
from sillnet_edge.train.symbols.render.renderer import SymbolAugmenter

DEVICE = pick_device("auto")


@dataclass(frozen=True)
class Task:
    """Drawings to learn from, and photos to score."""

    templates: str
    pattern: str
    only: tuple[str, ...] = ()  # the classes to choose among; by default all that have a drawing
    root: Path = data.ROOT

    @cached_property
    def drawings(self):
        paths = sorted((self.root / self.templates).iterdir())
        wanted = (path for path in paths if not self.only or path.stem in self.only)
        return {path.stem: read_example(path, drawn=True) for path in wanted}

    def test_set(self, size: int, most: int | None) -> tuple[torch.Tensor, np.ndarray]:
        crops, truth = photos(self.pattern, size, self.root)
        drawn = np.flatnonzero(np.isin(truth, list(self.drawings)))
        chosen = np.random.default_rng(0).permutation(drawn)[:most]
        return torch.from_numpy(crops[chosen]).to(DEVICE), truth[chosen]


@cache
def corpus(folder: str, recipe: Recipe) -> Corpus:
    if recipe.symbols:
        rooms, fonts = data.SPLITS / "rooms-train", Path("/usr/share/fonts")
        return GeneratedCorpus(data.SPLITS / folder, rooms, fonts, recipe, DEVICE)
    return Corpus(data.SPLITS / folder, None, recipe, DEVICE)


def pretrained(shop: Workshop, folder: str, recipe: Recipe) -> Base:
    """Kept in the workshop, so that tables share it."""
    parts = (folder, recipe.architecture.preset, recipe.symbols, *recipe.without, recipe.seed)
    path = shop.folder / f"base-{shop.budget.name}-{'-'.join(map(str, parts))}.safetensors"
    if not path.exists():
        pictures = corpus(folder, replace(recipe, without=()))
        checkpoint = path.with_suffix(".checkpoint")
        model = separate(pictures, recipe, checkpoint, checkpoint.exists(), Workers())
        path.write_bytes(make_base(model, pictures, recipe).to_bytes())
    base = Base.load(path)
    base.network.to(DEVICE)
    return base


def raw_repository(shop: Workshop, base: Base, folder: str, recipe: Recipe) -> np.ndarray:
    """One illumination feature for each training photo, as the paper keeps them."""
    pictures = corpus(folder, replace(recipe, without=())).photos
    chosen = np.random.default_rng(0).permutation(len(pictures))[: shop.budget.repository_photos]
    return features_to_bytes(halves(base.network, pictures[chosen])[1].numpy())


def tuned(
    base: Base, task: Task, augmenter: SymbolAugmenter, tuning: FinetuneSettings, seed: int
) -> FinetuneResult:
    pictures = ClassPictures([[drawing] for drawing in task.drawings.values()], augmenter, DEVICE)
    return augment(base, pictures, tuning, Lighting(), seed)


def tuned_accuracy(
    shop: Workshop,
    base: Base,
    task: Task,
    augmenter: SymbolAugmenter,
    tuning: FinetuneSettings,
    seed: int,
) -> float:
    network, means = tuned(base, task, augmenter, tuning, seed)
    crops, truth = task.test_set(augmenter.size, shop.budget.most_scored)
    with torch.no_grad(), mixed_precision(DEVICE):
        embeddings = torch.cat([network(batch) for batch in crops.split(128)])
    return _share_right(embeddings, means, task, truth)


def nearest_neighbour_accuracy(shop: Workshop, base: Base, task: Task) -> float:
    """The paper's variant with no classifier: semantic features against those of the drawings."""
    size = base.architecture.size
    plain = ClassPictures(
        [[d] for d in task.drawings.values()], TemplateProcessing(size, ()), DEVICE
    )
    templates, _ = plain.copies(torch.arange(plain.count, device=DEVICE))
    crops, truth = task.test_set(size, shop.budget.most_scored)

    def semantic(pixels: torch.Tensor) -> torch.Tensor:
        features = halves(base.network, pixels)[0].flatten(1)
        return F.normalize(features - features.mean(1, keepdim=True))

    return _share_right(semantic(crops), semantic(templates), task, truth)


def _share_right(embeddings, vectors, task: Task, truth: np.ndarray) -> float:
    nearest = (embeddings @ vectors.T).argmax(1).cpu().numpy()
    return float(np.mean(np.array(list(task.drawings))[nearest] == truth))
