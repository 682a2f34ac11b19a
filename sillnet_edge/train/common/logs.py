"""Training curves, for TensorBoard."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from torch import Tensor

Log = Callable[[int, Mapping[str, Tensor | float]], None]
_EVERY = 10  # steps; reading a value waits for the GPU


def no_log(step: int, values: Mapping[str, Tensor | float]) -> None:
    pass


@contextmanager
def open_log(folder: Path | None) -> Iterator[Log]:
    if folder is None:
        yield no_log
        return
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder)) as writer:

        def log(step: int, values: Mapping[str, Tensor | float]) -> None:
            if step <= _EVERY or step % _EVERY == 0:
                for name, value in values.items():
                    writer.add_scalar(name, value, step)

        yield log
