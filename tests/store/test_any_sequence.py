"""Random sequences of changes, and kills, against a simple model of what should be there."""

import os
import shutil
import tempfile
from copy import deepcopy
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from scenes import SIGNS, photo, placard, save

from sillnet_edge import (
    InputError,
    enroll,
    remove_class,
    remove_picture,
    rename_class,
    undo,
    update,
)
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.backends.onnx_runtime import run_on_cpu
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.store.change import Change
from sillnet_edge.store.folder import Model
from sillnet_edge.train import commands

TINY = Path(__file__).parents[1] / "fixtures/format-2-symbols"
IN_DATA = ("stop", "caution")
NAMES = st.sampled_from([*IN_DATA, "a", "b"])
KILLS = st.sampled_from([None, None, None, 0, 2, 5, 6, 7])  # the syncs that succeed before it


class Killed(BaseException):
    pass


def reuse_the_tiny_network(*_):
    """Stands in for the tuning, which takes seconds. All else of `train` is real."""
    import torch

    from sillnet_edge.train.commit import Trained

    model = Model.open(TINY)
    roles = [role for role, file in model.manifest.files.items() if file.name.endswith(".onnx")]
    graphs = {role: model.read_graph(role) for role in roles}
    enroller = kinds.of(model.manifest).enroller_on_site(model)
    enroller.trial_crops = lambda *_: model.read_arrays("probes")["pixels"]
    return Trained(
        model.manifest.crop,
        lambda pixels: torch.from_numpy(run_on_cpu(graphs["fp32"], pixels.numpy())),
        graphs,
        model.read_arrays("repository")["illumination"],
        enroller,
        {},
    )


class Site(RuleBasedStateMachine):
    """The simple model: each picture's file name and its class, and the names that were removed."""

    def __init__(self, data, fresh):
        super().__init__()
        self.data, self.fresh, self.root = data, fresh, Path(tempfile.mkdtemp(dir=data.parent))
        self.folder = shutil.copytree(fresh, self.root / "model")
        self.homes, self.removed = {f"{name}.png": name for name in IN_DATA}, set()
        self.earlier, self.numbers = [], count()

    def actual(self):
        pictures = Model.open(self.folder).describe()["pictures"]
        return {p["source"]: name for name, own in pictures.items() for p in own}

    def attempt(self, command, kill, homes, removed=()):
        """Either all of the change is made or, after a kill, none of it."""
        before, syncs, sync = Model.open(self.folder).manifest.id, count(), os.fsync

        def mortal(descriptor):
            if next(syncs) == kill:
                raise Killed
            sync(descriptor)

        # A killed process sweeps nothing up.
        sweep = Change.sweep if kill is None else lambda _: None
        with patch("os.fsync", mortal), patch.object(Change, "sweep", sweep):
            try:
                command()
            except Killed:
                if Model.open(self.folder).manifest.id == before:
                    return
        assert Model.open(self.folder).manifest.id != before
        if homes is None:
            self.homes, self.removed, expected_id = self.earlier.pop()
            assert Model.open(self.folder).manifest.id == expected_id
        else:
            self.earlier.append(deepcopy((self.homes, self.removed, before)))
            self.homes, self.removed = homes, self.removed | set(removed)

    def classes(self, homes=None):
        return set((self.homes if homes is None else homes).values()) - {"_unknown"}

    def with_data(self):
        drawings = {f"{name}.png": name for name in IN_DATA}
        return {k: v for k, v in drawings.items() if k not in self.removed} | self.homes

    @rule(name=NAMES | st.just("_unknown"), kill=KILLS)
    def enroll(self, name, kill):
        number = next(self.numbers)
        picture = save(self.root / f"{number}.png", photo(placard(str(number)), seed=number))
        with patch("sillnet_edge.runtime.editing.enrolment.named_within", lambda *_: []):
            self.attempt(
                lambda: enroll(name, [picture], self.folder, force=True),
                kill,
                self.homes | {picture.name: name},
            )

    @rule(name=NAMES, kill=KILLS)
    def remove(self, name, kill):
        left = {source: home for source, home in self.homes.items() if home != name}
        if name in self.classes() and self.classes(left):
            self.attempt(lambda: remove_class(name, self.folder), kill, left)
        else:
            with pytest.raises(InputError):
                remove_class(name, self.folder)

    @rule(choice=st.integers(0, 9), kill=KILLS)
    def remove_picture(self, choice, kill):
        listed = [p for own in Model.open(self.folder).describe()["pictures"].values() for p in own]
        picture = listed[choice % len(listed)]
        left = {source: home for source, home in self.homes.items() if source != picture["source"]}
        if self.classes(left) == self.classes():
            self.attempt(
                lambda: remove_picture(picture["id"], self.folder), kill, left, [picture["source"]]
            )

    @rule(name=NAMES, new=NAMES, kill=KILLS)
    def rename(self, name, new, kill):
        if name in self.classes() and name != new:
            homes = {source: new if home == name else home for source, home in self.homes.items()}
            self.attempt(lambda: rename_class(name, new, self.folder), kill, homes)

    @precondition(lambda self: self.earlier)
    @rule(kill=KILLS)
    def undo(self, kill):
        self.attempt(lambda: undo(self.folder), kill, None)

    @rule(kill=KILLS)
    def update(self, kill):
        self.attempt(lambda: update(self.fresh, self.folder), kill, self.with_data())

    @rule(from_data=st.booleans(), kill=KILLS)
    def retrain(self, from_data, kill):
        data, homes = (self.data, self.with_data()) if from_data else (None, self.homes)
        self.attempt(lambda: commands.train(data, self.folder, force=True), kill, homes)

    @invariant()
    def the_folder_is_whole_and_holds_what_it_should(self):
        assert self.actual() == self.homes
        bank = Bank.load(Model.open(self.folder))
        assert set(bank.classes) == self.classes()
        assert bool(len(bank.unknown)) == ("_unknown" in self.homes.values())
        assert all(np.isfinite(entry.vectors).all() for entry in bank.classes.values())


def test_any_sequence_of_changes_leaves_what_it_should(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("sillnet_edge.train.symbols.learn.learn", reuse_the_tiny_network)
    for name in IN_DATA:
        save(tmp_path / f"data/{name}.png", SIGNS[name])
    fresh = commands.train(tmp_path / "data", tmp_path / "fresh").folder
    run_state_machine_as_test(
        lambda: Site(tmp_path / "data", fresh),
        settings=settings(max_examples=12, stateful_step_count=18),
    )
