"""Adapts a base to the user's symbols."""

import logging
from dataclasses import replace

import torch

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.bank.repository import features_from_bytes
from sillnet_edge.runtime.kinds.symbols.enrolment import SymbolEnroller
from sillnet_edge.store.atomic import digest
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.progress import heartbeat
from sillnet_edge.train.commit import Trained
from sillnet_edge.train.common.device import pick_device
from sillnet_edge.train.common.logs import open_log
from sillnet_edge.train.dataset import TrainingSet
from sillnet_edge.train.options import TrainOptions
from sillnet_edge.train.symbols.base import SHIPPED, Base
from sillnet_edge.train.symbols.finetune import (
    ClassPictures,
    FinetuneResult,
    FinetuneSettings,
    augment,
)
from sillnet_edge.train.symbols.graphs import (
    export_graphs,
    shipped_graphs,
)
from sillnet_edge.train.symbols.network import SillNet
from sillnet_edge.train.symbols.paper.presets import make_augmenter
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES
from sillnet_edge.vision.crop import CropRule

logger = logging.getLogger(__name__)

_WORTH_THE_COST = 0.08  # two copies of one picture come no further apart than this
_TOO_CLOSE = 0.88  # the cosine between two tuned classes at which photos start to be confused


def learn(training_set: TrainingSet, options: TrainOptions) -> Trained:
    path = options.base or SHIPPED
    base = Base.load(path)
    if options.preset not in (None, base.architecture.preset):
        raise InputError(
            f"{path} is of the {base.architecture.preset} preset, not {options.preset}"
        )
    made: dict[str, str | int] = {"base": digest(path.read_bytes())}
    if options.base:
        made |= {"own_base": path.name, "preset": base.architecture.preset}
    network = _tune(base, training_set, options).cpu()
    size = network.input_size
    with heartbeat("Writing the graphs"):
        graphs = export_graphs(network, base) | shipped_graphs()
    backgrounds = _embed(network, base.backgrounds)
    enroller = SymbolEnroller(
        graphs.__getitem__, size, base.repository, backgrounds, options.lighting, verifies=True
    )
    return Trained(CropRule(size), network, graphs, base.repository, enroller, made)


def _tune(base: Base, training_set: TrainingSet, options: TrainOptions) -> SillNet:
    """At the small input, unless only the large one tells the classes apart."""
    classes, device = list(training_set.classes.values()), pick_device(options.device)
    photos = sum(not example.drawn for examples in classes for example in examples)

    def at(size: int) -> FinetuneResult:
        settings = FinetuneSettings.of(base.architecture, size, photos)
        settings = settings if options.steps is None else replace(settings, steps=options.steps)
        pictures = ClassPictures(classes, make_augmenter(base.architecture, size), device)
        with open_log(options.tensorboard and options.tensorboard / f"{size}px") as log:
            return augment(base, pictures, settings, options.lighting, options.seed, log)

    sizes = (base.architecture.size,) if base.architecture.published else INPUT_SIZES
    if options.input_size not in (None, *sizes):
        raise InputError(f"this base takes an input of {' or '.join(map(str, sizes))} px")
    if base.architecture.published:
        return at(base.architecture.size).network
    small, large = INPUT_SIZES
    tuned = at(options.input_size or small)
    cosines = tuned.means @ tuned.means.T
    if options.input_size or not (close := cosines.triu(1) > _TOO_CLOSE).any():
        return tuned.network
    first, second = (list(training_set.classes)[index] for index in close.nonzero()[0].tolist())
    logger.info(
        "%r and %r are hard to tell apart at %d px: trying %d px", first, second, small, large
    )
    larger = at(large)
    if ((larger.means @ larger.means.T)[close] < cosines[close] - _WORTH_THE_COST).any():
        logger.info("Using a %d px input", large)
        return larger.network
    return tuned.network


@torch.no_grad()
def _embed(network: SillNet, stored: Pixels) -> Floats:
    features = torch.from_numpy(features_from_bytes(stored, network.view_size))
    return torch.cat([network.embed(batch) for batch in features.split(64)]).numpy()
