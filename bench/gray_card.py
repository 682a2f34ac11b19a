"""Table 4 of the gray-card paper: six small networks from scratch, under four kinds of training."""

import data
import numpy as np
import optuna
import timm
import torch
import torch.nn.functional as F
from accuracy import photos
from laboratory import DEVICE
from objects import object_model
from table import Table, over_seeds
from torch import nn
from torchvision.models import efficientnet, vgg
from workshop import Workshop

from sillnet_edge import Recognizer
from sillnet_edge.calibration.colour import apply_gains
from sillnet_edge.calibration.relighting import PAPER_VECTORS, jittered
from sillnet_edge.train.common.device import mixed_precision, place
from sillnet_edge.train.objects.jitter_search import suggest_jitter
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import jostle, planar
from sillnet_edge.vision.io import read_rgb

CLASSES, BATCH = 10, 32
SCORED = ("shade", "dim", "sun")  # "warm" chooses the jitter, and "white" is the one light
_LEARNT = 24  # of a class's 36 photos under each other light; the rest are scored
_RATIOS = PAPER_VECTORS / PAPER_VECTORS[7]  # from cool light at level 0, as in the paper
# Expansion, kernel, stride, channels in and out, and layers.
_B0 = (
    *((1, 3, 1, 32, 16, 1), (6, 3, 2, 16, 24, 2), (6, 5, 2, 24, 40, 2), (6, 3, 2, 40, 80, 3)),
    *((6, 5, 1, 80, 112, 3), (6, 5, 2, 112, 192, 4), (6, 3, 1, 192, 320, 1)),
)


def _with_dense_head(features: nn.Module, side: int) -> nn.Module:
    width = features(torch.zeros(2, 3, side, side))[0].numel()
    hidden = [nn.Linear(width, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU()]
    return nn.Sequential(features, nn.Flatten(), *hidden, nn.Linear(1024, CLASSES))


def _alexnet(side: int) -> nn.Module:
    layers = []
    for inputs, outputs, kernel, stride, pools in (
        *((3, 16, 11, 4, True), (16, 48, 5, 1, True), (48, 96, 3, 1, False)),
        *((96, 64, 3, 1, False), (64, 64, 3, 1, True)),
    ):
        layers += [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.ReLU()]
        layers += [nn.MaxPool2d(3, 2)] * pools
    return _with_dense_head(nn.Sequential(*layers), side)


def _vgg(side: int) -> nn.Module:
    quarter = [width if width == "M" else width // 4 for width in vgg.cfgs["A"]]
    return _with_dense_head(vgg.make_layers(quarter, batch_norm=True), side)


def _timm(name: str, **options) -> nn.Module:
    return timm.create_model(name, num_classes=CLASSES, **options)


# With the paper's accuracies: one light, vectors, tuned jitter, all lights.
NETWORKS = {
    "AlexNet": (_alexnet, (34.7, 86.4, 89.7, 98.1)),
    "VGG": (_vgg, (32.4, 88.6, 90.2, 99.5)),
    "ResNet": (lambda _: _timm("resnet18", channels=(16, 32, 64, 128)), (38.2, 90.6, 95.1, 99.7)),
    "EfficientNet": (
        lambda _: efficientnet.EfficientNet(
            [efficientnet.MBConvConfig(*stage, width_mult=0.25) for stage in _B0],
            0.2,
            num_classes=CLASSES,
        ),
        (37.3, 94.4, 94.1, 99.6),
    ),
    "ViT": (
        lambda side: _timm("vit_tiny_patch16_224", img_size=side, embed_dim=96),
        (29.0, 82.5, 82.1, 98.1),
    ),
    "Swin": (
        lambda side: _timm(
            "swin_tiny_patch4_window7_224", img_size=side, embed_dim=24, num_heads=(1, 2, 3, 6)
        ),
        (26.4, 89.3, 84.4, 98.2),
    ),
}


def _part(lights, side: int, which: slice) -> tuple[np.ndarray, np.ndarray]:
    crops = np.stack([photos(f"objects/{light}/*/*", side)[0] for light in lights])
    chosen = crops.reshape(len(lights), CLASSES, -1, side, side, 3)[:, :, which]
    labels = np.broadcast_to(np.arange(CLASSES)[:, None], chosen.shape[:3])
    return chosen.reshape(-1, side, side, 3), labels.ravel()


def _train(shop: Workshop, make, crops, labels, relight, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    random, steps = np.random.default_rng(seed), shop.budget.card_images // BATCH
    network = place(make(crops.shape[1]), DEVICE)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, steps, pct_start=0.15)
    for _ in range(steps):
        picks = random.integers(len(crops), size=BATCH)
        lit = torch.from_numpy(np.stack([relight(crop, random) for crop in crops[picks]])).to(
            DEVICE
        )
        with mixed_precision(DEVICE):
            scores = network(
                4 * jostle(lit, RandomInputs(torch.rand(BATCH, 32, device=DEVICE))).float() - 2
            )
        optimiser.zero_grad()
        F.cross_entropy(scores.float(), torch.from_numpy(labels[picks]).to(DEVICE)).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def _accuracy(network: nn.Module, crops: np.ndarray, labels: np.ndarray) -> float:
    batches = (4 * planar(torch.from_numpy(crops)) - 2).to(DEVICE).split(60)
    return float(
        np.mean(torch.cat([network(b) for b in batches]).argmax(1).cpu().numpy() == labels)
    )


def _row(shop: Workshop, make) -> list[str]:
    side = shop.budget.card_side
    white, warm = _part(["white"], side, slice(None)), _part(["warm"], side, slice(None))
    every = _part(["white", "warm", *SCORED], side, slice(_LEARNT))
    scored = _part(SCORED, side, slice(_LEARNT, None))

    def with_jitter(seed: int) -> float:
        best: list = [-1.0, None]

        def objective(trial: optuna.Trial) -> float:
            jitter = suggest_jitter(trial)
            network = _train(shop, make, *white, lambda c, r: jittered(c, jitter, r), seed)
            if (score := _accuracy(network, *warm)) > best[0]:
                best[:] = score, network
            return score

        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed)
        )
        study.optimize(objective, shop.budget.card_trials)
        return _accuracy(best[1], *scored)

    def run(pictures, relight):
        return lambda seed: _accuracy(_train(shop, make, *pictures, relight, seed), *scored)

    runs = (
        run(white, lambda crop, _: crop),
        run(white, lambda crop, random: apply_gains(crop, random.choice(_RATIOS))),
        with_jitter,
        run(every, lambda crop, _: crop),
    )
    return [over_seeds(one, shop.budget.seeds) for one in runs]


def gray_card(shop: Workshop) -> Table:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    table = [["Here (paper)", "One light", "Vectors (IVAD)", "Tuned jitter", "All lights"]]
    for name, (make, paper) in NETWORKS.items():
        table.append([name, *(f"{a} ({b})" for a, b in zip(_row(shop, make), paper, strict=True))])
    folders = [path for light in SCORED for path in (data.ROOT / "objects" / light).iterdir()]
    paths = [path for folder in folders for path in sorted(folder.iterdir())[_LEARNT:]]
    with Recognizer(object_model(shop), backend="cpu") as recognizer:
        right = [recognizer.classify(read_rgb(path)).nearest == path.parent.name for path in paths]
    return [*table, ["Our default, pretrained", "", f"{100 * np.mean(right):.1f}", "", ""]]
