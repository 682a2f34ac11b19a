"""Trains the aligner, and then the verifier on generated pairs and on real photos so aligned."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch import Tensor

from sillnet_edge.data.drawings import Drawing
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.train.common.device import mixed_precision, place
from sillnet_edge.train.common.optimiser import minimise
from sillnet_edge.train.common.weights import half_precision
from sillnet_edge.train.symbols.pretrain.corpus import background_crops, read_classes
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs
from sillnet_edge.train.symbols.render.renderer import planar
from sillnet_edge.train.symbols.synthetic.catalogue import make_catalogue
from sillnet_edge.train.verifier.networks import Aligner, PairNets, Verifier
from sillnet_edge.train.verifier.pairs import CELLS, PairMaker, differences
from sillnet_edge.vision.pairs import SQUARE, VIEW, drawing_view, moved, photo_view

_FAMILIES, _MEMBERS, _PRINTINGS = 12_000, 3, 2
_ALIGNER_BATCH, _ALIGNER_SHARE = 64, 0.35  # its steps, over the verifier's
_GENERATED, _REAL, _EMPTY = 40, 10, 2  # photos in a batch
_PHOTOS_OF_A_CLASS = 500
_NEAREST = 4  # a real photo's wrong drawing is one of the classes most like its own


def train_verifier(
    data: Path, scenes: Path, fonts: Path, steps: int, seed: int, device: torch.device
) -> bytes:
    """Returns both networks' weights. `data` and `scenes` are as for `pretrain`."""
    torch.manual_seed(seed)
    drawings, photos = read_classes(data, VIEW)
    backgrounds = torch.from_numpy(np.stack(background_crops(scenes, VIEW, seed))).to(device)
    maker = PairMaker(make_catalogue(fonts, _FAMILIES, _MEMBERS, _PRINTINGS, seed), backgrounds)
    networks = place(PairNets(), device)
    aligner, verifier = networks.aligner, networks.verifier
    minimise(
        aligner,
        lambda: _alignment_loss(aligner, maker),
        max(1, round(steps * _ALIGNER_SHARE)),
        "Training the aligner",
    )
    real = RealPhotos(aligner.eval(), drawings, photos, device)
    minimise(
        verifier, lambda: _verification_loss(verifier, maker, real), steps, "Training the verifier"
    )
    return save(half_precision(networks))


def _alignment_loss(aligner: Aligner, maker: PairMaker) -> Tensor:
    pairs = maker.make(_ALIGNER_BATCH, aligned=False)
    # A look-alike must be aligned as well, or it could not be compared.
    is_close = (pairs.differences.mean(1) < 0.3) & (maker.pick(4, _ALIGNER_BATCH) == 0)
    drawings = torch.where(is_close.view(-1, 1, 1, 1), pairs.wrong, pairs.right)
    with mixed_precision(maker.device):
        offsets = aligner(torch.cat([pairs.photos, drawings], 3))
    # Fine alignments count as much as coarse ones.
    weights = 1 / (0.12 + pairs.offsets.abs().mean(1, keepdim=True))
    return (weights * F.smooth_l1_loss(offsets, pairs.offsets, reduction="none", beta=0.01)).mean()


class RealPhotos:
    """Photos of the given classes, aligned to their drawings."""

    def __init__(
        self,
        aligner: Aligner,
        drawings: list[list[Drawing]],
        photos: list[list[Pixels]],
        device: torch.device,
    ) -> None:
        views = [[drawing_view(d.rgba, bool(d.traits[1])) for d in own] for own in drawings]
        firsts = np.stack([own[0] for own in views])
        chosen = [own[:: 1 + len(own) // _PHOTOS_OF_A_CLASS] for own in photos]
        aligned = [_align(aligner, *pair, device) for pair in zip(chosen, firsts, strict=True)]
        self.photos = torch.from_numpy(np.concatenate(aligned)).to(device)
        self._views = torch.from_numpy(np.concatenate(views)).to(device)
        self._counts = torch.tensor([len(own) for own in views], device=device)
        labels = np.repeat(np.arange(len(chosen)), [len(own) for own in chosen])
        self.labels = torch.from_numpy(labels).to(device)
        flat = torch.from_numpy(firsts).to(device).flatten(1).float()
        self.nearest = torch.cdist(flat, flat).argsort(1)[:, 1 : 1 + _NEAREST]

    def views(self, labels: Tensor) -> Tensor:
        """Any of each class's drawings, or it would learn that another typeface is another sign."""
        within = torch.rand(len(labels), device=labels.device) * self._counts[labels]
        return self._views[(self._counts.cumsum(0) - self._counts)[labels] + within.long()]


@torch.no_grad()
def _align(aligner: Aligner, photos: list[Pixels], drawing: Pixels, device: torch.device) -> Pixels:
    corners = [(SQUARE * np.float32(0.83 * VIEW) + VIEW - 1) / 2] * len(photos)
    for _ in range(2):
        pairs = np.stack([np.dstack([v, drawing]) for v in map(photo_view, photos, corners)])
        offsets = aligner(torch.from_numpy(pairs).to(device)).cpu().numpy()
        corners = list(map(moved, corners, offsets))
    return np.stack(list(map(photo_view, photos, corners)))


def _verification_loss(verifier: Verifier, maker: PairMaker, real: RealPhotos) -> Tensor:
    pairs = maker.make(_GENERATED, aligned=True)
    picks = maker.pick(len(real.photos), _REAL)
    labels, shots = real.labels[picks], real.photos[picks].float()
    others = real.nearest[labels, maker.pick(real.nearest.shape[1], _REAL)]
    random = RandomInputs(maker.renderer.roll(_REAL // 2, maker.device))
    shots[: _REAL // 2] = maker.renderer.relighting(planar(shots[: _REAL // 2]), random)
    empty = maker.backgrounds[maker.pick(len(maker.backgrounds), _EMPTY)]
    photos = torch.cat([pairs.photos, shots, empty])
    own, other = real.views(labels), real.views(others)
    right = torch.cat([pairs.right, own, pairs.right[:_EMPTY]])
    wrong = torch.cat([pairs.wrong, other, pairs.wrong[-_EMPTY:]])
    places = torch.cat([pairs.differences, differences(own, other)])
    with mixed_precision(maker.device):
        odds, cells = verifier.judge(photos, torch.cat([right, wrong]).float(), 2)
    (of_right, of_wrong), shown = odds.view(2, -1), _GENERATED + _REAL
    # A symmetric drawing may be its own turn, and two siblings may print alike.
    differs = (places.sum(1) > 0.7).float()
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
    return verdicts / len(odds) + 2 * located
