"""A compact Sill-Net: separate light from content, straighten the content, embed the mixture."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.train.common.layers import conv_block

BASE_SIZE = 48
EMBEDDING_SIZE = 192
MIX_RATIO = 0.5  # the paper's r
# The straightened view shows this much more than the symbol, so that its outline stays in sight.
VIEW_SPAN = 1.06
_HEAD_CELLS = 5
_LIGHT_SCALE = 0.13  # of the crop's side


def mix(semantic: Tensor, illumination: Tensor) -> Tensor:
    """Feature mixup, equation 1."""
    return MIX_RATIO * semantic + (1 - MIX_RATIO) * illumination


def standardise(pixels: Tensor) -> Tensor:
    """N x H x W x 3 in 0..255 to N x 3 x H x W, free of overall exposure and contrast."""
    # The cast comes first, since TensorRT takes uint8 into nothing else.
    lifted = (pixels.float() + 1).sqrt()
    return F.layer_norm(lifted, lifted.shape[1:], eps=0.02).permute(0, 3, 1, 2)


def pixel_centres(size: int) -> Tensor:
    """size² x 3 homogeneous points, in grid_sample's coordinates."""
    line = (torch.arange(size) + 0.5) * 2 / size - 1
    y, x = torch.meshgrid(line, line, indexing="ij")
    return torch.stack([x, y, torch.ones_like(x)], -1).view(-1, 3)


def _shrink(zoom: int) -> nn.Module:
    return nn.AvgPool2d(zoom) if zoom > 1 else nn.Identity()


class Features(NamedTuple):
    """Both halves, straightened, and the N x 2 x 3 transform from that view to the crop."""

    semantic: Tensor
    illumination: Tensor
    placement: Tensor


class Extractor(nn.Module):
    """Pixels to semantic and illumination features, three channels each, at full resolution."""

    smoothing: Tensor

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(conv_block(3, 16, 5), nn.Conv2d(16, 6, 1), nn.Sigmoid())
        # Light varies slowly across a symbol. Left sharp, this half learns to copy the picture.
        line = torch.arange(input_size) / input_size
        closeness = -0.5 * ((line - line[:, None]) / _LIGHT_SCALE) ** 2
        self.register_buffer("smoothing", closeness.clamp(min=-8).softmax(0), persistent=False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        semantic, light = self.layers(standardise(pixels)).split(3, 1)
        return semantic, self.smoothing.T @ (light @ self.smoothing)


class SpatialTransformer(nn.Module):
    grid_basis: Tensor
    centred: Tensor

    def __init__(self, size: int, locate: nn.Sequential) -> None:
        """`locate` ends in a linear layer with six outputs. `size` is the straightened view's."""
        super().__init__()
        self.size, self.locate = size, locate
        for parameter in locate[-1].parameters():
            nn.init.zeros_(parameter)
        # One matrix product makes the whole grid: a single kernel, and no AffineGrid operator.
        basis = torch.einsum("pk,ab->akpb", pixel_centres(self.size), torch.eye(2))
        self.register_buffer("grid_basis", basis.reshape(6, -1), persistent=False)
        self.register_buffer("centred", torch.tensor([0.85, 0, 0, 0, 0.85, 0]), persistent=False)

    def forward(self, semantic: Tensor) -> Tensor:
        offset: Tensor = self.locate(semantic)
        return 0.3 * offset.float() + self.centred

    def warp(self, features: Tensor, placement: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            grid = (placement @ self.grid_basis).view(-1, self.size, self.size, 2)
            # Zero padding is three times faster than border padding in ONNX Runtime.
            return F.grid_sample(features.float(), grid, align_corners=False)


class SillNet(nn.Module):
    def __init__(
        self,
        input_size: int,
        extractor: nn.Module,
        transformer: SpatialTransformer,
        classifier: nn.Module,
    ) -> None:
        super().__init__()
        self.input_size, self.view_size = input_size, transformer.size
        self.extractor, self.transformer, self.classifier = extractor, transformer, classifier

    def separate(self, pixels: Tensor) -> Features:
        semantic, illumination = self.extractor(pixels)
        placement = self.transformer(semantic)
        both = torch.cat([semantic, illumination], 1)
        semantic, illumination = self.transformer.warp(both, placement).split(3, 1)
        return Features(semantic, illumination, placement.view(-1, 2, 3))

    def embed(self, mixed: Tensor) -> Tensor:
        embedding: Tensor = self.classifier(mixed).float()
        length: Tensor = embedding.norm(dim=1, keepdim=True)
        return embedding / length

    def forward(self, pixels: Tensor) -> Tensor:
        """Inference on mixed features. Mixing before the warp is the same, at half the cost."""
        semantic, illumination = self.extractor(pixels)
        mixed = mix(semantic, illumination)
        return self.embed(self.transformer.warp(mixed, self.transformer(semantic)))


class CompactNet(SillNet):
    """`input_size` is a multiple of 48. The same weights fit every size."""

    def __init__(self, input_size: int = BASE_SIZE) -> None:
        locate = nn.Sequential(
            _shrink(input_size // BASE_SIZE),
            conv_block(3, 32, 4, 4),
            conv_block(32, 32),
            conv_block(32, 64, stride=2),
            conv_block(64, 64, stride=2),
            nn.Flatten(),
            nn.Linear(576, 96),
            nn.ReLU(),
            nn.Linear(96, 6),
        )
        # A plain chain: residual branches stop ONNX Runtime from fusing INT8 convolutions.
        classifier = nn.Sequential(
            conv_block(3, 32, 5, 2),
            conv_block(32, 32),
            conv_block(32, 80, stride=2),
            conv_block(80, 80),
            conv_block(80, 80),
            conv_block(80, 160, stride=2),
            conv_block(160, 160),
            _shrink(input_size // BASE_SIZE),
            nn.Flatten(),
            nn.Linear(160 * _HEAD_CELLS**2, EMBEDDING_SIZE, bias=False),
            nn.BatchNorm1d(EMBEDDING_SIZE, affine=False),
        )
        # A symbol fills about 5/6 of a crop, so its straightened view loses no detail.
        transformer = SpatialTransformer(input_size * 5 // 6, locate)
        super().__init__(input_size, Extractor(input_size), transformer, classifier)


class Reconstructors(nn.Module):
    """Features back to pictures: the template (equation 5) and the photo (equation 13)."""

    def __init__(self) -> None:
        super().__init__()
        self.template = nn.Sequential(conv_block(3, 16), nn.Conv2d(16, 3, 3, padding=1))
        self.photo = nn.Sequential(conv_block(6, 16), nn.Conv2d(16, 3, 3, padding=1))
