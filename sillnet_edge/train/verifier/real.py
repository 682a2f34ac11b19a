"""Real photos of the given classes, aligned to their drawings."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from sillnet_edge.data.drawings import Drawing
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.train.verifier.networks import Aligner
from sillnet_edge.vision.pairs import COARSE, FINE, SQUARE, drawing_view, moved, photo_view

_PHOTOS_OF_A_CLASS = 800
_NEAREST = 4  # a photo's wrong drawing is one of the classes most like its own


class RealPhotos:
    def __init__(
        self,
        aligner: Aligner,
        drawings: list[list[Drawing]],
        photos: list[list[Pixels]],
        device: torch.device,
    ) -> None:
        views = [[drawing_view(d.rgba, bool(d.traits[1]), FINE) for d in own] for own in drawings]
        firsts = np.stack([drawing_view(d.rgba, bool(d.traits[1]), COARSE) for d, *_ in drawings])
        chosen = [own[:: 1 + len(own) // _PHOTOS_OF_A_CLASS] for own in photos]
        aligned = [_align(aligner, *pair, device) for pair in zip(chosen, firsts, strict=True)]
        self._photos = torch.from_numpy(np.concatenate(aligned)).to(device)
        self._views = torch.from_numpy(np.concatenate(views)).to(device)
        self._counts = torch.tensor([len(own) for own in views], device=device)
        labels = np.repeat(np.arange(len(chosen)), [len(own) for own in chosen])
        self._labels = torch.from_numpy(labels).to(device)
        flat = torch.from_numpy(firsts).to(device).flatten(1).float()
        self._nearest = torch.cdist(flat, flat).argsort(1)[:, 1 : 1 + _NEAREST]

    def sample(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Photos, their drawings, and those of similar classes."""
        picks, others = (
            torch.randint(choices, (count,), device=self._labels.device)
            for choices in (len(self._photos), self._nearest.shape[1])
        )
        labels = self._labels[picks]
        right, wrong = self._any_view(labels), self._any_view(self._nearest[labels, others])
        return self._photos[picks].float(), right, wrong

    def _any_view(self, labels: Tensor) -> Tensor:
        """Or it would learn that another typeface is another sign."""
        within = torch.rand(len(labels), device=labels.device) * self._counts[labels]
        return self._views[(self._counts.cumsum(0) - self._counts)[labels] + within.long()].float()


@torch.no_grad()
def _align(aligner: Aligner, photos: list[Pixels], drawing: Pixels, device: torch.device) -> Pixels:
    side = len(photos[0])
    corners = [(SQUARE * np.float32(0.83 * side) + side - 1) / 2] * len(photos)
    for _ in range(2):
        views = map(partial(photo_view, side=COARSE), photos, corners)
        pairs = np.stack([np.dstack([view, drawing]) for view in views])
        offsets = aligner(torch.from_numpy(pairs).to(device)).cpu().numpy()
        corners = list(map(moved, corners, offsets))
    return np.stack(list(map(partial(photo_view, side=FINE), photos, corners)))
