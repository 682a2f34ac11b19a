"""Trains a finder on tiles."""

from collections.abc import Callable
from functools import partial
from math import ceil
from pathlib import Path
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch import Tensor

from sillnet_edge.data.drawings import Drawing
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.train.common.device import mixed_precision, place
from sillnet_edge.train.common.optimiser import minimise
from sillnet_edge.train.common.parallel import in_parallel
from sillnet_edge.train.common.weights import half_precision
from sillnet_edge.train.finder.backdrops import Scene, read_scenes
from sillnet_edge.train.finder.cutouts import read_cutouts
from sillnet_edge.train.finder.network import FinderNet
from sillnet_edge.train.finder.replay import Replay
from sillnet_edge.train.finder.solids import invent_solid
from sillnet_edge.train.finder.symbol_tiles import cut_out_photo, symbol_tile
from sillnet_edge.train.finder.thing_tiles import thing_tile
from sillnet_edge.train.symbols.network import BASE_SIZE
from sillnet_edge.train.symbols.pretrain.corpus import background_crops, read_classes
from sillnet_edge.train.symbols.pretrain.recipe import Schedule
from sillnet_edge.train.symbols.render.imaging import Imaging
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import planar, random_count
from sillnet_edge.train.symbols.synthetic.catalogue import Press
from sillnet_edge.vision.pairs import FINE, TEMPLATE_INPUT

TileMaker = Callable[[Random], tuple[Pixels, Floats]]
_MEMBERS, _RELIT_SHARE = 3, 0.33
_SHOWINGS = 3  # of each tile, which costs more to make than to learn from
_MASK_WEIGHT = 4.0


def symbol_tiles(data: Path, scenes: list[Path], fonts: Path, schedule: Schedule) -> TileMaker:
    """`data` is as for `pretrain`, and each of `scenes` is a folder of backgrounds."""
    templates, photos = read_classes(data, BASE_SIZE)
    real = [
        [cut_out_photo(photo, own[0]) for photo in shots[::3]]
        for own, shots in zip(templates, photos, strict=True)
    ]
    crops = np.stack(background_crops(scenes[0], FINE, schedule.seed))
    press = Press(fonts, crops, schedule.families, schedule.seed)
    rgba, traits = press.catalogue(TEMPLATE_INPUT, _MEMBERS, printings=1)
    painted = [
        list(map(Drawing, *pair)) for pair in zip(rgba[:, :, 0], traits[:, :, 0], strict=True)
    ]
    return partial(symbol_tile, list(map(read_scenes, scenes)), [painted] * 6 + [real])


def thing_tiles(data: Path, scenes: list[Path], schedule: Schedule) -> TileMaker:
    """`data` has photos of things on black."""
    rooms, cutouts = list(map(read_scenes, scenes)), read_cutouts(data)
    solids = in_parallel(partial(_solid, rooms[0], schedule.seed), schedule.families)
    return partial(thing_tile, rooms, [cutouts, list(solids)])


def _solid(scenes: list[Scene], seed: int, number: int) -> Pixels:
    return invent_solid(scenes, Random(f"{seed} {number}"))


class TileFeed:
    """Batches of tiles and their targets, on the device."""

    def __init__(self, make: TileMaker, schedule: Schedule, device: torch.device) -> None:
        self._fresh = in_parallel(partial(_batch, make, schedule), schedule.steps)
        self._imaging = Imaging(len(make(Random(0))[0]), strength=0.5).to(device)
        self._replay, self._size, self._device = Replay(), schedule.batch, device

    def batch(self) -> tuple[Tensor, Tensor]:
        tiles, targets = (part.to(self._device) for part in next(self._fresh))
        relit = ceil(len(tiles) * _RELIT_SHARE)
        numbers = torch.rand(relit, random_count(self._imaging.size), device=self._device)
        tiles[:relit] = self._imaging(planar(tiles[:relit]), RandomInputs(numbers)).byte()
        return self._replay.batch(tiles, targets, self._size)


def train_finder(kind: str, make: TileMaker, schedule: Schedule, device: torch.device) -> bytes:
    """Returns the weights."""
    torch.manual_seed(schedule.seed)
    finder, feed = place(FinderNet(kind), device), TileFeed(make, schedule, device)
    minimise(
        finder, lambda: finder_loss(finder, *feed.batch()), schedule.steps, "Training the finder"
    )
    return save(half_precision(finder))


def finder_loss(finder: FinderNet, tiles: Tensor, targets: Tensor) -> Tensor:
    with mixed_precision(tiles.device):
        maps = finder(tiles)
    return detection_loss(maps[:, :5], targets) + mask_loss(maps[:, 5:], targets[:, 7:])


def _batch(make: TileMaker, schedule: Schedule, step: int) -> list[Tensor]:
    random = Random(f"{schedule.seed} {step}")
    tiles = [make(random) for _ in range(ceil(schedule.batch / _SHOWINGS))]
    return [torch.from_numpy(np.stack(part)) for part in zip(*tiles, strict=True)]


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


def mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    losses = F.binary_cross_entropy_with_logits(logits, masks.clamp(min=0), reduction="none")
    return _MASK_WEIGHT * (losses * (masks >= 0)).sum() / max(1, masks.numel())
