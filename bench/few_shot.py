"""Tables 8 and 9 of the Sill-Net paper: few-shot methods, with and without illumination mixup."""

from dataclasses import replace

import data
import numpy as np
import torch
import torch.nn.functional as F
from accuracy import photos
from easyfsl.methods import PTMAP, Finetune, MatchingNetworks, PrototypicalNetworks
from easyfsl.modules import resnet12
from laboratory import DEVICE, pretrained
from sklearn.linear_model import LogisticRegression
from table import NOT_RUN, Table
from torch import nn
from workshop import Workshop

from sillnet_edge.runtime.bank.repository import features_from_bytes, interpolate
from sillnet_edge.runtime.kinds.objects.augmenter import MIX_RATIO
from sillnet_edge.train.common.device import mixed_precision, place
from sillnet_edge.train.common.layers import conv_block
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import jostle, planar

WAYS, SHOTS, QUERIES = 5, (1, 5), 15
SETS = {"cifar-fs": ("CIFAR-FS", 32), "cub": ("CUB", 84), "mini-imagenet": ("miniImageNet", 84)}
# Standard, then with illumination. PT+MAP's are on CIFAR-FS, and the others' on CUB.
PAPER = {
    "PT+MAP": ("87.69 → 87.73", "90.68 → 91.09"),
    "Baseline": ("47.12 → 46.84", "64.16 → 66.58"),
    "Baseline++": ("60.53 → 62.83", "79.34 → 79.74"),
    "ProtoNet": ("72.99 → 74.35", "86.64 → 87.80"),
    "MatchingNet": ("73.49 → 73.26", "84.45 → 85.18"),
    "MAML": ("70.32 → 72.45", "80.93 → 82.58"),
}
_INNER_STEPS, _INNER_RATE = 3, 0.02


class Pool:
    """Pictures by class. With `lights`, training pictures are mixed with those features."""

    def __init__(
        self, pattern: str, size: int, seed: int, lights: np.ndarray | None = None
    ) -> None:
        crops, names = photos(pattern, size)
        self.pixels = torch.from_numpy(crops).to(DEVICE)
        self.labels = np.unique(names, return_inverse=True)[1]
        self.members = [np.flatnonzero(self.labels == c) for c in range(self.labels.max() + 1)]
        self.random, self._lights = np.random.default_rng(seed), lights
        self._mixing = np.random.default_rng(seed)

    def varied(self, indices: np.ndarray) -> torch.Tensor:
        pictures = jostle(
            self.pixels[indices], RandomInputs(torch.rand(len(indices), 32, device=DEVICE))
        )
        if self._lights is None:
            return pictures
        light = torch.from_numpy(interpolate(self._lights, len(indices), self._mixing))
        return torch.lerp(light.to(DEVICE), pictures, MIX_RATIO)

    def episode(self, shots: int, queries: int) -> tuple[np.ndarray, np.ndarray]:
        classes = self.random.choice(len(self.members), WAYS, replace=False)
        picks = np.stack(
            [self.random.permutation(self.members[c])[: shots + queries] for c in classes]
        )
        return picks[:, :shots].ravel(), picks[:, shots:].ravel()


def _labels(indices) -> torch.Tensor:
    return torch.arange(WAYS, device=DEVICE).repeat_interleave(len(indices) // WAYS)


class Backbone(nn.Module):
    def __init__(self, deep: bool) -> None:
        super().__init__()
        blocks = [
            nn.Sequential(conv_block(width, 64), nn.MaxPool2d(2)) for width in (3, 64, 64, 64)
        ]
        conv4 = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(2), nn.Flatten())
        self.layers, self.width = (resnet12(), 640) if deep else (conv4, 256)
        place(self, DEVICE)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        with mixed_precision(DEVICE):
            return self.layers(pictures.contiguous(memory_format=torch.channels_last)).float()


def _optimise(modules: list[nn.Module], steps: int, loss_at) -> None:
    everything = nn.ModuleList(modules).to(DEVICE).train()
    optimiser = torch.optim.Adam(everything.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.1)
    for step in range(steps):
        optimiser.zero_grad()
        loss_at(step).backward()
        optimiser.step()
        schedule.step()
    everything.eval()


def _on_features(method):
    def predict(support: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
        method.process_support_set(support, _labels(support))
        return method(query)

    return predict


def _logistic(support: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
    fitted = LogisticRegression(max_iter=300).fit(support.cpu(), _labels(support).cpu())
    return torch.from_numpy(fitted.decision_function(query.cpu())).to(DEVICE)


def _by_classes(backbone: Backbone, pool: Pool, images: int, cosine: bool) -> None:
    head = nn.Linear(backbone.width, len(pool.members), bias=not cosine)

    def loss_at(_step: int) -> torch.Tensor:
        picks = pool.random.integers(len(pool.labels), size=64)
        features = backbone(pool.varied(picks))
        logits = (
            10 * F.normalize(features) @ F.normalize(head.weight).T if cosine else head(features)
        )
        return F.cross_entropy(logits, torch.from_numpy(pool.labels[picks]).to(DEVICE))

    _optimise([backbone, head], images // 64, loss_at)


def _by_episodes(backbone: Backbone, pool: Pool, images: int, method: nn.Module) -> None:
    def loss_at(step: int) -> torch.Tensor:
        support, query = pool.episode(SHOTS[step % 2], 10)
        features = backbone(pool.varied(np.concatenate([support, query])))
        scores = _on_features(method)(*features.split([len(support), len(query)]))
        return F.cross_entropy(scores, _labels(query))

    _optimise([backbone, method], images // 65, loss_at)


def _maml(backbone: Backbone, pool: Pool, images: int):
    """First order, with batch statistics in training and testing alike."""
    model = nn.Sequential(backbone, nn.Linear(backbone.width, WAYS))

    def predict(support: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
        weights = dict(model.train().named_parameters())
        for _ in range(_INNER_STEPS):
            loss = F.cross_entropy(
                torch.func.functional_call(model, weights, support), _labels(support)
            )
            slopes = torch.autograd.grad(loss, list(weights.values()))
            weights = {
                k: w - _INNER_RATE * g for (k, w), g in zip(weights.items(), slopes, strict=True)
            }
        return torch.func.functional_call(model, weights, query)

    def loss_at(step: int) -> torch.Tensor:
        support, query = pool.episode(SHOTS[step % 2], 10)
        return F.cross_entropy(predict(pool.varied(support), pool.varied(query)), _labels(query))

    _optimise([model], images // 95, loss_at)
    return predict


def _run(shop: Workshop, name: str, lights: np.ndarray | None, seed: int) -> dict:
    """Each method's accuracy in each episode, by shots. Every run meets the same episodes."""
    budget, size, results = shop.budget, SETS[name][1], {}
    images = budget.few_shot_images

    def fresh() -> tuple[Backbone, Pool]:
        torch.manual_seed(seed)
        return Backbone(budget.name == "full"), Pool(f"{name}/base/*/*", size, seed, lights)

    def score(title: str, predict, backbone: Backbone | None) -> None:
        novel = Pool(f"{name}/novel/*/*", size, seed)
        inputs = planar(novel.pixels)
        if backbone:
            with torch.no_grad():
                inputs = torch.cat([backbone(batch) for batch in inputs.split(256)])
        for shots in SHOTS:
            episodes = (novel.episode(shots, QUERIES) for _ in range(budget.episodes))
            results[title, shots] = [
                (predict(inputs[s], inputs[q]).argmax(1) == _labels(q)).float().mean().item()
                for s, q in episodes
            ]

    backbone, pool = fresh()
    _by_classes(backbone, pool, images, cosine=False)
    score("Baseline", _logistic, backbone)
    score("PT+MAP", _on_features(_CentredPTMAP()), backbone)
    backbone, pool = fresh()
    _by_classes(backbone, pool, images, cosine=True)
    score("Baseline++", _on_features(Finetune(fine_tuning_steps=10, fine_tuning_lr=1e-3)), backbone)
    for title in ("ProtoNet", "MatchingNet"):
        backbone, pool = fresh()
        matching = title == "MatchingNet"
        method = (
            MatchingNetworks(feature_dimension=backbone.width)
            if matching
            else PrototypicalNetworks()
        )
        _by_episodes(backbone, pool, images, method)
        score(title, _on_features(method), backbone)
    score("MAML", _maml(*fresh(), images), None)
    return results


class _CentredPTMAP(PTMAP):
    """With the published normalising and centring, which easyfsl leaves out."""

    def compute_features(self, images: torch.Tensor) -> torch.Tensor:
        features = F.normalize(super().compute_features(images))
        return F.normalize(features - features.mean(0))


def _interval(shares, sign: str = "") -> str:
    return f"{100 * np.mean(shares):{sign}.1f} ± {196 * np.std(shares) / len(shares) ** 0.5:.1f}"


def tables8and9(shop: Workshop) -> Table:
    table = [["Data", "Method", "Shots", "Paper", "Standard", "With illumination", "Change"]]
    for name, (title, size) in SETS.items():
        if not (data.ROOT / name).exists():
            table.append([title, "All", "", "", NOT_RUN, "", ""])
            continue
        off, on = [], []
        for seed in shop.budget.seeds:
            base = pretrained(shop, "gtsrb-photos", replace(shop.budget.paper, seed=seed))
            off.append(_run(shop, name, None, seed))
            on.append(_run(shop, name, features_from_bytes(base.repository, size), seed))
        for method, figures in PAPER.items():
            for shots, paper in zip(SHOTS, figures, strict=True):
                plain, lit = (
                    np.concatenate([r[method, shots] for r in runs]) for runs in (off, on)
                )
                ours = _interval(plain), _interval(lit), _interval(lit - plain, "+")
                table.append([title, method, str(shots), paper, *ours])
    return table
