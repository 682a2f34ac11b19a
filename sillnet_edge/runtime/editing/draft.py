"""A model's pictures while they are being changed, and the bank that is derived from them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sillnet_edge.data.examples import Example, identified, load_examples, store_examples
from sillnet_edge.errors import InputError
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.bank.prototypes import Look, covering, group_looks, misfiled
from sillnet_edge.runtime.bank.scoring import Bank, ClassVectors
from sillnet_edge.runtime.kinds.interface import Enroller
from sillnet_edge.store.change import Change
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import MAX_CLASSES, StoredClass, StoredPicture, picture_id
from sillnet_edge.support.arrays import Floats, unit
from sillnet_edge.support.names import UNKNOWN
from sillnet_edge.support.progress import track

logger = logging.getLogger(__name__)

# Photos of one class. Those from DATA and those taught on site never compete for room.
MOST_FROM_DATA, MOST_FROM_SITE, MOST_UNKNOWN = 256, 128, 1024
_SAME_UNKNOWN = 0.8  # a cosine
_UNKNOWN_AMONG = 12  # a thing to reject gets as many views as one of this many pictures

Check = Callable[[Sequence[Example], Floats], None]


class Settings(NamedTuple):
    """What `enroll` can set for one class. None leaves it as it is."""

    any_rotation: bool | None = None
    width: float | None = None


def _moved(picture: StoredPicture, name: str, home: str) -> StoredPicture:
    """One from DATA remembers its class there, so that a retrain can repeat the rename."""
    if picture.enrolled or name == home:
        return picture
    return replace(picture, filed_as=picture.filed_as or name)


class Draft:
    """A class that is not touched keeps its vectors, so an old folder scores as it did."""

    def __init__(self, change: Change, model: Model, enroller: Enroller | None = None) -> None:
        """`model`'s files are in the change's folder. With no bank yet, it starts empty."""
        self._change, self._model, manifest = change, model, model.manifest
        self.pictures = {name: list(own) for name, own in manifest.pictures().items()}
        self.entries = {entry.name: entry for entry in manifest.classes}
        self.removed = list(manifest.removed)
        self.vectors: dict[str, ClassVectors] = {}
        self._embeddings: dict[str, Floats] = {}
        if enroller:
            self.enroller = enroller
        if "bank" in manifest.files:
            bank = Bank.load(model)
            self.vectors, self._unknown = dict(bank.classes), bank.unknown
        else:
            self._unknown = self.enroller.backgrounds[:0]
        if "embeddings" in manifest.files:
            stored = model.read_arrays("embeddings")
            ids = (f"{number:010x}" for number in stored["ids"].tolist())
            self._embeddings = dict(zip(ids, stored["vectors"], strict=True))

    @cached_property
    def enroller(self) -> Enroller:
        return kinds.of(self._model.manifest).enroller_on_site(self._model)

    @property
    def bank(self) -> Bank:
        may_turn = [
            name for name in self.vectors if self._model.manifest.may_turn(self._entry(name))
        ]
        return Bank(self.vectors, self._unknown, may_turn=may_turn)

    def configure(self, settings: Mapping[str, Settings]) -> None:
        for name in settings.keys() & self.vectors.keys():
            given = {k: v for k, v in settings[name]._asdict().items() if v is not None}
            self.entries[name] = replace(self._entry(name), **given)

    def _entry(self, name: str) -> StoredClass:
        return self.entries.get(name) or StoredClass(name, [], [])

    def require_class(self, name: str) -> None:
        if name not in self.vectors:
            raise InputError(
                f"{self._change.folder} has no class {name!r}: sillnet-edge info lists them"
            )

    def known_embeddings(self, name: str) -> Floats:
        """Of the class's pictures in use. Formats 1 and 2 store none."""
        known = [self._embeddings[p.id] for p in self._in_use(name) if p.id in self._embeddings]
        return np.stack(known) if known else self._unknown[:0]

    def add(self, name: str, examples: Sequence[Example], check: Check | None = None) -> None:
        """`check` sees the pictures and their embeddings, and may refuse them by raising."""
        if name not in self.pictures and len(self.vectors) >= MAX_CLASSES:
            raise InputError(f"a model holds at most {MAX_CLASSES} classes: remove one first")
        self._catch_up(name)
        own = self.pictures.setdefault(name, [])
        examples = list({e.id: e for e in self._with_free_ids(name, examples)}.values())
        embeddings = self._embed(name, examples, len(own) + len(examples))
        if check:
            check(examples, embeddings)
        self._embeddings.update(zip((e.id for e in examples), embeddings, strict=True))
        kept = self._within_limits(name, [*own, *examples])
        for picture in store_examples(self._change, [e for e in examples if e.id in kept]):
            if twin := next((p for p in own if p.file == picture.file), None):
                # Taught again, it counts as taught on site, and is no longer left out.
                own[own.index(twin)] = replace(
                    twin,
                    enrolled=twin.enrolled or picture.enrolled,
                    status=picture.status,
                    shape=picture.shape,
                    length=picture.length or twin.length,
                )
            else:
                own.append(picture)
        self.pictures[name] = [picture for picture in own if picture.id in kept]
        self.removed = [gone for gone in self.removed if gone not in kept]
        self.derive(name)

    def remove(self, pictures: Iterable[StoredPicture]) -> None:
        gone = {picture.id for picture in pictures}
        self.refile(lambda home, picture: None if picture.id in gone else home)

    def rename(self, name: str, new: str) -> None:
        """If `new` is a class already, the two merge."""
        self.refile(lambda home, _: new if home == name else home)

    def refile(self, home_of: Callable[[str, StoredPicture], str | None]) -> None:
        """Move each picture to the class that `home_of` gives, or drop it. An empty class goes."""
        moves = {
            name: {home_of(name, picture) for picture in own}
            for name, own in self.pictures.items()
            if own
        }
        arrivals = Counter(home for homes in moves.values() for home in homes)
        # A class that moves whole, to a name of its own, keeps its vectors.
        whole = {
            name: home
            for name, (home, *others) in moves.items()
            if not others and (home is None or arrivals[home] == 1)
        }
        for name in moves.keys() - whole.keys():
            self._catch_up(name)
        filed: dict[str, list[StoredPicture]] = {UNKNOWN: []}
        for name, own in self.pictures.items():
            for picture in own:
                if home := home_of(name, picture):
                    filed.setdefault(home, []).append(_moved(picture, name, home))
        stays = {name: name for name in self.vectors if name not in whole.values()}
        homes = {name: home for name in self.vectors if (home := whole.get(name, stays.get(name)))}
        self.vectors = {home: self.vectors[name] for name, home in homes.items() if home in filed}
        entries = {home: self.entries[name] for name, home in homes.items() if name in self.entries}
        self.entries, self.pictures = entries, filed
        for name in [name for name in filed if name not in whole.values()]:
            self.derive(name)

    def derive(self, name: str) -> None:
        """The class's bank vectors, from its pictures' embeddings alone."""
        if name == UNKNOWN:
            means = [look.mean for look in self._looks(name)]
            self._unknown = unit(np.stack(means)) if means else self._unknown[:0]
        elif self._in_use(name):
            self.vectors[name] = self.enroller.fit(self._looks(name), partial(self._load, name))
        else:
            for table in (self.vectors, self.pictures, self.entries):
                table.pop(name, None)

    def exclude_misfiled(self, names: Iterable[str]) -> None:
        """One photo in the wrong class starts a look of its own, which takes the right class's photos."""
        classes = list(self.vectors)
        leading = np.stack([entry.vectors[0] for entry in self.vectors.values()])
        for name in names:
            used, looks = self._in_use(name), self._looks(name)
            strays: set[str] = set()
            for look, other in misfiled(
                self.vectors[name].vectors, leading, classes.index(name)
            ).items():
                members = [used[place] for place in looks[look].members]
                if all(not p.drawn and p.status == "used" for p in members):
                    strays.update(picture.id for picture in members)
                    logger.warning(
                        "Some photos of %r look like %r, so they are left out", name, classes[other]
                    )
            if strays:
                self.pictures[name] = [
                    replace(p, status="excluded") if p.id in strays else p
                    for p in self.pictures[name]
                ]
                self.derive(name)

    def to_model(self) -> Model:
        """With its files written, but not yet committed."""
        manifest, change = self._model.manifest, self._change
        ids = [p.id for own in self.pictures.values() for p in own if p.id in self._embeddings]
        embeddings: dict[str, NDArray[Any]] = {
            "ids": np.array([int(one, 16) for one in ids], np.int64),
            "vectors": np.array([self._embeddings[one] for one in ids], np.float32),
        }
        files = manifest.files | {
            "bank": change.add_arrays("bank", self.bank.arrays(), manifest.network),
            "embeddings": change.add_arrays("embeddings", embeddings, manifest.network),
        }
        classes = [
            replace(
                self._entry(name),
                name=name,
                thresholds=vectors.thresholds,
                pictures=self.pictures[name],
                verified=list(vectors.verified),
            )
            for name, vectors in self.vectors.items()
        ]
        unknown = self.pictures[UNKNOWN]
        manifest = replace(
            manifest, classes=classes, unknown=unknown, files=files, removed=self.removed
        )
        return Model(change.folder, manifest)

    def commit(self, action: str) -> Model:
        return self._change.commit(self.to_model().manifest, action)

    def _in_use(self, name: str) -> list[StoredPicture]:
        return [picture for picture in self.pictures[name] if picture.status != "excluded"]

    def _load(self, name: str, places: Sequence[int]) -> list[Example]:
        used = self._in_use(name)
        return load_examples(self._model, [used[place] for place in places])

    def _looks(self, name: str) -> list[Look]:
        if not (drawn := [picture.drawn for picture in self._in_use(name)]):
            return []
        limits = (_SAME_UNKNOWN, len(drawn)) if name == UNKNOWN else ()
        return group_looks(self.known_embeddings(name), drawn, *limits)

    def _embed(self, name: str, examples: Sequence[Example], among: int) -> Floats:
        among = _UNKNOWN_AMONG if name == UNKNOWN else among
        return np.stack(
            [self.enroller.embed_picture(e, among) for e in track(examples, f"Learning {name}")]
        )

    def _catch_up(self, name: str) -> None:
        """Formats 1 and 2 store no embeddings, and do not say which pictures were left out."""
        own = self.pictures.get(name, [])
        if lacking := [picture for picture in own if picture.id not in self._embeddings]:
            embeddings = self._embed(name, load_examples(self._model, lacking), len(own))
            self._embeddings.update(zip((p.id for p in lacking), embeddings, strict=True))
            self.derive(name)
            self.exclude_misfiled([name] if name != UNKNOWN else [])

    def _with_free_ids(self, name: str, examples: Sequence[Example]) -> Iterable[Example]:
        """After a rename, another class can hold the id that a picture would get."""
        taken = {p.id for other, own in self.pictures.items() if other != name for p in own}
        for example in identified(name, examples):
            while example.id in taken:
                example = example._replace(id=picture_id(name, example.id.encode()))
            yield example

    def _within_limits(self, name: str, pictures: Sequence[StoredPicture | Example]) -> set[str]:
        kept = {picture.id for picture in pictures if picture.drawn}
        for enrolled, most in ((False, MOST_FROM_DATA), (True, MOST_FROM_SITE)):
            ids = list({p.id: p for p in pictures if not p.drawn and p.enrolled == enrolled})
            most = MOST_UNKNOWN if name == UNKNOWN else most
            # Those from DATA are thinned only as they arrive, so nothing taught later drops one.
            is_growing = any(isinstance(p, Example) and p.enrolled == enrolled for p in pictures)
            if is_growing and len(ids) > most:
                chosen = covering(np.stack([self._embeddings[one] for one in ids]), most)
                logger.info(
                    "Keeping %d of %d photos of %r, to cover its looks", len(chosen), len(ids), name
                )
                ids = [ids[place] for place in chosen]
            kept.update(ids)
        return kept
