"""The processes of a `torchrun` launch. Without one, there is a single worker."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn


@dataclass(frozen=True)
class Workers:
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """One worker logs and writes files."""
        return self.rank == 0

    def share(self, model: nn.Module) -> nn.Module:
        """Its gradients are averaged over the workers."""
        return nn.parallel.DistributedDataParallel(model) if self.count > 1 else model


@contextmanager
def joined(device: torch.device) -> Iterator[Workers]:
    if not distributed.is_torchelastic_launched():
        yield Workers()
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Workers(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
