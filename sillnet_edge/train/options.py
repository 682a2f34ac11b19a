"""What a training run was asked for, besides its pictures."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import Struct

from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.kinds.interface import Kind
from sillnet_edge.store.atomic import read_versioned
from sillnet_edge.store.manifest import (
    MAX_INPUT_SIZE,
    Jitter,
    KindName,
    Manifest,
    StoredOptions,
    Vector,
)
from sillnet_edge.support import extras
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES

logger = logging.getLogger(__name__)

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
TUNED_FORMAT = 1
_SMALLEST_INPUT = 32


@dataclass(frozen=True)
class TrainOptions:
    kind: KindName | None = None  # if it was asked for by name
    preset: str | None = None
    base: Path | None = None
    backbone: str | None = None
    input_size: int | None = None
    steps: int | None = None
    any_rotation: bool = False
    width: float | None = None
    seed: int = 0
    device: str = "auto"
    lighting: Lighting = field(default_factory=Lighting)
    reference_light: Vector | None = None
    tensorboard: Path | None = None

    @property
    def asks_for_tuning(self) -> bool:
        """For symbols, which are otherwise tuned only if that would help."""
        is_large = self.input_size not in (None, INPUT_SIZES[0])
        return bool(self.steps or self.base or self.tensorboard or is_large)

    def to_store(self) -> StoredOptions:
        return StoredOptions(self.kind, self.input_size, self.steps, self.any_rotation, self.width)

    def repeating(self, manifest: Manifest, given: Collection[str]) -> "TrainOptions":
        """With the options that made `manifest`, except for those named in `given`."""
        made, stored = manifest.made, manifest.options
        for option in ("base", "backbone"):
            if (own := made.get(f"own_{option}")) and option not in given:
                raise InputError(
                    f"the model was trained from {own}: give it again with --{option}, "
                    "or give --drop-options"
                )
        backbone, seed = made.get("backbone"), made.get("seed")
        # The folder may be a stranger's, and a backbone can also be a path or an address.
        if backbone and "backbone" not in given and not re.fullmatch(r"\w[\w.-]*", str(backbone)):
            raise InputError("the model does not name a timm backbone: give one with --backbone")
        is_same_network = self.backbone in (None, backbone) or "own_backbone" in made
        earlier: dict[str, Any] = {
            "backbone": None if backbone == BACKBONE else backbone,
            "input_size": stored.input_size if is_same_network else None,
            "steps": stored.steps,
            "any_rotation": stored.any_rotation or None,
            "width": stored.width,
            "seed": seed if isinstance(seed, int) and 0 < seed < 2**31 else None,
            "reference_light": manifest.reference_light,
            "jitter": manifest.jitter,
        }
        repeated = {k: v for k, v in earlier.items() if v is not None and k not in given}
        if repeated:
            names = ", ".join(name.replace("_", " ") for name in repeated)
            logger.info("Keeping the model's %s; --drop-options starts afresh", names)
        lighting = replace(self.lighting, jitter=repeated.pop("jitter", self.lighting.jitter))
        return replace(self, lighting=lighting, **repeated)

    def require_fit(self, kind: Kind) -> None:
        """An option that this kind would ignore is a mistake."""
        size = self.input_size
        require_device(self.device)
        if not kind.from_drawings:
            if self.base or self.preset == "paper" or self.width:
                raise InputError(
                    "--base, --preset and --width are for drawings: give --kind symbols too"
                )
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
        if self.asks_for_tuning or not kind.from_drawings:
            extras.require(kind.extra)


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


def require_device(name: str) -> None:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"{name!r} is not a device: use auto, cpu or cuda")


def read_tuned(path: Path) -> JitterResult:
    if not path.is_file():
        raise InputError(f"there is no {path}: make it with sillnet-edge tune")
    return read_versioned(path, JitterResult, TUNED_FORMAT)
