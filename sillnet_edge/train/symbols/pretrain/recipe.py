"""Settings that the command line needs without loading torch."""

from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from typing import NamedTuple

from sillnet_edge.errors import InputError

INPUT_SIZES = (48, 96)
PRESETS = ("default", "paper")
_PAPER_EPOCHS = 300


class Schedule(NamedTuple):
    """A run that trains a finder or the verifier."""

    steps: int
    batch: int
    families: int  # of generated symbols; or for the things' finder, how many solids
    seed: int = 0


FINDER = Schedule(12_000, 192, 6000)
VERIFIER = Schedule(16_000, 512, 8000)


@dataclass(frozen=True)
class Architecture:
    preset: str = "default"
    size: int = INPUT_SIZES[0]  # of the input in pretraining
    width: float = 1.0  # a share of the published network's channels

    @property
    def published(self) -> bool:
        return self.preset == "paper"


@dataclass(frozen=True)
class Recipe:
    """A pretraining run. docs/model-card.md says which made the shipped base."""

    steps: int | None = 25_000  # None is the paper's 300 epochs
    batch: int = 192
    symbols: int = 16_000  # how many to generate
    seed: int = 0
    architecture: Architecture = Architecture()
    adam_rate: float | None = None  # plain Adam at a constant rate, in place of Muon
    start: Path | None = None  # a base to carry on from, in place of random weights
    without: tuple[str, ...] = ()  # loss terms to leave out, for ablations

    @classmethod
    def of(
        cls,
        preset: str,
        steps: int | None = None,
        batch: int | None = None,
        symbols: int | None = None,
        seed: int = 0,
        start: Path | None = None,
    ) -> "Recipe":
        """A preset's recipe, with whatever is given in place of its own values."""
        paper = cls(None, 16, 0, architecture=Architecture("paper", 64), adam_rate=1e-4)
        recipe = paper if require_preset(preset) == "paper" else cls()
        return replace(
            recipe,
            steps=steps or recipe.steps,
            batch=batch or recipe.batch,
            symbols=recipe.symbols if symbols is None else symbols,
            seed=seed,
            start=start,
        )

    def length(self, photos: int) -> int:
        return self.steps or ceil(_PAPER_EPOCHS * photos / self.batch)

    def identity(self) -> str:
        """What must not change when a run is resumed. Its length may."""
        preset = " --preset paper" * self.architecture.published
        return f"--batch {self.batch} --symbols {self.symbols} --seed {self.seed}{preset}"


def require_preset(name: str) -> str:
    if name not in PRESETS:
        raise InputError(f"{name!r} is not a preset: use {' or '.join(PRESETS)}")
    return name
