"""The published Sill-Net's layers, for `--preset paper`."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from sillnet_edge.train.symbols.network import (
    EMBEDDING_SIZE,
    Features,
    SillNet,
    SpatialTransformer,
    mix,
)


def _stack(
    channels: Sequence[int], kernels: Sequence[int], pool_after: Sequence[int] = ()
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for index, ((inputs, outputs), kernel) in enumerate(
        zip(pairwise(channels), kernels, strict=True)
    ):
        layers += [
            nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2),
            nn.InstanceNorm2d(outputs),
            nn.LeakyReLU(0.2),
        ]
        layers += [nn.MaxPool2d(2)] * (index in pool_after)
    return nn.Sequential(*layers)


class _Extractor(nn.Module):
    def __init__(self, hidden: Sequence[int]) -> None:
        super().__init__()
        self.layers = _stack((3, *hidden, 6), (5, 5, 3, 3, 3, 3))[:-2]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features: Tensor = self.layers((pixels.float() / 255).permute(0, 3, 1, 2)).sigmoid()
        return features[:, :3], features[:, 3:]


class PublishedNet(SillNet):
    """At 64 px and full width it takes 5.9 GMAC, just under the 6.05 of the authors' network.

    It ends in an embedding where theirs has one output per class, so that `enroll` works.
    """

    def __init__(self, input_size: int, width: float = 1.0) -> None:
        def scaled(*channels: int) -> list[int]:
            return [max(4, round(count * width)) for count in channels]

        cells = (input_size // 8) ** 2
        wide, last = scaled(150, 100)
        locate = nn.Sequential(
            nn.MaxPool2d(2),
            _stack((3, *[wide] * 4), (5, 3, 3, 3), (0, 1)),
            nn.Flatten(),
            nn.Linear(wide * cells, wide),
            nn.ReLU(),
            nn.Linear(wide, 6),
        )
        classifier = nn.Sequential(
            _stack((3, *scaled(100, 150, 200, 250, 300), last), (5, 5, 5, 3, 3, 3), (0, 2, 4)),
            nn.Flatten(),
            nn.Linear(last * cells, EMBEDDING_SIZE),
        )
        extractor = _Extractor(scaled(100, 150, 200, 150, 100))
        super().__init__(input_size, extractor, SpatialTransformer(input_size, locate), classifier)

    def separate(self, pixels: Tensor) -> Features:
        """Only the semantic half is straightened."""
        semantic, illumination = self.extractor(pixels)
        placement = self.transformer(semantic)
        straight = self.transformer.warp(semantic, placement)
        return Features(straight, illumination.to(torch.float32), placement.view(-1, 2, 3))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.embed(mix(*self.separate(pixels)[:2]))
