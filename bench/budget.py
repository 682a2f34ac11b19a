"""How much work the papers' tables get."""

from dataclasses import dataclass

from sillnet_edge.train.symbols.pretrain.recipe import Architecture, Recipe


@dataclass(frozen=True)
class Budget:
    name: str
    seeds: tuple[int, ...]
    paper: Recipe  # the separation phase of the published method
    paper_tuning: tuple[int, int, float]  # its augmentation phase: steps, batch and rate
    ours: Recipe  # pretraining for the ablations of our own additions
    repository_photos: int | None  # how many photos give the raw repository; None is all
    most_scored: int | None  # photos of a test set; None is all
    few_shot_images: int  # seen in training by each method
    episodes: int  # on which each is scored
    card_side: int  # the gray-card paper's networks: their input,
    card_images: int  # the pictures that each sees,
    card_trials: int  # and the trials of jitter


QUICK = Budget(
    name="quick",
    seeds=(0,),
    paper=Recipe(2400, 32, 0, architecture=Architecture("paper", 32, 0.16), adam_rate=1e-3),
    paper_tuning=(600, 32, 1e-3),
    ours=Recipe(900, 96, 1600),
    repository_photos=4000,
    most_scored=3000,
    few_shot_images=96_000,
    episodes=300,
    card_side=64,
    card_images=6400,
    card_trials=4,
)
FULL = Budget(
    name="full",
    seeds=(0, 1, 2),
    paper=Recipe.of("paper"),
    paper_tuning=(20_000, 16, 1e-4),
    ours=Recipe(),
    repository_photos=None,
    most_scored=None,
    few_shot_images=6_000_000,
    episodes=2000,
    card_side=224,
    card_images=150_000,
    card_trials=200,
)
BUDGETS = {budget.name: budget for budget in (QUICK, FULL)}
