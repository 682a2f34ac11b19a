"""Makes training pictures on several cores."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import cv2
import torch
from torch.utils.data import DataLoader

_Item = TypeVar("_Item")


def in_parallel(make: Callable[[int], _Item], count: int) -> Iterator[_Item]:
    """`make(0)`, `make(1)` and so on. With two cores, workers would only get in torch's way."""
    cores = torch.get_num_threads()
    return iter(
        DataLoader(
            range(count),  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=make,  # type: ignore[arg-type]
            num_workers=cores * (cores > 2),
            worker_init_fn=_use_one_thread,
        )
    )


def _use_one_thread(_: int) -> None:
    cv2.setNumThreads(0)
