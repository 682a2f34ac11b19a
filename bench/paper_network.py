"""The published Sill-Net's layers, with random weights, for timing."""

import torch
import torch.nn.functional as F
from torch import nn

from sillnet_edge.export.from_torch import to_onnx
from sillnet_edge.train.network import mix, pixel_centres

SIZE, CLASSES = 64, 43


def _stack(channels, kernels, pool_after=()) -> nn.Sequential:
    layers = []
    for index, (inputs, outputs, kernel) in enumerate(
        zip(channels, channels[1:], kernels, strict=False)
    ):
        layers += [
            nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2),
            nn.InstanceNorm2d(outputs),
            nn.LeakyReLU(0.2),
        ]
        layers += [nn.MaxPool2d(2)] * (index in pool_after)
    return nn.Sequential(*layers)


class PaperNetwork(nn.Module):
    """The poolings are placed to give 5.9 GMAC, just under the 6.05 of the authors' network."""

    def __init__(self) -> None:
        super().__init__()
        self.extractor = _stack((3, 100, 150, 200, 150, 100, 6), (5, 5, 3, 3, 3, 3))[:-2]
        self.locate = nn.Sequential(
            nn.MaxPool2d(2),
            _stack((3, 150, 150, 150, 150), (5, 3, 3, 3), (0, 1)),
            nn.Flatten(),
            nn.Linear(150 * 64, 150),
            nn.ReLU(),
            nn.Linear(150, 6),
        )
        self.classifier = nn.Sequential(
            _stack((3, 100, 150, 200, 250, 300, 100), (5, 5, 5, 3, 3, 3), (0, 2, 4)),
            nn.Flatten(),
            nn.Linear(100 * 64, CLASSES),
        )
        self.register_buffer("points", pixel_centres(SIZE))

    def forward(self, pictures):
        semantic, illumination = self.extractor(pictures).sigmoid().split(3, 1)
        grid = (self.points @ self.locate(semantic).view(-1, 3, 2)).view(-1, SIZE, SIZE, 2)
        return self.classifier(
            mix(F.grid_sample(semantic, grid, align_corners=False), illumination)
        )


def paper_graph() -> bytes:
    network = PaperNetwork().eval()
    return to_onnx(network, network, {"pixels": torch.zeros(2, 3, SIZE, SIZE)}, ["output"])
