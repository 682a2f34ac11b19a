"""Tables 1 to 7 of the Sill-Net paper, and the ablations of what this project adds to it."""

from dataclasses import replace
from functools import cache

import data
from accuracy import PHOTOS, Scored
from laboratory import (
    DEVICE,
    Task,
    nearest_neighbour_accuracy,
    pretrained,
    raw_repository,
    tuned_accuracy,
)
from table import NOT_RUN, Table, over_seeds
from workshop import Workshop, command

from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.runtime.bank.repository import features_to_bytes, select_centres
from sillnet_edge.train import dataset
from sillnet_edge.train.symbols.base import SHIPPED, Base
from sillnet_edge.train.symbols.finetune import ClassPictures, FinetuneSettings, augment
from sillnet_edge.train.symbols.paper.templates import PAPER_PROCESSING, TemplateProcessing
from sillnet_edge.train.symbols.render.renderer import Renderer

_UNSEEN = tuple(data.gtsrb_classes("unseen")) if (data.ROOT / "gtsrb").exists() else ()
GTSRB = Task("gtsrb/templates", PHOTOS["gtsrb"], _UNSEEN)
# Choices are made on this one, which no headline figure uses.
DEVELOPMENT = Task("btsc/templates", "btsc/train/*/*")


def table1(shop: Workshop) -> Table:
    table = [["Trained on all photos", "Paper", "Default `train`", "Time"]]
    for name, title, paper in (("gtsrb", "GTSRB", "99.68"), ("btsc", "BTSC", "98.97")):
        model = shop.folder / f"{name}-all-photos"
        if not model.exists():
            seconds = command("train", data.SPLITS / f"{name}-all", "-m", model).seconds
            model.with_suffix(".cost").write_text(str(seconds))
        scored = Scored(model, f"{name}/test/*/*")
        accuracy = scored.right(scored.bank).mean()
        minutes = float(model.with_suffix(".cost").read_text()) / 60
        table.append([title, paper, f"{100 * accuracy:.2f}", f"{minutes:.0f} min"])
    return table


@cache
def _published(
    shop: Workshop,
    task: Task = GTSRB,
    source: str = "gtsrb-photos",
    without: tuple[str, ...] = (),
    steps: tuple[str, ...] = PAPER_PROCESSING,
    mixed: bool = True,
    centres: int | None = None,
    interpolated: bool = False,
) -> str:
    """The published method, from the photos in `source` and with no generated symbols."""

    def run(seed: int) -> float:
        recipe = replace(shop.budget.paper, seed=seed, without=without)
        base = pretrained(shop, source, recipe)
        repository = raw_repository(shop, base, source, recipe)
        if centres:
            repository = features_to_bytes(select_centres(repository / 255.0, seed, centres))
        length, batch, rate = shop.budget.paper_tuning
        tuning = replace(
            FinetuneSettings.of(recipe.architecture, recipe.architecture.size, 0),
            **{"steps": length, "batch": batch, "rate": rate},
            **{"mixed_share": float(mixed), "interpolated": interpolated},
        )
        augmenter = TemplateProcessing(recipe.architecture.size, steps)
        return tuned_accuracy(
            shop, replace(base, repository=repository), task, augmenter, tuning, seed
        )

    return over_seeds(run, shop.budget.seeds)


def _default(
    shop: Workshop, task: Task, augmenter=None, base: Base | None = None, **changes
) -> str:
    def run(seed: int) -> float:
        start = base or Base.load(SHIPPED)
        tuning = replace(FinetuneSettings(), **changes)
        return tuned_accuracy(shop, start, task, augmenter or Renderer(48), tuning, seed)

    return over_seeds(run, shop.budget.seeds)


def tables2to4(shop: Workshop) -> Table:
    btsc = Task("btsc/templates", "splits/btsc-unseen/*/*", tuple(data.btsc_classes("unseen")))
    rows = (
        ("GTSRB → GTSRB, 21-way", "97.60 / 94.53", "gtsrb-photos", GTSRB),
        ("The same, 43-way", "", "gtsrb-photos", replace(GTSRB, only=())),
        ("GTSRB → TT100K †", "95.59 / 56.09", "gtsrb-photos", _original("tt100k")),
        ("BTSC → BTSC †", "93.25 / 89.67", "btsc-seen", btsc),
        ("CTSD → CTSD", "93.53 / 69.43", "ctsd-seen", _original("ctsd", "splits/ctsd-unseen")),
        ("Belga → Flickr32", "65.21 / 45.62", "belga-all", _original("flickr32")),
        ("Belga → TopLogo", "84.43 / 39.75", "belga-all", _original("toplogo")),
        ("GTSRB → Flickr32", "69.75 / 38.94", "gtsrb-photos", _original("flickr32")),
        ("GTSRB → TopLogo", "69.46 / 25.47", "gtsrb-photos", _original("toplogo")),
        ("GTSRB → Flickr Logos 27 †", "", "gtsrb-photos", _original("logos")),
    )
    table = [["Scenario", "Paper: classifier / NN", "Its method, here", "With NN", "Our default"]]
    for title, paper, source, task in rows:
        if not ((data.ROOT / task.templates).exists() and (data.SPLITS / source).exists()):
            table.append([title, paper, NOT_RUN, "", ""])
            continue

        def nearest(seed: int, source=source, task=task) -> float:
            base = pretrained(shop, source, replace(shop.budget.paper, seed=seed))
            return nearest_neighbour_accuracy(shop, base, task)

        ours = _published(shop, task, source), over_seeds(nearest, shop.budget.seeds)
        table.append([title, paper, *ours, _default(shop, task)])
    return table


def _original(name: str, photos: str | None = None) -> Task:
    return Task(f"{name}/templates", f"{photos or name + '/photos'}/*/*")


def _placards(shop: Workshop) -> Task:
    return Task("placards/drawings", "placards/photos/*/*", root=shop.folder)


def table5(shop: Workshop) -> Table:
    return [
        ["GTSRB → GTSRB", "Paper", "Here"],
        ["The full method", "97.60", _published(shop, GTSRB, "gtsrb-photos")],
        ["Without the exchange", "48.10", _published(shop, without=("exchange",))],
        ["Without matching", "54.27", _published(shop, without=("matching",))],
        ["Without reconstruction", "80.74", _published(shop, without=("template",))],
        ["Without the illumination constraint", "90.73", _published(shop, without=("pida",))],
        ["Without template processing", "80.19", _published(shop, steps=())],
        ["Without the repository", "", _published(shop, mixed=False)],
    ]


def table6(shop: Workshop) -> Table:
    papers = {"warp": "41.11", "crop": "31.14", "rotate": "26.60", "flip": "21.61"}
    papers |= {"enhance": "34.10", "blur": "34.84"}
    return [
        ["The only augmentation", "Paper", "Here"],
        ["None", "", _published(shop, steps=(), mixed=False)],
        *(
            [s.capitalize(), p, _published(shop, steps=(s,), mixed=False)]
            for s, p in papers.items()
        ),
        ["All six", "53.44", _published(shop, steps=tuple(papers), mixed=False)],
        ["The repository", "80.19", _published(shop, steps=())],
    ]


def table7(shop: Workshop) -> Table:
    table = [["Repository", "Paper: selected / interpolated", "Selected", "Interpolated"]]
    for count, paper in ((100, "85.36 / 91.12"), (1000, "90.40 / 97.62")):
        ours = (_published(shop, centres=count, interpolated=blend) for blend in (False, True))
        table.append([f"{count:,} centres", paper, *ours])
    return [*table, ["Raw", "97.60", _published(shop, GTSRB, "gtsrb-photos"), ""]]


def additions_to_tuning(shop: Workshop) -> Table:
    variants = {
        "The default": {},
        "No tuning": {"steps": 0},
        "The paper's template processing, not our renderer": {"copier": TemplateProcessing(48)},
        "No illumination vectors": {"cast_share": 0.0},
        "No repository": {"mixed_share": 0.0},
        "No extra turns for look-alikes": {"look_alike_share": 0.0},
    }
    return [
        ["`train` from the shipped base", "BTSC training photos", "GTSRB unseen, 21-way"],
        *(
            [title, *(_default(shop, task, **changes) for task in (DEVELOPMENT, GTSRB))]
            for title, changes in variants.items()
        ),
    ]


def additions_on_hard_cases(shop: Workshop) -> Table:
    variants = {
        "The default": {},
        "No tuning": {"steps": 0},
        "No extra turns for look-alikes": {"look_alike_share": 0.0},
    }
    tasks = (_placards(shop), _original("logos"))
    return [
        ["`train` from the shipped base", "Placards, at 48 px", "Logos"],
        *([title, *(_default(shop, task, **v) for task in tasks)] for title, v in variants.items()),
    ]


def anchors(shop: Workshop) -> Table:
    """They are there for classes enrolled later, so those are what is scored."""
    base, enrolled = Base.load(SHIPPED), (replace(GTSRB, only=()), _original("logos"))
    table = [["Tuned on", "Anchors", "Then enrolled: GTSRB unseen, 43-way", "Logos"]]
    for title, folder in (("22 drawings", "seen-drawings"), ("BTSC's photos", "btsc-all")):
        classes = list(dataset.from_folder(data.SPLITS / folder, "symbols").classes.values())
        usual = FinetuneSettings.of(base.architecture, 48, sum(map(len, classes)) - len(classes))
        for tuning in (usual, replace(usual, anchors=0)):
            pictures = ClassPictures(classes, Renderer(48), DEVICE)
            after = replace(base, network=augment(base, pictures, tuning, Lighting(), 0).network)
            scores = (_default(shop, task, base=after, steps=0) for task in enrolled)
            table.append([title, "yes" if tuning.anchors else "no", *scores])
    return table


def additions_to_pretraining(shop: Workshop) -> Table:
    variants = {
        "The default recipe": {},
        "No generated symbols": {"symbols": 0},
        "No loss on the transformer's pose": {"without": ("placement",)},
        "No photo reconstruction": {"without": ("photo",)},
    }

    def row(changes: dict, task: Task) -> str:
        def run(seed: int) -> float:
            base = pretrained(shop, "gtsrb-photos", replace(shop.budget.ours, seed=seed, **changes))
            return tuned_accuracy(shop, base, task, Renderer(48), FinetuneSettings(steps=0), seed)

        return over_seeds(run, shop.budget.seeds)

    tasks = (DEVELOPMENT, GTSRB, _placards(shop), _original("logos"))
    return [
        ["`pretrain`, with no tuning", "BTSC training photos", "GTSRB unseen", "Placards", "Logos"],
        *([title, *(row(v, task) for task in tasks)] for title, v in variants.items()),
    ]
