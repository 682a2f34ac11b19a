"""Accuracy and "unknown", from one drawing per class and a default `train`."""

from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

import data
import numpy as np
from PIL import Image, ImageOps
from table import Table, percent
from workshop import Workshop

from sillnet_edge import Recognizer, enroll
from sillnet_edge.data.examples import read_example
from sillnet_edge.runtime.bank.prototypes import group_looks
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.evaluation.light_bands import highlights, light_bands
from sillnet_edge.runtime.kinds.symbols.kind import KIND as SYMBOLS
from sillnet_edge.runtime.kinds.symbols.panels import as_crop
from sillnet_edge.support.arrays import unit
from sillnet_edge.vision.io import read_rgb
from sillnet_edge.vision.resize import stretch

BTSC_MIXED = ["17", "24", "26", "27", "32", "35", "39", "45", "46"]
PHOTOS = {
    "gtsrb": "splits/unseen-photos/*/*",
    "gtsrb-seen": "gtsrb/test/*/*",
    "btsc": "btsc/test/*/*",
    "tt100k": "tt100k/photos/*/*",
    "logos": "logos/photos/*/*",
}


@cache
def photos(pattern: str, size: int, root: Path = data.ROOT) -> tuple[np.ndarray, np.ndarray]:
    paths = sorted(root.glob(pattern))
    return np.stack([stretch(read_rgb(p), size) for p in paths]), np.array(
        [p.parent.name for p in paths]
    )


@cache
def sign_free_crops(size: int) -> np.ndarray:
    """Twenty from each room that no training has seen."""
    random, crops = np.random.default_rng(0), []
    for path in sorted((data.SPLITS / "rooms-test").iterdir()):
        room = read_rgb(path)
        for side in random.integers(24, min(room.shape[:2]), 20):
            top, left = random.integers(np.array(room.shape[:2]) - side + 1)
            crops.append(stretch(room[top : top + side, left : left + side], size))
    return np.stack(crops)


def learn(enroller, examples):
    """A class's vectors, with no model folder."""
    embeddings = np.stack([enroller.embed_picture(e, len(examples)) for e in examples])
    looks = group_looks(embeddings, [example.drawn for example in examples])
    return enroller.fit(looks, lambda places: [examples[place] for place in places])


class Scored:
    """A model's embeddings of a set of photos, which any bank can judge; and its own, verified answers."""

    def __init__(self, model: Path, pattern: str, root: Path = data.ROOT) -> None:
        with Recognizer(model, backend="cpu") as recognizer:
            self.model, self.bank = recognizer.model, recognizer.engine.bank
            self.size = self.model.manifest.crop.size
            self.crops, self.truth = photos(pattern, self.size, root)
            self.embeddings = recognizer.engine.embed(self.crops)
        self._paths = sorted(root.glob(pattern))

    @cached_property
    def _readings(self):
        with Recognizer(self.model.folder, backend="cpu") as recognizer:
            chunks = (self._paths[start : start + 64] for start in range(0, len(self._paths), 64))
            return [
                r for chunk in chunks for r in recognizer.classify_many(list(map(read_rgb, chunk)))
            ]

    @cached_property
    def _false_names(self):
        with Recognizer(self.model.folder, backend="cpu") as recognizer:
            return [
                r.label is not None for r in recognizer.classify_many(sign_free_crops(self.size))
            ]

    def answers(self, bank: Bank | None = None) -> tuple[np.ndarray, np.ndarray]:
        matches = bank.judge_all(self.embeddings) if bank else self._readings
        return np.array([v.nearest for v in matches]), np.array([v.label or "" for v in matches])

    def right(self, bank: Bank | None = None) -> np.ndarray:
        return self.answers(bank)[0] == self.truth

    def row(self, keep=slice(None)) -> list[str]:
        nearest, label = (answer[keep] for answer in self.answers())
        truth = self.truth[keep]
        return [
            f"{len(truth):,}",
            percent(nearest == truth),
            percent(label == truth),
            percent(self._false_names),
            percent(self.answers(self.bank)[1][keep] == truth),
        ]


def one_shot(shop: Workshop) -> Table:
    gtsrb, btsc, tt100k, logos = (
        Scored(shop.model(n), PHOTOS[n]) for n in ("gtsrb", "btsc", "tt100k", "logos")
    )
    return [
        ["Photos", "Count", "Accuracy", "Recall", "False names", "Unverified recall"],
        ["GTSRB, 21 unseen classes, 43-way", *gtsrb.row()],
        ["The same, INT8", *Scored(shop.model("gtsrb", "int8"), PHOTOS["gtsrb"]).row()],
        ["TT100K, 92-way", *tt100k.row()],
        ["BTSC test split, 62-way", *btsc.row()],
        [
            "The same, without its mixed classes' photos",
            *btsc.row(~np.isin(btsc.truth, BTSC_MIXED)),
        ],
        ["Logos, 12-way", *logos.row()],
        [
            "Placards, 15-way",
            *Scored(shop.model("placards"), "placards/photos/*/*", shop.folder).row(),
        ],
    ]


def enrolment(shop: Workshop) -> Table:
    seen, unseen = data.gtsrb_classes("seen"), data.gtsrb_classes("unseen")
    model = shop.copy("gtsrb-seen")
    rejected = Scored(model, PHOTOS["gtsrb"]).answers()[1] == ""
    # Tracks of 30 frames show one sign, so teaching and scoring use different splits.
    taught = shop.copy("gtsrb-seen")
    enroll(
        "_unknown",
        [p for n in unseen for p in sorted((data.ROOT / "gtsrb/train" / n).iterdir())[15::30][:5]],
        taught,
    )
    after = Scored(taught, PHOTOS["gtsrb-seen"])
    is_seen = np.isin(after.truth, seen)
    for name in unseen:
        enroll(name, [data.ROOT / f"gtsrb/templates/{name}.png"], model, force=True)
    both = Scored(model, PHOTOS["gtsrb-seen"])
    return [
        ["Trained on GTSRB's 22 seen drawings", "Result"],
        ["Photos of the other 21 classes: rejected", percent(rejected)],
        [
            "With 5 photos of each taught as unknown: rejected (test split)",
            percent(after.answers()[1][~is_seen] == ""),
        ],
        [
            "Meanwhile, recall on the 22 (test split)",
            percent((after.answers()[1] == after.truth)[is_seen]),
        ],
        [
            "The other 21 enrolled: accuracy on them, 43-way",
            percent(Scored(model, PHOTOS["gtsrb"]).right()),
        ],
        [
            "Enrolled classes taken for trained ones (test split)",
            percent(np.isin(both.answers()[0], seen)[~is_seen]),
        ],
        [
            "Trained classes taken for enrolled ones (test split)",
            percent(np.isin(both.answers()[0], unseen)[is_seen]),
        ],
    ]


def few_photos(shop: Workshop) -> Table:
    model = shop.copy("btsc")
    table = [
        ["BTSC test split", "Accuracy", "Recall"],
        ["One drawing", *Scored(model, PHOTOS["btsc"]).row()[1:3]],
    ]
    for folder in sorted(path for path in (data.ROOT / "btsc/train").iterdir() if path.is_dir()):
        pictures = sorted(folder.iterdir())
        enroll(folder.name, pictures[:: max(1, len(pictures) // 5)][:5], model, force=True)
    return [
        *table,
        [
            "With 5 training photos enrolled for each class",
            *Scored(model, PHOTOS["btsc"]).row()[1:3],
        ],
    ]


def _on_white(drawing: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", drawing.size, "white"), drawing).convert("RGB")


def _without_white(drawing: Image.Image) -> Image.Image:
    rgba = np.array(drawing)
    rgba[rgba[..., :3].min(2) > 225, 3] = 0
    return Image.fromarray(rgba)


FORMS = {
    "As given: 256 px, transparent": (".png", lambda d: d),
    "On white": (".png", _on_white),
    "JPEG on white, with margins": (
        ".jpg",
        lambda d: _on_white(ImageOps.expand(d, (150, 60, 40, 90))),
    ),
    "White left transparent": (".png", _without_white),
    "32 px": (".png", lambda d: ImageOps.contain(d, (32, 32), Image.Resampling.LANCZOS)),
    "4,000 px": (".tiff", lambda d: ImageOps.contain(d, (4000, 4000), Image.Resampling.BILINEAR)),
}


def drawing_forms(shop: Workshop) -> Table:
    scored = Scored(shop.model("gtsrb-seen"), PHOTOS["gtsrb"])
    enroller, table = (
        SYMBOLS.enroller_on_site(scored.model),
        [["All 43 GTSRB drawings", "Accuracy"]],
    )
    for title, (suffix, change) in FORMS.items():
        classes, path = {}, shop.folder / f"form{suffix}"
        for template in sorted((data.ROOT / "gtsrb/templates").iterdir()):
            change(Image.open(template).convert("RGBA")).save(path)
            classes[template.stem] = learn(enroller, [read_example(path, drawn=True)])
        table.append([title, percent(scored.right(Bank(classes, scored.bank.unknown)))])
    return table


def repository(shop: Workshop) -> Table:
    """The bank with and without the repository, for renders that are lit and for plain drawings."""
    scored = Scored(shop.model("gtsrb-seen"), PHOTOS["gtsrb"])
    drawings = {
        p.stem: read_example(p, drawn=True)
        for p in sorted((data.ROOT / "gtsrb/templates").iterdir())
    }
    bands = defaultdict(list)
    for index, (crop, truth) in enumerate(zip(scored.crops, scored.truth, strict=True)):
        brightness, cast = light_bands(crop, highlights(drawings[truth].pixels))
        for name, belongs in (
            ("All", True),
            ("Very dark", brightness == "very dark"),
            ("Strong cast", cast == "strong"),
        ):
            bands[name] += [index] * belongs
    enroller = SYMBOLS.enroller_on_site(scored.model)
    table = [
        ["A class is the mean of", *(f"{name} ({len(rows):,})" for name, rows in bands.items())]
    ]
    with Recognizer(scored.model.folder, backend="cpu") as recognizer:
        rendered = {name: enroller.sample([drawing], 96, 0) for name, drawing in drawings.items()}
        plain = {
            name: as_crop(drawing, scored.size)[None].repeat(96, 0)
            for name, drawing in drawings.items()
        }
        for title, crops, embed in (
            ("The plain drawing", plain, lambda c: recognizer.engine.embed(c[:1])),
            ("The same, mixed with the repository", plain, enroller.embed),
            ("Rendered copies", rendered, recognizer.engine.embed),
            ("The same, mixed with the repository (the default)", rendered, enroller.embed),
        ):
            vectors = np.stack([unit(embed(copies).mean(0)) for copies in crops.values()])
            right = np.array(list(crops))[(scored.embeddings @ vectors.T).argmax(1)] == scored.truth
            table.append([title, *(percent(right[rows]) for rows in bands.values())])
    return table
