"""From photos of solid things to a trained network and its bank."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sillnet_edge.data.examples import Example, even_spread
from sillnet_edge.export.from_torch import to_onnx
from sillnet_edge.runtime.backends.interface import EDGES, OUTPUT
from sillnet_edge.runtime.kinds.objects.augmenter import ObjectAugmenter
from sillnet_edge.runtime.kinds.objects.enrolment import ObjectEnroller
from sillnet_edge.runtime.kinds.objects.shipped import finder_graph
from sillnet_edge.support.progress import heartbeat
from sillnet_edge.train.commit import Trained
from sillnet_edge.train.common.device import pick_device, place
from sillnet_edge.train.common.logs import open_log
from sillnet_edge.train.common.weights import read_tensors
from sillnet_edge.train.dataset import TrainingSet
from sillnet_edge.train.objects.finetune import fit, fit_edges
from sillnet_edge.train.objects.fuse import streamline
from sillnet_edge.train.objects.network import ObjectNet, load_backbone
from sillnet_edge.train.objects.strangers import stranger_views
from sillnet_edge.train.objects.validation import has_one_light, hold_out
from sillnet_edge.train.options import BACKBONE, TrainOptions
from sillnet_edge.train.symbols.base import SHIPPED
from sillnet_edge.vision.crop import ThingRule

logger = logging.getLogger(__name__)

_MARGIN = 0.08
_NAMED = 5


def prepare(options: TrainOptions) -> tuple[ObjectNet, ObjectAugmenter]:
    with heartbeat(f"Loading {options.backbone or BACKBONE}"):
        backbone, size = load_backbone(options.backbone or BACKBONE, options.input_size)
    repository = read_tensors(SHIPPED)[0]["repository"].numpy()
    network = place(ObjectNet(backbone), pick_device(options.device)).eval()
    return network, ObjectAugmenter(ThingRule(size, _MARGIN), repository, options.lighting)


def learn(training_set: TrainingSet, options: TrainOptions) -> Trained:
    _advise_on_light(training_set)
    network, augmenter = prepare(options)
    if training_set.validation:
        classes = list(training_set.classes.values())
        held = [training_set.validation.get(name, []) for name in training_set.classes]
    else:
        splits = [hold_out(examples, options.seed) for examples in training_set.classes.values()]
        classes, held = [kept for kept, _ in splits], [photos for _, photos in splits]
    strangers, steps = stranger_views(augmenter, options.seed), options.steps or 0
    with open_log(options.tensorboard) as log:
        means = fit(
            network, augmenter, classes, training_set.unknown, strangers, steps, options.seed, log
        )
    right = nearest_is_right(network, augmenter.rule, means, held)
    _report(right, held, bool(training_set.validation))

    fit_edges(network, augmenter, classes, options.seed)
    backgrounds = network.embed(strangers)
    streamline(network)
    size, cpu = augmenter.rule.size, network if means.is_cpu else deepcopy(network).cpu()
    with heartbeat("Writing the graph"):
        pixels = {"pixels": torch.zeros(2, size, size, 3, dtype=torch.uint8)}
        graphs = {
            "fp32": to_onnx(cpu, cpu.with_edges, pixels, [OUTPUT, EDGES]),
            "finder-fp32": finder_graph(),
        }
    name = options.backbone or BACKBONE
    made: dict[str, str | int] = (
        {"own_backbone": Path(name).name}
        if Path(name).exists() or ":" in name
        else {"backbone": name}
    )
    if right:
        made["validation"] = f"{sum(right)} of {len(right)}"
    enroller = ObjectEnroller(network.embed, augmenter, backgrounds)
    return Trained(augmenter.rule, cpu, graphs, augmenter.repository, enroller, made)


def nearest_is_right(
    network: ObjectNet, rule: ThingRule, means: Tensor, photos: Sequence[Sequence[Example]]
) -> list[bool]:
    """For each photo of each class, whether that class's mean is the nearest."""
    right: list[bool] = []
    for label, of_class in enumerate(photos):
        if of_class:
            embeddings = network.embed(np.stack([rule.cut(photo.pixels) for photo in of_class]))
            right += ((embeddings @ means.cpu().numpy().T).argmax(1) == label).tolist()
    return right


def _report(right: list[bool], held: Sequence[Sequence[Example]], were_given: bool) -> None:
    if right:
        logger.info(
            "Validation: %d of %d photos right, in %d of %d classes (%s)",
            *(sum(right), len(right), sum(map(bool, held)), len(held)),
            "the val folder" if were_given else "held out along with their near-duplicates",
        )
    else:
        logger.info("No validation: the photos are few, or are near-duplicates of one another")


def _advise_on_light(training_set: TrainingSet) -> None:
    narrow = [
        repr(name)
        for name, examples in training_set.classes.items()
        if (photos := [e for e in examples if not e.drawn])
        and has_one_light(even_spread(photos, 64))
    ]
    if narrow:
        more = f" and {len(narrow) - _NAMED} more" * (len(narrow) > _NAMED)
        logger.warning(
            "The photos of %s%s cover only one light. Others are simulated, but real photos "
            "under each light do better",
            ", ".join(narrow[:_NAMED]),
            more,
        )
