"""A small fully convolutional detector: for each cell, is something centred here, and how large?"""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.export.from_torch import to_onnx
from sillnet_edge.runtime.finding.masks import MASK_DETAIL
from sillnet_edge.runtime.kinds.objects.shipped import FINDER_WEIGHTS
from sillnet_edge.train.common.layers import conv_block
from sillnet_edge.train.common.weights import read_tensors

_SHIPPED = {"symbols": Path(__file__).with_name("symbols.safetensors"), "objects": FINDER_WEIGHTS}
_RARE = -4.0  # the starting logit: nearly every cell is empty
_SHAPES = {"symbols": (32, 64, 96, 48, (1, 1)), "objects": (48, 80, 144, 64, (1, 2, 1))}


class FinderNet(nn.Module):
    def __init__(self, kind: str) -> None:
        """Solid things are more varied than symbols, and are sought at larger sizes."""
        super().__init__()
        first, fine, coarse, last, dilation = _SHAPES[kind]
        self.fine = nn.Sequential(
            conv_block(3, 16, stride=2),
            conv_block(16, first, stride=2),
            conv_block(first, fine, stride=2),
            conv_block(fine, fine),
        )
        self.coarse = nn.Sequential(
            conv_block(fine, coarse, stride=2),
            *(conv_block(coarse, coarse, dilation=step) for step in dilation),
            conv_block(coarse, fine, 1),
        )
        self.merge = conv_block(fine, last)
        self.head = nn.Conv2d(last, 5 + (kind == "objects") * MASK_DETAIL**2, 1)
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias[:1], _RARE)

    @classmethod
    def load(cls, kind: str, path: Path | None = None) -> "FinderNet":
        finder = cls(kind).eval()
        finder.load_state_dict(read_tensors(path or _SHIPPED[kind])[0])
        return finder

    def to_onnx(self) -> bytes:
        pixels = {"pixels": torch.zeros(2, 64, 96, 3, dtype=torch.uint8)}
        return to_onnx(self, self, pixels, ["output"], free_axes=(0, 1, 2))

    def forward(self, pixels: Tensor) -> Tensor:
        """N x H x W x 3, sides multiples of 16, to the maps that `runtime.finding.heatmap` reads."""
        # In logarithms, a change of exposure is an offset, which convolutions ignore easily.
        fine = self.fine((pixels.float() / 96 + 0.08).log().permute(0, 3, 1, 2))
        context = F.interpolate(self.coarse(fine), scale_factor=2.0)
        maps: Tensor = self.head(self.merge(fine + context))
        return maps.float()
