"""What light, lens, sensor and JPEG do to a scene."""

import torch
from torch import Tensor, nn

from sillnet_edge.train.symbols.render.random_inputs import RandomInputs

_JPEG_BLOCK = 8
_TO_YCBCR = [[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]]


def transform_colours(matrix: Tensor, picture: Tensor) -> Tensor:
    return (matrix @ picture.flatten(2)).view(-1, *picture.shape[1:])


def _filter(rows: Tensor, picture: Tensor, columns: Tensor) -> Tensor:
    return rows @ picture @ columns.transpose(-1, -2)


def _block_dct(size: int) -> Tensor:
    index = torch.arange(_JPEG_BLOCK)
    block = torch.cos((2 * index + 1) * index[:, None] * torch.pi / (2 * _JPEG_BLOCK))
    block /= block.norm(dim=1, keepdim=True)
    return torch.kron(torch.eye(size // _JPEG_BLOCK), block)


class Imaging(nn.Module):
    """Takes N x 3 x S x S in 0..1. A `strength` below 1 suits pictures that are photos already."""

    index: Tensor
    dct: Tensor
    jpeg_steps: Tensor
    to_ycbcr: Tensor
    from_ycbcr: Tensor

    def __init__(self, size: int, strength: float = 1.0, coarsest: float = 2.7) -> None:
        """`coarsest` is the most that a small subject is enlarged."""
        super().__init__()
        self.size, self.strength, self._coarsest = size, strength, coarsest
        frequency = torch.arange(size) % _JPEG_BLOCK
        band = (frequency + frequency[:, None]).float()
        steps = torch.stack([10 + 6 * band, *[12 + 16 * band] * 2]) / 255
        self.register_buffer("index", torch.arange(size).float())
        self.register_buffer("dct", _block_dct(size))
        self.register_buffer("jpeg_steps", steps)
        self.register_buffer("to_ycbcr", torch.tensor(_TO_YCBCR))
        self.register_buffer("from_ycbcr", torch.tensor(_TO_YCBCR).inverse().contiguous())

    def forward(self, scene: Tensor, random: RandomInputs) -> Tensor:
        """Returns N x S x S x 3 whole numbers in 0..255."""
        # A small subject is captured on fewer pixels, `pitch` apart, and enlarged by the crop.
        pitch = 1 + random.uniform(0, 1) ** 2.5 * (self._coarsest - 1) * self.strength
        sensels = (self.index[:, None] + 0.5) * pitch - 0.5
        linear = _filter(
            self._lens(sensels, pitch, random),
            self._light(scene, random),
            self._lens(sensels, pitch, random),
        )
        encoded = self._jpeg(self._sensor(linear, random), random)
        enlarge = (1 - (sensels - self.index).abs() / pitch).clamp(min=0).transpose(-1, -2)
        enlarge = enlarge / enlarge.sum(-1, keepdim=True)
        photo = _filter(enlarge, encoded, enlarge)
        return (photo.clamp(0, 1) * 255).round().permute(0, 2, 3, 1)

    def _light(self, scene: Tensor, random: RandomInputs) -> Tensor:
        k, size = self.strength, self.size
        gray = scene.mean(1, keepdim=True)
        fade = random.uniform(0, 1) ** 1.7 * 0.9 * k - 0.15
        linear = (scene + (gray - scene) * fade).clamp(0, 1).square()
        shadow = (
            (random.field(5, size) * 6).sigmoid() * random.uniform(0, 0.85 * k) * random.chance(0.2)
        )
        falloff = (random.field(3, size) * random.uniform(0, 0.45 * k)).exp()
        glare = (random.field(4, size) - 0.5).clamp(min=0) * random.chance(0.1 * k) * 0.7
        haze = random.uniform(0, 1) ** 5 * 0.3 * k
        cast = random.around(0.35 * k, (3, 1, 1))
        cast = cast + random.chance(0.12) * random.uniform(-0.8 * k, 0.8 * k, (3, 1, 1))
        exposure = random.uniform(-2.2 * k, 0.6 * k) - random.chance(0.3) * random.uniform(
            0, 2.8 * k
        )
        exposure = exposure + random.chance(0.15) * random.uniform(0, 1.1 * k) - 0.7 * haze
        cast = cast - cast.amax(1, keepdim=True) * 0.7
        return (linear * ((1 - shadow) * falloff) + (glare + haze)) * (cast + exposure).exp()

    def _lens(self, sensels: Tensor, pitch: Tensor, random: RandomInputs) -> Tensor:
        """The weights of one axis: each sensel's blurred view of the scene."""
        smear = random.uniform(0, 1) ** 2 * 0.5 + random.chance(0.12) * random.uniform(0, 1.7)
        sigma = 0.33 * pitch + smear * self.strength
        distance = ((sensels.clamp(max=self.size - 1) - self.index) / sigma).square()
        # The clamp keeps far weights from going denormal, which slows a CPU tenfold.
        sharp = (-0.5 * distance).clamp(min=-20).softmax(-1)
        wide = (-0.1 * distance).clamp(min=-20).softmax(-1)
        return sharp + (sharp - wide) * random.around(0.6)  # sharpening halos, or bloom

    def _sensor(self, linear: Tensor, random: RandomInputs) -> Tensor:
        encoded = (linear.clamp(1e-6, 1.0).log() * random.uniform(0.4, 0.66)).exp()
        level = 0.007 + 0.05 * encoded.mean((1, 2, 3), keepdim=True)
        grain = random.field(self.size, self.size) + 0.6 * random.field(
            self.size // 3, self.size, 3
        )
        return encoded + grain * (level * random.uniform(0, 1) ** 2 * self.strength)

    def _jpeg(self, picture: Tensor, random: RandomInputs) -> Tensor:
        steps = self.jpeg_steps * (0.01 + random.uniform(0, 1) ** 3 * 0.7 * self.strength)
        steps = steps * (0.25 + picture.mean((1, 2, 3), keepdim=True).abs())
        spectrum = _filter(self.dct, transform_colours(self.to_ycbcr, picture), self.dct)
        coarse = _filter(self.dct.T, (spectrum / steps).round() * steps, self.dct.T)
        return transform_colours(self.from_ycbcr, coarse)
