"""A timm backbone between the pixel preparation and a whitening head."""

import logging
from pathlib import Path
from typing import Any, cast

import numpy as np
import timm
import torch
from safetensors import SafetensorError
from timm.models import group_parameters
from torch import Tensor, nn

from sillnet_edge.errors import InputError
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.train.common.device import mixed_precision

logger = logging.getLogger(__name__)

_CONVOLUTION_SIZE, _PATCHES_ACROSS = 112, 7
_SHRINKAGE = 0.5  # of the mean variance, added in every direction
_LEAST_CONTRAST, _MOST_STRETCH = 0.13, 4.0
_BATCH = 64


def load_backbone(name: str, size: int | None) -> tuple[nn.Module, int]:
    """By timm's name for it, from a folder with its config.json, or from NAME.safetensors."""
    path = Path(name)
    source: dict[str, Any] = {"model_name": name}
    if path.is_dir() or (path.is_file() and path.with_name("config.json").is_file()):
        source = {"model_name": f"local-dir:{path if path.is_dir() else path.parent}"}
    if path.is_file() and timm.is_model(path.stem):
        source = {"model_name": path.stem, "pretrained_cfg_overlay": {"file": name}}
    if not (timm.is_model(source["model_name"]) or ":" in source["model_name"]):
        raise InputError(
            f"{name!r} is not a backbone: give a timm model's name, a folder with its config.json "
            "and weights, or a file named after it, such as resnet18.safetensors"
        )
    try:
        backbone: Any = timm.create_model(**source, pretrained=True, num_classes=0)
    except (OSError, KeyError, RuntimeError, ValueError, SafetensorError) as error:
        reason = " ".join(str(error).split())[:160]
        raise InputError(
            f"cannot load the backbone {name} ({reason}): it must be in timm's format; with no "
            "internet, download it elsewhere and give its folder with --backbone"
        ) from None
    patches = getattr(backbone, "patch_embed", None)
    if not hasattr(patches, "set_input_size"):
        fixed = backbone.pretrained_cfg.get("fixed_input_size")
        native = backbone.pretrained_cfg["input_size"][-1]
        if fixed and size not in (None, native):
            raise InputError(f"{name} takes only a {native} px input")
        return backbone.eval(), native if fixed else size or _CONVOLUTION_SIZE
    patch = cast(Any, patches).patch_size[0]
    size = size or max(_PATCHES_ACROSS * patch, 64)
    if size % patch:
        raise InputError(f"{name} takes an input size that is a multiple of {patch}, not {size}")
    backbone.set_input_size(img_size=(size, size))
    return backbone.eval(), size


class ObjectNet(nn.Module):
    centre: Tensor
    whitening: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone = backbone
        width = getattr(backbone, "head_hidden_size", backbone.num_features)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("whitening", torch.eye(width))
        self.register_buffer("mean", torch.tensor(backbone.pretrained_cfg["mean"]))
        self.register_buffer("deviation", torch.tensor(backbone.pretrained_cfg["std"]))

    @property
    def is_convolutional(self) -> bool:
        return any(isinstance(module, nn.BatchNorm2d) for module in self.modules())

    def features(self, pixels: Tensor) -> Tensor:
        """Each crop is first exposed so that its highlights come out alike, and stretched if it is flat."""
        levels = pixels.float() / 255  # the cast comes first, for TensorRT
        average = levels.mean((1, 2, 3), keepdim=True)
        spread = (levels - average).square().mean((1, 2, 3), keepdim=True).sqrt()
        highlights = average + 2 * spread + 0.004
        contrast = (_LEAST_CONTRAST * highlights / (spread + 0.004)).clamp(1.0, _MOST_STRETCH)
        exposed = (0.8 * (average + (levels - average) * contrast) / highlights).clamp(-0.1, 1.2)
        features: Tensor = self.backbone(
            ((exposed - self.mean) / self.deviation).permute(0, 3, 1, 2)
        )
        return features.float()

    def head(self, features: Tensor) -> Tensor:
        embedding = (features - self.centre) @ self.whitening
        length: Tensor = embedding.norm(dim=1, keepdim=True)
        return embedding / length

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.features(pixels))

    @torch.no_grad()
    def features_of(self, crops: Pixels) -> Tensor:
        device = self.centre.device
        with mixed_precision(device):
            return torch.cat(
                [self.features(b.to(device)) for b in torch.tensor(crops).split(_BATCH)]
            )

    @torch.no_grad()
    def embed(self, crops: Pixels) -> Floats:
        return np.asarray(self.head(self.features_of(crops)).cpu())

    def fit_head(self, classes: list[Tensor], nothing: Tensor) -> None:
        """Measures from an empty surface, and discounts the ways in which each class varies."""
        residuals = torch.cat([features - features.mean(0) for features in classes]).double()
        variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
        # The last factor keeps the embedding's squared length within FP16.
        scales = (variances + _SHRINKAGE * variances.mean()).rsqrt() / len(variances) ** 0.5
        self.centre, self.whitening = nothing.mean(0), (axes * scales).float().contiguous()

    def later_half(self) -> list[nn.Parameter]:
        """The early layers stay as they are: that halves the work, and keeps them general."""
        matcher = self.backbone.group_matcher(coarse=True)
        groups = list(group_parameters(self.backbone, matcher, return_values=True).values())
        return [parameter for group in groups[len(groups) // 2 :] for parameter in group]
