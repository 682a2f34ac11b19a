"""Trains the finder on tiles."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch import Tensor

from sillnet_edge.data.drawings import Drawing
from sillnet_edge.train.common.device import mixed_precision, place
from sillnet_edge.train.common.optimiser import minimise
from sillnet_edge.train.common.weights import half_precision
from sillnet_edge.train.finder.backdrops import TILE, read_scenes
from sillnet_edge.train.finder.network import FinderNet
from sillnet_edge.train.finder.tiles import TileMaker, cut_out_photo
from sillnet_edge.train.symbols.network import BASE_SIZE
from sillnet_edge.train.symbols.pretrain.corpus import read_classes
from sillnet_edge.train.symbols.render.imaging import Imaging
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import planar, random_count
from sillnet_edge.train.symbols.synthetic.catalogue import make_catalogue

_BATCH, _RELIT = 48, 12
_FAMILIES, _MEMBERS = 6000, 3


def train_finder(
    data: Path, scenes: list[Path], fonts: Path, steps: int, seed: int, device: torch.device
) -> bytes:
    """Returns the weights. `data` is as for `pretrain`; each of `scenes` is a folder of backgrounds."""
    torch.manual_seed(seed)
    templates, photos = read_classes(data, BASE_SIZE)
    real = [
        [cut_out_photo(photo, own[0]) for photo in shots[::3]]
        for own, shots in zip(templates, photos, strict=True)
    ]
    rgba, traits = make_catalogue(fonts, _FAMILIES, _MEMBERS, 1, seed)
    painted = [
        list(map(Drawing, *pair)) for pair in zip(rgba[:, :, 0], traits[:, :, 0], strict=True)
    ]
    maker = TileMaker([read_scenes(folder) for folder in scenes], [painted] * 6 + [real], seed)
    finder, imaging = place(FinderNet(), device), Imaging(TILE, strength=0.5).to(device)

    def loss_of_batch() -> Tensor:
        batch = zip(*(maker.make() for _ in range(_BATCH)), strict=True)
        tiles, targets = (torch.from_numpy(np.stack(part)).to(device) for part in batch)
        random = RandomInputs(torch.rand(_RELIT, random_count(TILE), device=device))
        tiles[:_RELIT] = imaging(planar(tiles[:_RELIT]), random).byte()
        with mixed_precision(device):
            return detection_loss(finder(tiles), targets)

    minimise(finder, loss_of_batch, steps, "Training the finder")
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
