"""Trains the finder on tiles."""

import logging
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch import Tensor

from sillnet_edge.support.progress import track
from sillnet_edge.train.common.device import mixed_precision, place
from sillnet_edge.train.common.optimiser import Optimiser
from sillnet_edge.train.common.weights import half_precision
from sillnet_edge.train.finder.network import FinderNet
from sillnet_edge.train.finder.tiles import TILE, TileMaker, cut_out_photo, read_scenes
from sillnet_edge.train.symbols.network import BASE_SIZE
from sillnet_edge.train.symbols.pretrain.corpus import paint_symbols, read_classes
from sillnet_edge.train.symbols.render.imaging import Imaging
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import planar, random_count

logger = logging.getLogger(__name__)

_BATCH, _RELIT = 48, 16
_FAMILIES = 300
_REPORT_STEPS = 500


def train_finder(
    data: Path, scenes: list[Path], fonts: Path, steps: int, seed: int, device: torch.device
) -> bytes:
    """Returns the weights. `data` is as for `pretrain`; each of `scenes` is a folder of backgrounds."""
    torch.manual_seed(seed)
    templates, photos = read_classes(data, BASE_SIZE)
    real = [
        cut_out_photo(p, t[0])
        for t, shots in zip(templates, photos, strict=True)
        for p in shots[::3]
    ]
    painted = paint_symbols(fonts, _FAMILIES, seed)
    maker = TileMaker([read_scenes(folder) for folder in scenes], [painted] * 3 + [real], seed)
    finder = place(FinderNet(), device)
    optimiser, imaging = Optimiser(finder, finder), Imaging(TILE, strength=0.5).to(device)
    total = torch.zeros((), device=device)
    for step in track(range(1, steps + 1), "Training the finder"):
        batch = zip(*(maker.make() for _ in range(_BATCH)), strict=True)
        tiles, targets = (torch.from_numpy(np.stack(part)).to(device) for part in batch)
        random = RandomInputs(torch.rand(_RELIT, random_count(TILE), device=device))
        tiles[:_RELIT] = imaging(planar(tiles[:_RELIT]), random).byte()
        with mixed_precision(device):
            maps = finder(tiles)
        loss = detection_loss(maps, targets)
        optimiser.step(loss, min(step / 100, (steps + 1 - step) / (0.8 * steps), 1))
        total += loss.detach()
        if step % _REPORT_STEPS == 0:
            logger.info("Step %d of %d: loss %.3f", step, steps, total / _REPORT_STEPS)
            total.zero_()
    return save(half_precision(finder))


def detection_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """A focal loss on the heat, which spares cells near a centre, and L1 on the boxes."""
    logit, heat, weight, judged = maps[:, 0], targets[:, 0], targets[:, 5], targets[:, 6]
    centre, belief = (heat == 1).float(), logit.sigmoid()
    missed = centre * (1 - belief) ** 2 * F.logsigmoid(logit)
    imagined = judged * (1 - heat) ** 4 * belief**2 * F.logsigmoid(-logit)
    errors = (maps[:, 1:] - targets[:, 1:5]).abs()
    boxes = (errors[:, :2].sum(1) * 0.5 + errors[:, 2:].sum(1)) * weight
    return -(missed + imagined).sum() / centre.sum().clamp(
        min=1
    ) + boxes.sum() / weight.sum().clamp(min=1)
