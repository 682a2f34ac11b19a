"""`train` from drawings, which needs no torch."""

import numpy as np
import pytest
from scenes import SIGNS, placard, save

from sillnet_edge.data.examples import Example
from sillnet_edge.support import extras
from sillnet_edge.support.arrays import unit
from sillnet_edge.train.dataset import TrainingSet
from sillnet_edge.train.options import TrainOptions
from sillnet_edge.train.symbols import learn
from sillnet_edge.train.symbols.projection import fit_projection


def test_the_fit_parts_close_classes_and_leaves_strangers_alone():
    random = np.random.default_rng(0)
    first, difference, stranger = np.eye(32)[:3]
    means = unit(np.array([first, first + 0.6 * difference]))
    copies = unit(means[:, None] + random.normal(0, 0.03, (2, 32, 32)))
    projection = fit_projection(copies, unit(random.normal(size=(500, 32))))
    one, other, moved = unit(np.vstack([means, stranger]) @ projection)
    assert one @ other < means[0] @ means[1] - 0.2
    assert moved @ stranger > 0.98


def test_without_torch_look_alikes_are_learnt_and_tuning_is_mentioned(cli, tmp_path):
    for load in (300, 800):
        save(tmp_path / f"data/{load}.png", placard(f"MAXIMUM LOAD {load} KG PER BAY", aspect=3))
    done = cli("train", "data", cwd=tmp_path, without=["torch"])
    assert (done.returncode, "2 classes" in done.stdout) == (0, True), done.stderr
    assert "'300' and '800' are look-alikes" in done.stderr
    assert 'pip install ".[train]"' in done.stderr


@pytest.mark.parametrize(
    ("names", "steps", "is_tuned"),
    [(("stop", "caution"), None, False), (("stop", "stop"), None, True), (("stop",), 5, True)],
)
def test_tuning_is_chosen_when_it_helps_or_is_asked_for(monkeypatch, names, steps, is_tuned):
    monkeypatch.setattr(extras, "has", lambda _: True)
    monkeypatch.setattr(learn, "_tuned", lambda *_: "tuned")
    classes = {str(n): [Example(np.asarray(SIGNS[name]))] for n, name in enumerate(names)}
    assert (learn.learn(TrainingSet(classes), TrainOptions(steps=steps)) == "tuned") == is_tuned
