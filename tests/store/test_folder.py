import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from scenes import eventually, photo, placard, save

from sillnet_edge import InputError, Recognizer, enroll, remove_class
from sillnet_edge.store.folder import Model, read_consistently


def edit_manifest(model, edit):
    manifest = json.loads((model / "manifest.json").read_text())
    edit(manifest)
    (model / "manifest.json").write_text(json.dumps(manifest))


def test_a_damaged_file_is_named(model):
    bank = model / Model.open(model).manifest.files["bank"].name
    bank.write_bytes(bank.read_bytes()[:-1] + b"!")
    with pytest.raises(InputError, match=f"{bank.name} is damaged"):
        Recognizer(model)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.update(format=99, classes="changed"), "format 99"),
        (
            lambda m: m["files"]["bank"].update(name="../bank-0123456789abcdef.safetensors"),
            "damaged",
        ),
        (lambda m: m["files"]["bank"].update(network="0" * 64), "another network"),
        (lambda m: m["classes"].pop(), "do not match"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(model, edit, message):
    edit_manifest(model, edit)
    with pytest.raises(InputError, match=message):
        Recognizer(model)


@pytest.mark.parametrize("writes_before_failure", range(6))
def test_a_full_disk_leaves_the_old_model_or_the_new(model, monkeypatch, writes_before_failure):
    old, sync, calls = Model.open(model).class_names, os.fsync, iter(range(writes_before_failure))

    def failing(descriptor):
        if next(calls, None) is None:
            raise OSError(28, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)
    with pytest.raises(OSError, match="No space"):
        enroll("dock", [photo(placard("D7"))], model)
    now = Model.open(model)
    assert now.describe()["classes"] in (old, [*old, "dock"])
    assert {p.name for p in model.iterdir()} - {
        ".lock",
        "manifest.json",
    } == now.manifest.kept_names()


def test_writers_at_once_lose_nothing_and_leave_other_files_alone(model):
    (model / "notes.txt").write_text("mine")
    with ThreadPoolExecutor(3) as pool:
        list(
            pool.map(
                lambda name: enroll(name, [photo(placard(name))], model, force=True),
                ["A1", "B2", "C3"],
            )
        )
    assert {"A1", "B2", "C3"} <= set(Model.open(model).describe()["classes"])
    assert (model / "notes.txt").read_text() == "mine"


def test_a_reader_starts_again_when_a_writer_overtakes_it(model, monkeypatch):
    monkeypatch.setattr("sillnet_edge.store.change.MOST_STEPS", 1)

    def read_slowly(opened):
        if "stop" in opened.class_names:
            remove_class("stop", model)
            remove_class("caution", model)
        return opened.describe()

    assert "stop" not in read_consistently(model, read_slowly)["classes"]


def test_a_running_recognizer_survives_a_broken_folder(model):
    with Recognizer(model) as recognizer:
        (model / "manifest.json").write_text("{")
        assert recognizer.classify(photo("stop")).label == "stop"


def test_names_never_become_paths(model, tmp_path):
    name = "../../ünï <b>/x"
    assert name in enroll(name, [save(tmp_path / "a.png", placard("X"))], model).class_names
    assert {path.name for path in tmp_path.iterdir()} == {"model", "a.png"}
    with pytest.raises(InputError, match="cannot name a class"):
        enroll("\x1b[2J", [tmp_path / "a.png"], model)


def test_a_running_recognizer_takes_a_folder_that_is_copied_in_manifest_first(model, tmp_path):
    newer = shutil.copytree(model, tmp_path / "newer")
    enroll("dock", [photo(placard("D7"))], newer)
    with Recognizer(model) as recognizer:
        shutil.copy(newer / "manifest.json", model)
        assert recognizer.classify(photo(placard("D7"))).label is None
        for path in set(newer.iterdir()) - {newer / "manifest.json"}:
            shutil.copy(path, model)
        eventually(lambda: recognizer.classify(photo(placard("D7"))).label == "dock")
