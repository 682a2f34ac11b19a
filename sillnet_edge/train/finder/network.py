"""A small fully convolutional detector: for each cell, is a symbol centred here, and how large?"""

from pathlib import Path

import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.train.common.layers import conv_block
from sillnet_edge.train.common.weights import read_tensors

SHIPPED = Path(__file__).with_name("finder.safetensors")
_RARE = -4.0  # the starting logit: nearly every cell is empty


class FinderNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            conv_block(3, 16, stride=2),
            conv_block(16, 32, stride=2),
            conv_block(32, 64, stride=2),
            conv_block(64, 64),
        )
        self.coarse = nn.Sequential(
            conv_block(64, 96, stride=2),
            conv_block(96, 96),
            conv_block(96, 96),
            conv_block(96, 64, 1),
        )
        self.merge = conv_block(64, 48)
        self.head = nn.Conv2d(48, 5, 1)
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias[:1], _RARE)

    @classmethod
    def load(cls, path: Path = SHIPPED) -> "FinderNet":
        finder = cls().eval()
        finder.load_state_dict(read_tensors(path)[0])
        return finder

    def forward(self, pixels: Tensor) -> Tensor:
        """N x H x W x 3, sides multiples of 16, to the maps that `runtime.finding.heatmap` reads."""
        # In logarithms, a change of exposure is an offset, which convolutions ignore easily.
        fine = self.fine((pixels.float() / 96 + 0.08).log().permute(0, 3, 1, 2))
        context = F.interpolate(self.coarse(fine), scale_factor=2.0)
        maps: Tensor = self.head(self.merge(fine + context))
        return maps.float()
