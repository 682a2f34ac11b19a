"""Rewrites a transformer into fewer operators with the same result.

With so few tokens, the small operators between the matrix products take much of the time.
"""

from typing import Any

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn


class _Gelu(nn.Module):
    """In the order of operations that ONNX Runtime fuses. The exporter's own is another."""

    def forward(self, values: Tensor) -> Tensor:
        return values * (torch.erf(values / 2**0.5) + 1) * 0.5


@torch.no_grad()
def streamline(network: nn.Module) -> None:
    blocks: list[Any] = [module for module in network.modules() if type(module) is Block]
    for block in blocks:
        block.attn.fused_attn = False  # exported, the fused form is the longer one
        if type(block.mlp.act) is nn.GELU and block.mlp.act.approximate == "none":
            block.mlp.act = _Gelu()
        for name, layer in (("ls1", block.attn.proj), ("ls2", block.mlp.fc2)):
            if (scale := getattr(getattr(block, name), "gamma", None)) is not None:
                layer.weight *= scale[:, None]
                layer.bias *= scale
                setattr(block, name, nn.Identity())
