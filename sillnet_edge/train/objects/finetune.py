"""Tunes a backbone on staged views of the user's photos."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.kinds.objects.augmenter import ObjectAugmenter
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.progress import track
from sillnet_edge.train.common.device import mixed_precision
from sillnet_edge.train.common.logs import Log, no_log
from sillnet_edge.train.common.losses import classification_loss
from sillnet_edge.train.objects.network import ObjectNet

_PICKS, _VIEWS_PER_PICK, _EMPTY_VIEWS = 15, 2, 2  # a batch
_CROWDED_SHARE = 0.25  # of the picks, which have part of another class in view
_LEAST_STEPS, _MOST_STEPS, _STEPS_PER_CLASS = 260, 6000, 6
_HEAD_VIEWS, _LEAST_HEAD_VIEWS = 640, 16  # in all, and of one class
_PULLED_BACK = 0.3  # towards the pretrained weights, which serve classes enrolled later
_CONVOLUTION_RATE, _TRANSFORMER_RATE = 3e-4, 4e-5

Classes = Sequence[Sequence[Example]]


def default_steps(classes: Classes) -> int:
    """Enough for every class, and to meet every photo about once."""
    wanted = max(_STEPS_PER_CLASS * len(classes), sum(map(len, classes)) // _PICKS)
    return min(max(wanted, _LEAST_STEPS), _MOST_STEPS)


def fit_head(network: ObjectNet, augmenter: ObjectAugmenter, classes: Classes, seed: int) -> Tensor:
    """Returns each class's mean embedding."""
    random = np.random.default_rng(seed)
    count = max(_HEAD_VIEWS // len(classes), _LEAST_HEAD_VIEWS)
    features = [
        network.features_of(np.concatenate(augmenter.class_views(examples, count, random)[1]))
        for examples in track(classes, "Looking at the photos")
    ]
    network.fit_head(features, network.features_of(augmenter.empty_views(48, random)))
    return F.normalize(torch.stack([network.head(of_class).mean(0) for of_class in features]))


def fit(
    network: ObjectNet,
    augmenter: ObjectAugmenter,
    classes: Classes,
    unknown: Sequence[Example],
    steps: int,
    seed: int,
    log: Log = no_log,
) -> Tensor:
    """Returns each class's mean embedding."""
    torch.manual_seed(seed)
    means = fit_head(network, augmenter, classes, seed)
    if not steps:
        return means
    random, device = np.random.default_rng([seed, 1]), means.device
    # The last vector is "nothing": empty surfaces, and the things to reject.
    vectors = nn.Parameter(torch.cat([means, -F.normalize(means.mean(0, keepdim=True))]))
    network.requires_grad_(False)
    tuned = [parameter.requires_grad_() for parameter in network.later_half()]
    pretrained = [parameter.detach().clone() for parameter in tuned]
    groups: list[dict[str, Any]] = [{"params": tuned}, {"params": [vectors], "lr": 1e-3}]
    rate = _CONVOLUTION_RATE if network.is_convolutional else _TRANSFORMER_RATE
    optimiser = torch.optim.Adam(groups, rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 10, 1 - step / steps)
    )
    pools = [*classes, unknown] if unknown else classes
    for step in track(range(1, steps + 1), "Learning the classes"):
        crops, labels = _batch(augmenter, pools, len(classes), random)
        with mixed_precision(device):
            features = network.features(torch.from_numpy(crops).to(device))
        loss = classification_loss(
            network.head(features), vectors, torch.tensor(labels, device=device)
        )
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(tuned, 1.0)
        optimiser.step()
        schedule.step()
        log(step, {"classification": loss.detach()})
    with torch.no_grad():
        for parameter, original in zip(tuned, pretrained, strict=True):
            parameter.lerp_(original, _PULLED_BACK)
    return fit_head(network, augmenter, classes, seed + 1)


def _batch(
    augmenter: ObjectAugmenter, pools: Classes, nothing: int, random: np.random.Generator
) -> tuple[Pixels, list[int]]:
    def any_of(label: int) -> Example:
        return pools[label][int(random.integers(len(pools[label])))]

    parts = [(augmenter.empty_views(_EMPTY_VIEWS, random), nothing)]
    for label, other in random.integers(len(pools), size=(_PICKS, 2)).tolist():
        beside = any_of(other) if random.random() < _CROWDED_SHARE else None
        parts.append((augmenter.views(any_of(label), _VIEWS_PER_PICK, random, beside), label))
    labels = [label for views, label in parts for _ in views]
    return np.concatenate([views for views, _ in parts]), labels
