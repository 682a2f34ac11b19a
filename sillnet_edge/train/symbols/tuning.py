"""Runs the augmentation phase at the input size that the classes need, and gives its graphs."""

import logging
from dataclasses import replace

from sillnet_edge.errors import InputError
from sillnet_edge.support.progress import heartbeat
from sillnet_edge.train.common.device import pick_device
from sillnet_edge.train.common.logs import open_log
from sillnet_edge.train.common.weights import as_arrays
from sillnet_edge.train.dataset import TrainingSet
from sillnet_edge.train.options import TrainOptions
from sillnet_edge.train.symbols import shipped
from sillnet_edge.train.symbols.base import Base
from sillnet_edge.train.symbols.finetune import (
    ClassPictures,
    FinetuneResult,
    FinetuneSettings,
    augment,
)
from sillnet_edge.train.symbols.graphs import export_graphs, export_renderer
from sillnet_edge.train.symbols.network import BASE_SIZE, SillNet
from sillnet_edge.train.symbols.paper.presets import make_augmenter
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES

logger = logging.getLogger(__name__)

_WORTH_THE_COST = 0.08  # two copies of one picture come no further apart than this
_TOO_CLOSE = 0.88  # the cosine between two tuned classes at which photos start to be confused


def tune(base: Base, training_set: TrainingSet, options: TrainOptions) -> SillNet:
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


def graphs_of(base: Base, network: SillNet) -> dict[str, bytes]:
    """By role. Exporting takes as long as tuning, so it is left for graphs that are not shipped."""
    size, is_published = network.input_size, base.architecture.published
    if size == BASE_SIZE and not is_published:
        return shipped.base_graphs(as_arrays(replace(base, network=network).modules()))
    with heartbeat("Writing the graphs"):
        renderer = (
            export_renderer(make_augmenter(base.architecture, size))
            if is_published
            else shipped.renderer(size)
        )
        return export_graphs(network, base.reconstructors) | {"renderer": renderer}
