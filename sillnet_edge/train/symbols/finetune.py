"""The augmentation phase: tune the classifier on the user's pictures under repository light."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.data.drawings import prepare_drawing
from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.bank.repository import features_from_bytes, interpolate
from sillnet_edge.support.progress import track
from sillnet_edge.train.common.device import mixed_precision, place
from sillnet_edge.train.common.logs import Log, no_log
from sillnet_edge.train.common.losses import classification_loss
from sillnet_edge.train.symbols.base import Base
from sillnet_edge.train.symbols.network import BASE_SIZE, EMBEDDING_SIZE, SillNet, mix
from sillnet_edge.train.symbols.paper.presets import make_network
from sillnet_edge.train.symbols.pretrain.recipe import Architecture
from sillnet_edge.train.symbols.render.renderer import SymbolAugmenter
from sillnet_edge.vision.resize import stretch

_LOOK_ALIKE = 0.6  # a cosine
_COPIES_PER_MEAN = 16
_CASTS = 768
_EPOCHS, _MOST_STEPS = 20, 16_000
_MANY_PHOTOS = 1000  # from here on, the network can be taken further from the base


@dataclass(frozen=True)
class FinetuneSettings:
    steps: int = 250
    batch: int = 64
    rate: float = 3e-4
    anchors: int = (
        16  # symbols of no class in each batch, held in place so that `enroll` still works
    )
    anchor_weight: float = 4.0
    mixed_share: float = 0.5  # of the copies, which take their light from the repository
    interpolated: bool = True  # between pairs of the repository's features
    cast_share: float = 0.2  # of the copies, which are coloured by illumination vectors
    look_alike_share: float = 0.35  # of each batch

    @classmethod
    def of(cls, architecture: Architecture, size: int, photos: int) -> "FinetuneSettings":
        """Photos lengthen the run, since each is worth seeing some twenty times."""
        if architecture.published:
            settings = cls(2000, 16, 1e-4, 0, mixed_share=1, cast_share=0, look_alike_share=0)
        elif size > BASE_SIZE:
            settings = cls(batch=32, rate=1e-3, anchors=4, anchor_weight=1.0)
        elif photos >= _MANY_PHOTOS:
            settings = cls(rate=1e-3, anchors=8, anchor_weight=1.0)
        else:
            settings = cls()
        steps = settings.steps + _EPOCHS * photos // settings.batch
        return replace(settings, steps=min(steps, _MOST_STEPS))


class FinetuneResult(NamedTuple):
    network: SillNet
    means: Tensor  # each class's mean embedding, at length 1


class ClassPictures:
    """Endless processed copies of each class's drawings and photos."""

    def __init__(
        self, classes: Sequence[Sequence[Example]], augmenter: SymbolAugmenter, device: torch.device
    ) -> None:
        self.count, self.size, self.device = len(classes), augmenter.size, device
        self._augmenter = augmenter.to(device)
        drawings = [prepare_drawing(e.pixels, self.size) for c in classes for e in c if e.drawn]
        photos = [stretch(e.pixels, self.size) for c in classes for e in c if not e.drawn]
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
        is_photo = torch.rand(len(labels), device=self.device) < photo_share
        drawn, shot = labels[~is_photo], labels[is_photo]
        parts = []
        if len(drawn):
            picks, numbers = self._pick(0, drawn), self._augmenter.roll(len(drawn), self.device)
            parts.append(self._augmenter(self._rgba[picks], self._traits[picks], numbers)[0])
        if len(shot):
            parts.append(self._augmenter.vary(self._photos[self._pick(1, shot)]))
        return torch.cat(parts), torch.cat([drawn, shot])

    def _pick(self, kind: int, labels: Tensor) -> Tensor:
        within = torch.rand(len(labels), device=self.device) * self._counts[kind, labels]
        return self._starts[kind, labels] + within.long()


def augment(
    base: Base,
    pictures: ClassPictures,
    settings: FinetuneSettings,
    lighting: Lighting,
    seed: int,
    log: Log = no_log,
) -> FinetuneResult:
    """The extractor and the spatial transformer stay as they are, so stored features stay valid."""
    torch.manual_seed(seed)
    random, device = np.random.default_rng(seed), pictures.device
    network = place(make_network(base.architecture, pictures.size), device).eval()
    network.load_state_dict(base.network.state_dict())
    repository = features_from_bytes(base.repository, network.view_size)
    casts = torch.from_numpy(lighting.casts(_CASTS, random)).to(device).view(-1, 1, 1, 3)
    held = np.concatenate([base.anchors, base.backgrounds])
    anchors = torch.from_numpy(features_from_bytes(held, base.network.view_size)).to(device)

    def chosen(count: int, share: float) -> Tensor:
        return torch.rand(count, 1, 1, 1, device=device) < share

    @torch.no_grad()
    def mixed_features(labels: Tensor) -> tuple[Tensor, Tensor]:
        pixels, labels = pictures.copies(labels)
        count = len(labels)
        cast = casts[torch.randint(len(casts), (count,), device=device)]
        pixels = torch.where(chosen(count, settings.cast_share), pixels * cast, pixels)
        with mixed_precision(device):
            semantic, illumination, _ = network.separate(pixels)
        borrowed = torch.from_numpy(
            interpolate(repository, count, random)
            if settings.interpolated
            else repository[random.integers(len(repository), size=count)]
        ).to(device)
        light = torch.where(chosen(count, settings.mixed_share), borrowed, illumination)
        return mix(semantic, light), labels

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
    chances = _chances(class_vectors.detach(), settings.look_alike_share)
    groups: list[dict[str, Any]] = [
        {"params": network.classifier.parameters()},
        {"params": [class_vectors], "lr": 3e-3},
    ]
    optimiser = torch.optim.Adam(groups, settings.rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 20, 1 - step / max(1, settings.steps))
    )
    for step in track(range(1, settings.steps + 1), "Learning the classes"):
        features, labels = mixed_features(chances.multinomial(settings.batch, replacement=True))
        picks = torch.randint(len(anchors), (settings.anchors,), device=device)
        resized = F.interpolate(anchors[picks], network.view_size, mode="bilinear")
        with mixed_precision(device):
            embeddings = network.embed(torch.cat([features, resized]))
        drift = (1 - (embeddings[len(labels) :] * anchored[picks]).sum(1)).sum()
        drift = drift / max(1, settings.anchors)
        loss = classification_loss(embeddings[: len(labels)], class_vectors, labels)
        optimiser.zero_grad()
        torch.autograd.backward(loss + settings.anchor_weight * drift)
        optimiser.step()
        schedule.step()
        log(step, {"classification": loss.detach(), "drift": drift.detach()})
    return FinetuneResult(network, class_means())


def _chances(means: Tensor, look_alike_share: float) -> Tensor:
    """How often to draw each class. Look-alikes get more turns, however many classes there are."""
    closest = (means @ means.T).fill_diagonal_(0).amax(1)
    need = (closest - _LOOK_ALIKE).clamp(min=0).square() + 1e-6
    return (1 - look_alike_share) / len(means) + look_alike_share * need / need.sum()
