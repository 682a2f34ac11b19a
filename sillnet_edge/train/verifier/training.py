"""Trains the aligner, and then the verifier on generated pairs and on real photos so aligned."""

from functools import partial
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch import Tensor

from sillnet_edge.train.common.device import mixed_precision, place
from sillnet_edge.train.common.optimiser import minimise
from sillnet_edge.train.common.weights import half_precision
from sillnet_edge.train.symbols.pretrain.corpus import background_crops, read_classes
from sillnet_edge.train.symbols.pretrain.recipe import Schedule
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import planar
from sillnet_edge.train.symbols.synthetic.catalogue import Press
from sillnet_edge.train.verifier.networks import Aligner, PairNets, Verifier
from sillnet_edge.train.verifier.pairs import CELLS, PairMaker, differences
from sillnet_edge.train.verifier.real import RealPhotos
from sillnet_edge.vision.pairs import COARSE, FINE, TEMPLATE_INPUT

_ALIGNER_SHARE = 0.5  # its steps, over the verifier's
# Shares of a batch's photos. The last two show none of their drawings.
_REAL, _ZOOMED, _EMPTY = 0.06, 0.04, 0.03
# Shares of the wrong drawings that are not siblings.
_UNRELATED, _TURNED, _MIRRORED, _RECOLOURED = 0.12, 0.05, 0.02, 0.04
_LEAST_DIFFERENCE, _LEAST_WHEN_TURNED = 0.6, 5  # in cells


class Trials(NamedTuple):
    photos: Tensor  # those that show their drawings come first
    drawings: Tensor  # each photo's own, and then a wrong one for each
    places: Tensor  # where the two differ, for the photos that show theirs
    differs: Tensor  # whether that is enough to make the second wrong


def train_verifier(
    data: Path, scenes: Path, fonts: Path, schedule: Schedule, device: torch.device
) -> bytes:
    """Returns both networks' weights. `data` and `scenes` are as for `pretrain`."""
    steps, batch, families, seed = schedule
    torch.manual_seed(seed)
    drawings, photos = read_classes(data, FINE)
    crops = np.stack(background_crops(scenes, FINE, seed))
    catalogue = Press(fonts, crops, families, seed).catalogue(TEMPLATE_INPUT)
    backgrounds = torch.from_numpy(crops).to(device)
    networks = place(PairNets(), device)
    aligner, verifier = networks.aligner, networks.verifier
    minimise(
        aligner,
        partial(alignment_loss, aligner, PairMaker(catalogue, backgrounds, COARSE), batch),
        ceil(steps * _ALIGNER_SHARE),
        "Training the aligner",
    )
    real = RealPhotos(aligner.eval(), drawings, photos, device)
    maker = PairMaker(catalogue, backgrounds, FINE)
    minimise(
        verifier,
        lambda: verification_loss(verifier, verification_batch(maker, real, batch)),
        steps,
        "Training the verifier",
    )
    return save(half_precision(networks))


def alignment_loss(aligner: Aligner, maker: PairMaker, batch: int) -> Tensor:
    pairs = maker.make(batch, aligned=False)
    # A look-alike must be aligned as well, or it could not be compared.
    is_close = (differences(pairs.right, pairs.wrong).mean(1) < 0.4) & (maker.pick(4, batch) == 0)
    drawings = torch.where(is_close.view(-1, 1, 1, 1), pairs.wrong, pairs.right)
    with mixed_precision(maker.device):
        offsets = aligner(torch.cat([pairs.photos, drawings], 3))
    # Fine alignments count as much as coarse ones.
    weights = 1 / (0.12 + pairs.offsets.abs().mean(1, keepdim=True))
    return (weights * F.smooth_l1_loss(offsets, pairs.offsets, reduction="none", beta=0.01)).mean()


def _most_alike(pictures: Tensor, drawings: Tensor) -> Tensor:
    """For each picture, the second most like it of the drawings: the first may be its own."""
    first, second = (
        F.normalize((F.avg_pool2d(planar(views[..., :3]), 8) - 0.4).flatten(1))
        for views in (pictures, drawings)
    )
    return drawings[(first @ second.T).topk(2).indices[:, 1]]


def other_mistakes(right: Tensor, siblings: Tensor) -> tuple[Tensor, Tensor]:
    """Wrong drawings, and the least by which each must differ to count as wrong."""
    chance = torch.rand(len(right), 1, 1, 1, device=right.device)
    is_bare, start = right[:, :1, :1, 4:] > 0, 0.0
    quarter = torch.where(chance < _TURNED / 2, right.rot90(1, (1, 2)), right.rot90(3, (1, 2)))
    recoloured = torch.cat([right[..., :3].roll(1, 3), right[..., 3:]], 3)
    for share, other in (
        (_TURNED * 0.7, quarter),
        (_TURNED * 0.3, right.flip(1, 2)),
        (_MIRRORED, right.flip(2)),
        (_RECOLOURED, torch.where(is_bare, siblings, recoloured)),
        (_UNRELATED, _most_alike(right, right)),
    ):
        siblings = torch.where((chance >= start) & (chance < start + share), other, siblings)
        start += share
    is_turned = chance.flatten() < _TURNED + _MIRRORED + _RECOLOURED
    return siblings, torch.where(is_turned, _LEAST_WHEN_TURNED, _LEAST_DIFFERENCE)


def verification_batch(maker: PairMaker, real: RealPhotos, batch: int) -> Trials:
    shot, zoomed, empty = (ceil(batch * share) for share in (_REAL, _ZOOMED, _EMPTY))
    pairs = maker.make(batch - shot - empty, aligned=True, zoomed=zoomed)
    mistaken, least = other_mistakes(pairs.right, pairs.wrong)
    shots, own, other = real.sample(shot)
    random = RandomInputs(maker.renderer.roll(shot, maker.device))
    relit = random.chance(0.6)
    shots = torch.lerp(shots, maker.renderer.relighting(planar(shots), random), relit)
    nothing = maker.backgrounds[maker.pick(len(maker.backgrounds), empty)].float()
    photos = torch.cat([shots, pairs.photos, nothing])
    right = torch.cat([own, pairs.right, _most_alike(nothing, pairs.right)])
    wrong = torch.cat([other, mistaken, pairs.wrong[:empty]])
    shown = batch - zoomed - empty
    places = differences(right, wrong)[:shown]
    # A symmetric drawing may be its own turn, and two siblings may print alike.
    differs = (places.sum(1) > F.pad(least, (shot, 0), value=_LEAST_DIFFERENCE)[:shown]).float()
    return Trials(photos, torch.cat([right, wrong]), places, differs)


def verification_loss(verifier: Verifier, trials: Trials) -> Tensor:
    photos, drawings, places, differs = trials
    with mixed_precision(photos.device):
        odds, cells = verifier.judge(photos, drawings, 2)
    (of_right, of_wrong), shown = odds.view(2, -1), len(places)
    verdicts = (
        F.softplus(-of_right[:shown]).sum()
        + (differs * F.softplus(of_wrong[:shown])).sum()
        + F.softplus(odds.view(2, -1)[:, shown:]).sum()
        # Of two enrolled look-alikes, the right one must score higher.
        + 0.5 * (differs * F.softplus(of_wrong[:shown] - of_right[:shown])).sum()
    )
    located = F.binary_cross_entropy_with_logits(
        cells.view(2, -1, CELLS**2)[:, :shown], torch.stack([torch.zeros_like(places), places])
    )
    return verdicts / len(odds) + located
