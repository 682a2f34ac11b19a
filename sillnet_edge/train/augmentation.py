"""The augmentation phase: tune the classifier on the user's pictures under repository light."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.crop import stretch
from sillnet_edge.drawings import prepare_drawing
from sillnet_edge.examples import Example
from sillnet_edge.progress import track
from sillnet_edge.runtime.bank.repository import features_from_bytes, interpolate
from sillnet_edge.train.base import Base
from sillnet_edge.train.hardware import mixed_precision, place
from sillnet_edge.train.losses import classification_loss
from sillnet_edge.train.network import BASE_SIZE, EMBEDDING_SIZE, SillNet, aligned_size, mix
from sillnet_edge.train.renderer import Renderer

_MIXED_SHARE = 0.5
_LOOK_ALIKE, _LOOK_ALIKE_SHARE = 0.6, 0.35  # a cosine; a share of each batch
_COPIES_PER_MEAN = 16


@dataclass(frozen=True)
class Tuning:
    steps: int = 250
    batch: int = 64
    rate: float = 3e-4
    anchors: int = 16  # strangers in each batch, held in place so that `enroll` still works
    anchor_weight: float = 4.0


TUNINGS = {48: Tuning(), 96: Tuning(batch=32, rate=1e-3, anchors=4, anchor_weight=1.0)}


class Tuned(NamedTuple):
    network: SillNet
    cosines: Tensor  # between the mean embeddings of each pair of classes


class ClassPictures:
    """Endless processed copies of each class's drawings and photos."""

    def __init__(
        self, classes: Sequence[Sequence[Example]], size: int, device: torch.device
    ) -> None:
        self.count = len(classes)
        self._device = device
        self._renderer = Renderer(size).to(device)
        drawings = [prepare_drawing(e.pixels, size) for c in classes for e in c if e.drawn]
        photos = [stretch(e.pixels, size) for c in classes for e in c if not e.drawn]
        self._rgba = torch.tensor(np.array([d.rgba for d in drawings]), device=device)
        self._traits = torch.tensor(np.array([d.traits for d in drawings]), device=device)
        self._photos = torch.tensor(np.array(photos), device=device)
        counts = [[sum(e.drawn == drawn for e in c) for c in classes] for drawn in (True, False)]
        self._counts = torch.tensor(counts, device=device)
        self._starts = self._counts.cumsum(1) - self._counts

    def copies(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Pictures of these classes, and their labels in the order that they come."""
        drawings, photos = self._counts[:, labels]
        # A few photos get a few turns; hundreds take over from the drawing.
        photo_share = torch.where(drawings > 0, 0.8 * photos / (photos + 6), 1)
        is_photo = torch.rand(len(labels), device=self._device) < photo_share
        drawn, shot = labels[~is_photo], labels[is_photo]
        parts = []
        if len(drawn):
            picks, numbers = self._pick(0, drawn), self._renderer.roll(len(drawn), self._device)
            parts.append(self._renderer(self._rgba[picks], self._traits[picks], numbers)[0])
        if len(shot):
            parts.append(self._renderer.vary(self._photos[self._pick(1, shot)]))
        return torch.cat(parts), torch.cat([drawn, shot])

    def _pick(self, kind: int, labels: Tensor) -> Tensor:
        within = torch.rand(len(labels), device=self._device) * self._counts[kind, labels]
        return self._starts[kind, labels] + within.long()


def augment(
    base: Base,
    classes: Sequence[Sequence[Example]],
    size: int,
    tuning: Tuning,
    seed: int,
    device: torch.device,
) -> Tuned:
    """The extractor and the spatial transformer stay as they are, so stored features stay valid."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    pictures = ClassPictures(classes, size, device)
    network = place(SillNet(size), device).eval()
    network.load_state_dict(base.network.state_dict())
    repository = features_from_bytes(base.repository, aligned_size(size))
    anchors = torch.from_numpy(
        features_from_bytes(
            np.concatenate([base.strangers, base.backgrounds]), aligned_size(BASE_SIZE)
        )
    ).to(device)

    @torch.no_grad()
    def mixed_features(labels: Tensor) -> tuple[Tensor, Tensor]:
        pixels, labels = pictures.copies(labels)
        with mixed_precision(device):
            semantic, illumination, _ = network.separate(pixels)
        borrowed = torch.from_numpy(interpolate(repository, len(labels), random)).to(device)
        borrows = torch.rand(len(labels), 1, 1, 1, device=device) < _MIXED_SHARE
        return mix(semantic, torch.where(borrows, borrowed, illumination)), labels

    @torch.no_grad()
    def class_means() -> Tensor:
        sums = torch.zeros(pictures.count, EMBEDDING_SIZE, device=device)
        for wanted in (
            torch.arange(pictures.count, device=device).repeat(_COPIES_PER_MEAN).split(128)
        ):
            features, labels = mixed_features(wanted)
            with mixed_precision(device):
                sums.index_add_(0, labels, network.embed(features))
        return F.normalize(sums)

    with torch.no_grad(), mixed_precision(device):
        untuned = place(base.network, device)
        anchored = torch.cat([untuned.embed(batch) for batch in anchors.split(128)])
    class_vectors = nn.Parameter(class_means())
    chances = _chances(class_vectors.detach())
    groups: list[dict[str, Any]] = [
        {"params": network.classifier.parameters()},
        {"params": [class_vectors], "lr": 3e-3},
    ]
    optimiser = torch.optim.Adam(groups, tuning.rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 20, 1 - step / max(1, tuning.steps))
    )
    for _ in track(range(tuning.steps), "Learning the classes"):
        features, labels = mixed_features(chances.multinomial(tuning.batch, replacement=True))
        picks = torch.randint(len(anchors), (tuning.anchors,), device=device)
        held = F.interpolate(anchors[picks], aligned_size(size), mode="bilinear")
        with mixed_precision(device):
            embeddings = network.embed(torch.cat([features, held]))
        drift = 1 - (embeddings[len(labels) :] * anchored[picks]).sum(1).mean()
        loss = classification_loss(embeddings[: len(labels)], class_vectors, labels)
        optimiser.zero_grad()
        torch.autograd.backward(loss + tuning.anchor_weight * drift)
        optimiser.step()
        schedule.step()
    means = class_means()
    return Tuned(network, means @ means.T)


def _chances(means: Tensor) -> Tensor:
    """How often to draw each class. Look-alikes get more turns, however many classes there are."""
    closest = (means @ means.T).fill_diagonal_(0).amax(1)
    need = (closest - _LOOK_ALIKE).clamp(min=0).square() + 1e-6
    return (1 - _LOOK_ALIKE_SHARE) / len(means) + _LOOK_ALIKE_SHARE * need / need.sum()
