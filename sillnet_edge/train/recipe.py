"""Settings that the command line needs without loading torch."""

from dataclasses import dataclass

INPUT_SIZES = (48, 96)
FINDER_STEPS = 6000


@dataclass(frozen=True)
class Recipe:
    """A pretraining run. The defaults made the shipped base."""

    steps: int = 25_000
    batch: int = 192
    symbols: int = 16_000
    seed: int = 0

    def identity(self) -> str:
        """What must not change when a run is resumed. Its length may."""
        return f"--batch {self.batch} --symbols {self.symbols} --seed {self.seed}"
