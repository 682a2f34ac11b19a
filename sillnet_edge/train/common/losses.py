"""The losses of the separation and augmentation phases."""

import torch
import torch.nn.functional as F
from torch import Tensor

_COSINE_SCALE = 28.0
_COSINE_MARGIN = 0.15


def classification_loss(embeddings: Tensor, class_vectors: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy (equations 3 and 10) on cosines, with a margin that keeps classes apart."""
    scales = _COSINE_SCALE * class_vectors.square().sum(1).rsqrt()
    logits = (embeddings @ class_vectors.T).float() * scales
    margin = torch.full_like(logits[:, :1], -_COSINE_SCALE * _COSINE_MARGIN)
    return F.cross_entropy(logits.scatter_add(1, labels[:, None], margin), labels)


def matching_loss(semantic: Tensor, template_semantic: Tensor, mask: Tensor) -> Tensor:
    """Equation 4, inside the template's outline."""
    return (mask * (semantic - template_semantic).square()).mean()


def reconstruction_loss(logits: Tensor, template: Tensor, mask: Tensor) -> Tensor:
    """Equation 5, inside the template's outline."""
    return F.binary_cross_entropy_with_logits(logits.float(), template.clamp(0, 1), mask)


def pida(illumination: Tensor, labels: Tensor) -> Tensor:
    """Equation 6: how far illumination features lie from their class's mean. Maximise it."""
    flat = illumination.flatten(1).float()
    same_class = (labels[:, None] == labels).float()
    spread = flat - same_class @ flat / same_class.sum(1, keepdim=True)
    # A distance, not its square, whose gradient fades as the features collapse to a constant.
    return (spread.square().mean(1) + 1e-6).sqrt().mean()
