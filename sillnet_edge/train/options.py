"""What a training run was asked for, besides its pictures."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.errors import InputError
from sillnet_edge.store.atomic import read_versioned
from sillnet_edge.store.manifest import MAX_INPUT_SIZE, Jitter, Kind, Vector
from sillnet_edge.support import extras
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES

TUNED_FORMAT = 1
_SMALLEST_INPUT = 32


@dataclass(frozen=True)
class TrainOptions:
    preset: str | None = None
    base: Path | None = None
    backbone: str | None = None
    input_size: int | None = None
    steps: int | None = None
    seed: int = 0
    device: str = "auto"
    lighting: Lighting = field(default_factory=Lighting)
    reference_light: Vector | None = None
    tensorboard: Path | None = None

    def require_fit(self, kind: Kind) -> None:
        """An option that this kind would ignore is a mistake."""
        size = self.input_size
        if kind == "objects":
            extras.require("photos")
            if self.base or self.preset == "paper":
                raise InputError("--base and --preset are for drawings: give --kind symbols too")
            if size is not None and not _SMALLEST_INPUT <= size <= MAX_INPUT_SIZE:
                raise InputError(
                    f"the input size is {_SMALLEST_INPUT} to {MAX_INPUT_SIZE}, not {size}"
                )
        elif self.backbone or self.lighting.jitter:
            raise InputError("--backbone and --tuned are for photos: give --kind objects too")
        elif self.preset == "paper" and not self.base:
            raise InputError(
                "no weights ship for the paper preset: make them with pretrain --preset paper, "
                "and give them with --base"
            )
        elif not self.base and size not in (None, *INPUT_SIZES):
            raise InputError(f"the input size is {' or '.join(map(str, INPUT_SIZES))}, not {size}")


class JitterResult(Struct, frozen=True):
    """What `tune` found."""

    format: int
    jitter: Jitter  # the best of the trials
    jitter_accuracy: float
    vectors_accuracy: float
    photos: int  # that they were scored on
    trials: int

    @property
    def winner(self) -> Jitter | None:
        """The best of many trials is partly luck, so it must lead by more than a standard error."""
        accuracy = self.vectors_accuracy
        error = (accuracy * (1 - accuracy) / max(1, self.photos)) ** 0.5
        return self.jitter if self.jitter_accuracy > accuracy + error else None


def read_tuned(path: Path) -> JitterResult:
    if not path.is_file():
        raise InputError(f"there is no {path}: make it with sillnet-edge tune")
    return read_versioned(path, JitterResult, TUNED_FORMAT)


BACKBONE = "vit_small_patch14_dinov2.lvd142m"
