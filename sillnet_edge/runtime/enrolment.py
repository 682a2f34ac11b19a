"""Adds, extends and removes classes. Only the bank changes, so engines stay valid."""

import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from sillnet_edge.data.examples import (
    MAX_STORED_PHOTOS,
    MAX_STORED_UNKNOWN,
    Example,
    load_examples,
    photo_example,
    read_examples,
    store_examples,
)
from sillnet_edge.data.folders import UNKNOWN, pictures_under
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.kinds.lookup import enroller_of
from sillnet_edge.store.folder import Folder, Model, changing
from sillnet_edge.store.manifest import MAX_CLASSES, Kind, StoredClass
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.names import clean_name
from sillnet_edge.vision.io import require_rgb

logger = logging.getLogger(__name__)

_SAME_PICTURE = 0.95  # cosine
_MOST_WARNINGS = 10


def enroll(name: str, pictures: Sequence[Folder | Pixels], model: Folder = "model") -> Model:
    """Teach `name` from files, folders or RGB crops. The name "_unknown" teaches things to reject."""
    name = clean_name(name)
    examples = _gather(pictures, Model.open(model).manifest.kind)
    with changing(model) as change:
        before = Model.open(model)
        manifest, bank, enroller = before.manifest, Bank.load(before), enroller_of(before)
        entries = {entry.name: entry for entry in manifest.classes}
        if name == UNKNOWN:
            examples = load_examples(before, manifest.unknown) + examples
            bank = Bank(bank.classes, enroller.learn_unknown(examples))
            manifest = replace(
                manifest, unknown=store_examples(change, examples, MAX_STORED_UNKNOWN)
            )
        else:
            if name in entries:
                examples = load_examples(before, entries[name].pictures) + examples
            elif len(entries) >= MAX_CLASSES:
                raise InputError(f"a model holds at most {MAX_CLASSES} classes: remove one first")
            learnt = enroller.learn(examples)
            bank = Bank(bank.classes | {name: learnt}, bank.unknown)
            stored = store_examples(change, examples, MAX_STORED_PHOTOS)
            entries[name] = StoredClass(name, learnt.thresholds, stored)
        warn_of_twins(bank, [name] if name in entries else [])
        files = manifest.files | {
            "bank": change.add_arrays("bank", bank.arrays(), manifest.network)
        }
        return change.commit(replace(manifest, classes=list(entries.values()), files=files))


def remove_class(name: str, model: Folder = "model") -> Model:
    """Forget a class and its pictures. "_unknown" forgets the things taught to be rejected."""
    name = clean_name(name)
    Model.open(model)
    with changing(model) as change:
        before = Model.open(model)
        manifest, bank = before.manifest, Bank.load(before)
        if name == UNKNOWN:
            bank, manifest = Bank(bank.classes, bank.unknown[:0]), replace(manifest, unknown=[])
        elif name not in bank.classes:
            raise InputError(f"{model} has no class {name!r}: sillnet-edge info lists them")
        elif len(bank.classes) == 1:
            raise InputError(f"{name!r} is the only class in {model}: enroll another first")
        else:
            bank = Bank({k: v for k, v in bank.classes.items() if k != name}, bank.unknown)
        classes = [entry for entry in manifest.classes if entry.name != name]
        files = manifest.files | {
            "bank": change.add_arrays("bank", bank.arrays(), manifest.network)
        }
        return change.commit(replace(manifest, classes=classes, files=files))


def warn_of_twins(bank: Bank, involving: Sequence[str]) -> None:
    for _, first, second in bank.closest_pairs(_SAME_PICTURE, involving)[:_MOST_WARNINGS]:
        logger.warning(
            "%r and %r have the same or nearly the same picture, so they will be confused: "
            "remove one or, if they do differ, run sillnet-edge train",
            first,
            second,
        )
    for name, entry in bank.classes.items():
        if len(bank.unknown) and (bank.unknown @ entry.vectors.T).max() >= _SAME_PICTURE:
            logger.warning("%r was also taught as unknown, so it will often be rejected", name)


def _gather(pictures: Sequence[Folder | Pixels], kind: Kind) -> list[Example]:
    if isinstance(pictures, str | Path):
        pictures = [pictures]
    paths: list[Path] = []
    crops = []
    for picture in pictures:
        if isinstance(picture, str | Path):
            path = Path(picture)
            paths += pictures_under(path) if path.is_dir() else [path]
        else:
            crops.append(photo_example(require_rgb(picture), kind, enrolled=True))
    if not (paths or crops):
        raise InputError("there are no pictures to learn from: give a file, a folder or --camera")
    return read_examples(paths, kind, enrolled=True) + crops
