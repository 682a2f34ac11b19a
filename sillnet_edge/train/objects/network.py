"""A timm backbone between the pixel preparation and a whitening head."""

import logging
from math import ceil
from pathlib import Path
from typing import Any, cast

import numpy as np
import timm
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError
from timm.models import group_parameters
from torch import Tensor, nn

from sillnet_edge.errors import InputError
from sillnet_edge.store.atomic import digest
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.train.common.device import mixed_precision
from sillnet_edge.train.objects.pooling import CENTRE, COLOURS, STRIPS, colour_histogram, pooled

logger = logging.getLogger(__name__)

_CONVOLUTION_SIZE, _PATCHES_ACROSS = 128, 9
_SHRINKAGE = 2.0  # of the mean variance, added in every direction
_LEAST_CONTRAST, _MOST_STRETCH = 0.13, 4.0
_TOWARDS_CLASSES = 0.35
_BATCH = 16
_DEPTHS = (0.5, 0.75, 1)  # of the backbone: earlier layers keep the print of one product
_COLOUR_WEIGHT = 1.7


def load_backbone(name: str, size: int | None) -> tuple[nn.Module, int]:
    """By timm's name for it, from a folder with its config.json, or from NAME.safetensors."""
    path = Path(name)
    source: dict[str, Any] = {"model_name": name}
    if path.is_dir() or (path.is_file() and path.with_name("config.json").is_file()):
        source = {"model_name": f"local-dir:{path if path.is_dir() else path.parent}"}
    if path.is_file() and timm.is_model(path.stem):
        source = {"model_name": path.stem, "pretrained_cfg_overlay": {"file": name}}
    elif timm.is_model(name) and (cached := _downloaded(name)):
        source["pretrained_cfg_overlay"] = {"file": cached}  # so that no network is needed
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


def _downloaded(name: str) -> str | None:
    repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    cached = repository and try_to_load_from_cache(repository, "model.safetensors")
    return cached if isinstance(cached, str) else None


class ObjectNet(nn.Module):
    centre: Tensor
    whitening: Tensor
    mean: Tensor
    deviation: Tensor
    usual_strips: Tensor
    usual_overshoot: Tensor
    regression: Tensor

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone = backbone
        stages = backbone.feature_info if hasattr(backbone, "forward_intermediates") else []
        self._stages = sorted({ceil(depth * len(stages)) - 1 for depth in _DEPTHS if len(stages)})
        summary = getattr(backbone, "head_hidden_size", backbone.num_features)
        self._widths = [
            len(COLOURS),
            summary,
            *(stages[stage]["num_chs"] for stage in self._stages),
        ]
        self._known: dict[str, Tensor] = {}
        width = sum(self._widths)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("whitening", torch.eye(width))
        for name in ("usual_strips", "usual_overshoot", "regression"):
            self.register_buffer(name, torch.zeros(()))
        self.register_buffer("mean", torch.tensor(backbone.pretrained_cfg["mean"]))
        self.register_buffer("deviation", torch.tensor(backbone.pretrained_cfg["std"]))

    @property
    def is_convolutional(self) -> bool:
        return any(isinstance(module, nn.BatchNorm2d) for module in self.modules())

    def features(self, pixels: Tensor) -> Tensor:
        return self._describe(pixels)[0]

    def _describe(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The features; and those of strips across and down the crop, N x 2 x many."""
        # Each crop is exposed so that its highlights come out alike, and stretched if it is flat.
        levels = pixels.float() / 255  # the cast comes first, for TensorRT
        average = levels.mean((1, 2, 3), keepdim=True)
        spread = (levels - average).square().mean((1, 2, 3), keepdim=True).sqrt()
        highlights = average + 2 * spread + 0.004
        contrast = (_LEAST_CONTRAST * highlights / (spread + 0.004)).clamp(1.0, _MOST_STRETCH)
        exposed = (0.8 * (average + (levels - average) * contrast) / highlights).clamp(-0.1, 1.2)
        planes = ((exposed - self.mean) / self.deviation).permute(0, 3, 1, 2)
        colours = colour_histogram((levels / highlights).permute(0, 3, 1, 2))
        if not self._stages:
            summary = self.backbone(planes).float()
            return torch.cat([colours, summary], 1), torch.stack([summary, summary], 1)
        last, maps = self.backbone.forward_intermediates(planes, indices=self._stages, norm=True)
        # The backbone's own summary describes the surroundings as much as the thing.
        summary = self.backbone.forward_head(last, pre_logits=True).float()
        features = torch.cat([colours, summary, *(pooled(one, CENTRE)[:, 0] for one in maps)], 1)
        return features, pooled(maps[-1], STRIPS).unflatten(1, (2, -1)).flatten(2)

    def head(self, features: Tensor) -> Tensor:
        embedding = (features - self.centre) @ self.whitening
        length: Tensor = embedding.norm(dim=1, keepdim=True)
        return embedding / length

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.features(pixels))

    def with_edges(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Also how the left, top, right and bottom of the crop's box should move."""
        features, strips = self._describe(pixels)
        moves = ((strips - self.usual_strips)[:, None] * self.regression).sum(3).flatten(1)
        return self.head(features), moves - self.usual_overshoot

    @torch.no_grad()
    def fit_edges(self, crops: Pixels, moves: Floats) -> None:
        """By ridge regression. The backbone sees that a thing is cut off, where a finder did not."""
        strips = self._describe_all(crops)[1]
        wanted = torch.tensor(moves, device=strips.device)
        self.usual_strips, self.usual_overshoot = strips.mean(0), -wanted.mean(0)
        inputs = (strips - self.usual_strips).transpose(0, 1)  # by axis
        outputs = (wanted + self.usual_overshoot).unflatten(1, (2, 2)).permute(2, 0, 1)
        gram = inputs @ inputs.mT
        gram.diagonal(0, 1, 2).add_(gram.diagonal(0, 1, 2).mean() + 1e-6)
        self.regression = (
            (inputs.mT @ torch.linalg.solve(gram, outputs)).permute(2, 0, 1).contiguous()
        )

    @torch.no_grad()
    def features_of(self, crops: Pixels) -> Tensor:
        """They are remembered, since the head and then the bank are made from the same views."""
        if (key := digest(crops.tobytes())) not in self._known:
            self._known[key] = self._describe_all(crops)[0]
        return self._known[key]

    def _describe_all(self, crops: Pixels) -> list[Tensor]:
        with mixed_precision(device := self.centre.device):
            batches = [self._describe(b.to(device)) for b in torch.tensor(crops).split(_BATCH)]
        return [torch.cat(parts) for parts in zip(*batches, strict=True)]

    def forget(self) -> None:
        """For when the backbone's weights have changed."""
        self._known = {}

    @torch.no_grad()
    def embed(self, crops: Pixels) -> Floats:
        return np.asarray(self.head(self.features_of(crops)).cpu())

    def fit_head(self, classes: list[Tensor], strangers: Tensor) -> None:
        """Measures from the average stranger, and discounts the ways in which each class varies."""
        spreads = [part.var(0).sum().sqrt() for part in strangers.split(self._widths, 1)]
        # Each part of the features gets the same say, but for the colours.
        gains = torch.cat([(1 / s).expand(w) for s, w in zip(spreads, self._widths, strict=True)])
        gains[: len(COLOURS)] *= _COLOUR_WEIGHT
        residuals = torch.cat([features - features.mean(0) for features in classes]) * gains
        covariance = (residuals.T @ residuals / len(residuals)).double()
        covariance.diagonal().add_(_SHRINKAGE * covariance.diagonal().mean() + 1e-9)
        # The last factor keeps the embedding's squared length within FP16.
        factor = torch.linalg.cholesky(covariance * len(covariance))
        whitening = torch.linalg.solve_triangular(factor, gains.double().diag(), upper=False).T
        # What all the classes share, such as being real, is no evidence for one of them.
        shared = torch.stack([features.mean(0) for features in classes]).mean(0)
        self.centre = strangers.mean(0).lerp(shared, _TOWARDS_CLASSES)
        self.whitening = whitening.float().contiguous()

    def later_half(self) -> list[nn.Parameter]:
        """The early layers stay as they are: that halves the work, and keeps them general."""
        matcher = self.backbone.group_matcher(coarse=True)
        groups = list(group_parameters(self.backbone, matcher, return_values=True).values())
        return [parameter for group in groups[len(groups) // 2 :] for parameter in group]
