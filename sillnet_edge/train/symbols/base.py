"""A base: the pretrained network, with the features that stand in for the user's photos."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from safetensors.torch import save
from torch import nn

from sillnet_edge.errors import InputError
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.train.common.weights import half_precision, read_tensors
from sillnet_edge.train.symbols.network import Reconstructors, SillNet
from sillnet_edge.train.symbols.paper.presets import make_network
from sillnet_edge.train.symbols.pretrain.recipe import Architecture
from sillnet_edge.train.symbols.shipped import BASE

SHIPPED = BASE


@dataclass
class Base:
    architecture: Architecture
    network: SillNet
    reconstructors: Reconstructors
    repository: Pixels  # illumination features
    anchors: Pixels  # mixed features of generated symbols that are nobody's class
    backgrounds: Pixels  # mixed features of crops with no symbol

    @classmethod
    def load(cls, path: Path) -> "Base":
        try:
            tensors, metadata = read_tensors(path)
            architecture = msgspec.json.decode(
                metadata.get("architecture", "{}"), type=Architecture
            )
            network = make_network(architecture, architecture.size).eval()
            arrays = (tensors.pop(key).numpy() for key in _ARRAYS.values())
            base = cls(architecture, network, Reconstructors().eval(), *arrays)
            base.modules().load_state_dict(tensors)
        except (KeyError, RuntimeError, msgspec.DecodeError):
            raise InputError(f"{path} is not a base: make one with sillnet-edge pretrain") from None
        return base

    def to_bytes(self) -> bytes:
        arrays = {key: torch.from_numpy(getattr(self, name)) for name, key in _ARRAYS.items()}
        metadata = {"architecture": msgspec.json.encode(self.architecture).decode()}
        return save(half_precision(self.modules()) | arrays, metadata)

    def modules(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "reconstructors": self.reconstructors})


# Each field and its key in the file.
_ARRAYS = {"repository": "repository", "anchors": "strangers", "backgrounds": "backgrounds"}
