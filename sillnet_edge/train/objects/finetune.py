"""Fits the head to staged views of the user's photos and, if asked, tunes the backbone on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.data.examples import Example, even_spread
from sillnet_edge.runtime.kinds.objects.augmenter import ObjectAugmenter
from sillnet_edge.runtime.kinds.objects.enrolment import picture_views
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.progress import heartbeat, track
from sillnet_edge.train.common.device import mixed_precision
from sillnet_edge.train.common.logs import Log, no_log
from sillnet_edge.train.common.losses import classification_loss
from sillnet_edge.train.objects.network import ObjectNet

_PICKS, _VIEWS_PER_PICK, _STRANGERS = 14, 2, 4  # a batch
_EDGE_PHOTOS, _EDGE_VIEWS, _EDGE_VIEWS_OF_ONE = 120, 480, 16
_HEAD_PHOTOS = 32  # of one class
_PULLED_BACK = 0.3  # towards the pretrained weights, which serve classes enrolled later
_CONVOLUTION_RATE, _TRANSFORMER_RATE = 3e-4, 4e-5

Classes = Sequence[Sequence[Example]]


def fit_head(
    network: ObjectNet, augmenter: ObjectAugmenter, classes: Classes, strangers: Pixels
) -> Tensor:
    """Returns each class's mean embedding."""
    features = [
        torch.cat(
            [
                network.features_of(picture_views(augmenter, example, len(examples)))
                for example in even_spread(examples, _HEAD_PHOTOS)
            ]
        )
        for examples in track(classes, "Looking at the photos")
    ]
    network.fit_head(features, network.features_of(strangers))
    return F.normalize(torch.stack([network.head(of_class).mean(0) for of_class in features]))


def fit_edges(network: ObjectNet, augmenter: ObjectAugmenter, classes: Classes, seed: int) -> None:
    random = np.random.default_rng([seed, 2])
    examples = even_spread([example for own in classes for example in own], _EDGE_PHOTOS)
    count = min(_EDGE_VIEWS // len(examples), _EDGE_VIEWS_OF_ONE)
    views, moves = zip(*(augmenter.ill_framed(e, count, random) for e in examples), strict=True)
    with heartbeat("Learning where things end"):
        network.fit_edges(np.concatenate(views), np.concatenate(moves))


def fit(
    network: ObjectNet,
    augmenter: ObjectAugmenter,
    classes: Classes,
    unknown: Sequence[Example],
    strangers: Pixels,
    steps: int,
    seed: int,
    log: Log = no_log,
) -> Tensor:
    """Returns each class's mean embedding."""
    torch.manual_seed(seed)
    means = fit_head(network, augmenter, classes, strangers)
    if not steps:
        return means
    random, device = np.random.default_rng([seed, 1]), means.device
    # The last vector is "nothing": strangers, and the things to reject.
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
        crops, labels = _batch(augmenter, pools, strangers, len(classes), random)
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
    network.forget()
    return fit_head(network, augmenter, classes, strangers)


def _batch(
    augmenter: ObjectAugmenter,
    pools: Classes,
    strangers: Pixels,
    nothing: int,
    random: np.random.Generator,
) -> tuple[Pixels, list[int]]:
    parts = [(random.choice(strangers, _STRANGERS), nothing)]
    for label in random.integers(len(pools), size=_PICKS).tolist():
        example = pools[label][int(random.integers(len(pools[label])))]
        parts.append((augmenter.views(example, _VIEWS_PER_PICK, random), label))
    labels = [label for views, label in parts for _ in views]
    return np.concatenate([views for views, _ in parts]), labels
