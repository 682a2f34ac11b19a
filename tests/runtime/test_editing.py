import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageDraw
from scenes import SIGNS, eventually, photo, placard, save, scene, with_card

from sillnet_edge import (
    InputError,
    Recognizer,
    calibrate,
    enroll,
    history,
    remove_class,
    remove_picture,
    rename_class,
    undo,
    update,
)
from sillnet_edge.calibration.profiles import load_profiles
from sillnet_edge.runtime.bank.prototypes import covering, group_looks
from sillnet_edge.runtime.editing import draft
from sillnet_edge.store import change
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import unit

HALT = placard("HALT", "white", "red")


def labels(model, sign, seeds=range(50, 60)):
    with Recognizer(model, backend="cpu") as recognizer:
        return {
            r.label for r in recognizer.classify_many([photo(sign, seed=seed) for seed in seeds])
        }


def pictures(model, name):
    return Model.open(model).describe()["pictures"].get(name, [])


def with_a_spot(name):
    marked = SIGNS[name].copy()
    ImageDraw.Draw(marked).ellipse((120, 20, 135, 35), "white")
    return marked


@pytest.mark.parametrize("name", ["caution", "a new class"])
def test_another_classs_photo_is_refused_and_if_forced_can_be_undone(model, name):
    before = Model.open(model)
    with pytest.raises(InputError, match=r"looks like 'stop'.*--force"):
        enroll(name, [photo("stop")], model)
    assert Model.open(model) == before
    enroll(name, [photo("stop")], model, force=True)
    assert name in labels(model, "stop", [0])
    undo(model)
    assert (Model.open(model), labels(model, "stop")) == (before, {"stop"})
    assert {path.name for path in model.glob("*-*")} == before.manifest.kept_names()


def test_many_ordinary_photos_evict_neither_a_second_look_nor_the_drawing(model, monkeypatch):
    monkeypatch.setattr(draft, "MOST_FROM_SITE", 20)
    enroll("stop", [photo(HALT)], model)
    for start in (0, 65):
        enroll("stop", [photo("stop", seed=seed) for seed in range(start, start + 65)], model)
    assert labels(model, HALT) == labels(model, "stop") == {"stop"}
    origins = [picture["origin"] for picture in pictures(model, "stop")]
    assert (origins.count("data"), origins.count("site") <= 20) == (1, True)


@given(st.integers(0, 99), st.lists(st.integers(1, 60), min_size=1, max_size=5))
def test_the_photos_that_are_kept_cover_every_look(seed, sizes):
    random = np.random.default_rng(seed)
    looks = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    embeddings = unit(np.eye(64)[looks] + random.normal(0, 0.03, (len(looks), 64)))
    kept = covering(embeddings, 12)
    assert len(kept) <= 12
    assert set(looks[kept]) == set(looks)


def test_a_near_look_is_not_drowned_by_later_photos():
    usual, near = np.array([[1, 0], [0.55, 0.835]], np.float32)
    looks = group_looks(np.stack([usual, near, near, *[usual] * 130]), [True] + [False] * 132)
    assert max(unit(look.mean) @ near for look in looks) > 0.99


def test_things_to_reject_are_removed_by_group(cli, model, tmp_path):
    for name in ("stop", "caution"):
        picture = save(tmp_path / f"{name}.png", photo(with_a_spot(name)))
        assert cli("enroll", "--unknown", f"fake {name}", picture, "-m", model).returncode == 0
    done = cli("enroll", "--unknown", "other", "--remove", "-m", model)
    assert (done.returncode, len(pictures(model, "_unknown"))) == (2, 2)
    remove_class("_unknown", model, group="fake stop")
    assert [picture["source"] for picture in pictures(model, "_unknown")] == ["caution.png"]


def test_a_whole_frame_teaches_what_was_named_in_it(model):
    frame = scene((with_a_spot("stop"), 300, 200, 80))
    with Recognizer(model) as recognizer:
        assert [r.label for r in recognizer.process(frame, track=False).objects] == ["stop"]
        enroll("_unknown", [frame], model)
        assert [r.label for r in recognizer.process(frame, track=False).objects] == [None]


def test_renaming_merging_and_removing_a_picture(model):
    enroll("halt", [photo(HALT)], model)
    rename_class("halt", "wait", model)
    assert labels(model, HALT) == {"wait"}
    rename_class("wait", "stop", model)
    assert labels(model, HALT) == labels(model, "stop") == {"stop"}
    drawing, taught = pictures(model, "stop")
    remove_picture(taught["id"], model)
    assert labels(model, HALT) == {None}
    with pytest.raises(InputError, match="only picture"):
        remove_picture(drawing["id"], model)


def test_update_keeps_the_site_and_a_running_recognizer_follows(model, tmp_path):
    wrong = pictures(enroll("caution", [photo(placard("X1", "#08f"))], model).folder, "caution")[1]
    newer = shutil.copytree(model, tmp_path / "newer")
    enroll("gate", [save(tmp_path / "gate.png", gate := placard("G", "#0a0", "white"))], newer)
    enroll("halt", [photo(HALT)], model)
    remove_picture(wrong["id"], model)
    rename_class("turn-left", "left", model)
    calibrate("noon", model, source=save(tmp_path / "card.png", with_card(scene())))
    with Recognizer(model) as recognizer:
        recognizer.engine.reloads_in_background = True
        update(newer, model)
        eventually(lambda: recognizer.classify(photo(gate)).label == "gate")
        assert [recognizer.classify(photo(s)).label for s in (HALT, "turn-left")] == [
            "halt",
            "left",
        ]
    assert (len(pictures(model, "caution")), list(load_profiles(model))) == (1, ["noon"])


def test_undo_takes_back_a_calibration(model, tmp_path):
    for level in (118, 100):
        calibrate("noon", model, source=save(tmp_path / "card.png", with_card(scene(), level)))
    assert undo(model).action == "calibrate noon"
    assert load_profiles(model)["noon"].rgb[0] == pytest.approx(118, abs=1)
    undo(model)
    assert load_profiles(model) == {}


def test_history_is_bounded_and_its_files_go_with_it(model, monkeypatch):
    monkeypatch.setattr(change, "MOST_STEPS", 3)
    for name in list(SIGNS)[:5]:
        remove_class(name, model)
    assert len(history(model)) == 3
    monkeypatch.setattr(change, "MOST_HISTORY_BYTES", 1)
    now = rename_class("caution", "care", model)
    assert len(history(model)) == 1
    assert {path.name for path in model.glob("*-*")} == now.manifest.kept_names()
    undo(model)
    with pytest.raises(InputError, match="no change left"):
        undo(model)


def test_the_commands_need_no_torch_and_the_id_follows_each_change(cli, model, tmp_path):
    def run(*arguments):
        done = cli(*arguments, cwd=tmp_path, without=["torch"])
        assert done.returncode == 0, done.stderr
        return done.stdout

    first, picture = Model.open(model).manifest.id, save(tmp_path / "a.png", photo("stop"))
    refusal = cli("enroll", "caution", picture, cwd=tmp_path)
    assert (refusal.returncode, "a.png looks like 'stop'" in refusal.stderr) == (2, True)
    run("enroll", "stop", picture)
    info = json.loads(run("info", "--json"))
    assert json.loads(run("run", "--source", picture, "--json"))["model"] == info["id"] != first
    assert "a.png" in run("info", "--pictures")
    run("enroll", "--remove-picture", info["pictures"]["stop"][1]["id"])
    run("enroll", "stop", "--rename", "halt")
    assert "--rename halt" in run("history").splitlines()[0]
    assert "--rename halt" in run("undo")
