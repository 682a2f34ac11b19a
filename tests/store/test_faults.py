"""Kills, read-only folders, strangers' folders and input past the limits."""

import hashlib
import json
import os
import shutil
import signal
import struct
import zlib
from base64 import b64encode
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import onnx
import pytest
from scenes import CARD, photo, placard, save, scene, with_card

from sillnet_edge import InputError, Recognizer, calibrate, enroll, undo, update
from sillnet_edge.calibration.profiles import load_profiles
from sillnet_edge.export.precision import export
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.store.folder import Model

FIXTURES = Path(__file__).parents[1] / "fixtures"
_KILL_AT_SYNC = """
import itertools, os
calls, sync = itertools.count(1), os.fsync
os.fsync = lambda descriptor: os.kill(os.getpid(), 9) if next(calls) == {} else sync(descriptor)
"""
_MEMORY_CAP = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))"


@pytest.fixture
def tiny(tmp_path):
    return shutil.copytree(FIXTURES / "format-2-symbols", tmp_path / "model")


def state(model):
    facts = Model.open(model).describe()
    return facts["classes"], facts["graphs"][facts["precision"]], list(load_profiles(model))


@pytest.mark.parametrize("fixture", sorted(path.name for path in FIXTURES.glob("format-*")))
def test_folders_of_every_released_format_open_whole(fixture, tmp_path):
    model = shutil.copytree(FIXTURES / fixture, tmp_path / "model")
    lights = [] if "format-1" in fixture else ["warm"]
    assert state(model) == (["stop", "turn-left"], ANY, lights)
    assert len(Model.open(model).manifest.unknown) == 1
    with Recognizer(model, light=next(iter(lights), None)) as recognizer:
        assert [recognizer.classify(photo(name)).nearest for name in ("stop", "turn-left")] == [
            "stop",
            "turn-left",
        ]
    old, released = Model.open(model), Bank.load(Model.open(model))
    enroll("dock", [photo(placard("D7"))], model, force=True)
    export(model, "fp16")
    assert state(model) == (["stop", "turn-left", "dock"], ANY, lights)
    assert np.array_equal(
        Bank.load(Model.open(model)).classes["stop"][0], released.classes["stop"][0]
    )
    other = "format-2-symbols" if fixture != "format-2-symbols" else "format-1-symbols"
    update(FIXTURES / other, model)
    assert {"stop", "turn-left", "dock"} == set(state(model)[0])
    assert set(lights) <= set(state(model)[2])
    for _ in range(3):
        undo(model)
    assert (Model.open(model), state(model)[2]) == (old, lights)


@pytest.mark.parametrize(
    "command",
    [
        ("enroll", "dock", "dock.png", "--force"),
        ("update", FIXTURES / "format-1-symbols"),
        ("export", "--fp16"),
        ("calibrate", "noon", "--source", "card.png", "--roi", CARD),
    ],
    ids=lambda command: command[0],
)
def test_a_kill_at_any_write_leaves_the_old_state_or_the_new(cli, tiny, tmp_path, command):
    save(tmp_path / "dock.png", photo(placard("D7")))
    save(tmp_path / "card.png", with_card(scene()))
    old, seen = state(tiny), []
    with Recognizer(tiny) as running:
        for writes in (1, 2, 5, 7, 9, 10, 99):
            done = cli(*command, cwd=tmp_path, setup=_KILL_AT_SYNC.format(writes))
            seen.append(state(tiny))
            assert running.classify(photo("stop")).nearest == "stop"
            if done.returncode != -signal.SIGKILL:
                break
    assert done.returncode == 0, done.stderr
    assert seen[0] == old != seen[-1]
    assert all(one in (old, seen[-1]) for one in seen)
    assert not list(tiny.glob("*.partial"))


def test_a_read_only_folder_runs_and_refuses_changes(cli, tiny, tmp_path):
    picture, before = save(tmp_path / "card.png", with_card(scene())), state(tiny)
    tiny.chmod(0o555)
    # Root writes anywhere, until it gives up that capability.
    as_user = (
        "from ctypes import *; CDLL(None).capset((c_uint32 * 2)(0x20080522), (c_uint32 * 6)())"
    )
    assert (
        cli("run", "--source", picture, "--light", "warm", cwd=tmp_path, setup=as_user).returncode
        == 0
    )
    for command in (("enroll", "a", picture), ("export",), ("calibrate", "a", "--source", picture)):
        done = cli(*command, cwd=tmp_path, setup=as_user)
        assert (done.returncode, "cannot write to model" in done.stderr) == (2, True), done.stderr
    tiny.chmod(0o755)
    assert state(tiny) == before


def test_damaged_or_newer_profiles_are_named_and_kept(tiny, tmp_path):
    card = save(tmp_path / "card.png", with_card(scene()))
    for text, message in (("{", "lights.json is damaged"), ('{"format": 9}', "format 9")):
        (tiny / "lights.json").write_text(text)
        with pytest.raises(InputError, match=message):
            calibrate("noon", tiny, source=card)
        assert (tiny / "lights.json").read_text() == text


def forge(model, role, data):
    """As a stranger would, with the hash to match."""
    manifest = json.loads((model / "manifest.json").read_text())
    (model / manifest["files"][role]["name"]).write_bytes(data)
    manifest["files"][role]["sha256"] = hashlib.sha256(data).hexdigest()
    (model / "manifest.json").write_text(json.dumps(manifest))


def test_a_graph_cannot_read_other_files(tiny):
    graph = onnx.load_from_string(Model.open(tiny).read_graph("fp32"))
    tensor = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    onnx.external_data_helper.set_external_data(tensor, "secret")
    forge(tiny, "fp32", graph.SerializeToString())
    with pytest.raises(InputError, match="refers to other files"):
        Recognizer(tiny)


@pytest.mark.parametrize("role", ["fp32", "bank"])
def test_nonsense_with_a_matching_hash_is_refused(tiny, role):
    forge(tiny, role, b"nonsense")
    with pytest.raises(InputError, match=r"cannot load|damaged"):
        Recognizer(tiny)


def test_a_folder_cannot_link_out_or_block(tiny, tmp_path):
    [bank] = tiny.glob("bank-*")
    bank.symlink_to(bank.rename(tmp_path / "outside"))
    with pytest.raises(InputError, match="links to outside"):
        Recognizer(tiny)
    bank.unlink()
    os.mkfifo(bank)
    with pytest.raises(InputError, match="is missing"):
        Recognizer(tiny)


@pytest.mark.parametrize(
    ("old", "new"), [('"stop"', r'"\u001b[2J"'), ('"size": 48', '"size": 99999')]
)
def test_a_manifest_cannot_drive_the_terminal_or_take_the_memory(tiny, old, new):
    (tiny / "manifest.json").write_text((tiny / "manifest.json").read_text().replace(old, new))
    with pytest.raises(InputError, match="damaged"):
        Model.open(tiny)


def test_file_names_stay_text_in_the_terminal(cli, tiny, tmp_path):
    save(tmp_path / "in/a\x1b[2J.png", photo("stop"))
    (tmp_path / "in/b\x1b[2J.png").write_text("junk")
    done = cli("run", "--source", "in", cwd=tmp_path)
    assert (r"a\x1b[2J.png" in done.stdout, r"b\x1b[2J.png" in done.stderr) == (True, True)


def huge_png(side=40_000):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT" + zlib.compress(bytes(side * (side // 8 + 1)), 1))
        + chunk(b"IEND")
    )


def svg(content, prologue=""):
    return f'{prologue}<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9">{content}</svg>'.encode()


_ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
TOO_MUCH = {
    "pixels.png": (huge_png, "megapixels"),
    "embedded.svg": (
        lambda: svg(f'<image href="data:image/png;base64,{b64encode(huge_png()).decode()}"/>'),
        "megapixels",
    ),
    "entities.svg": (
        lambda: svg("<text>&e10;</text>", f'<!DOCTYPE svg [<!ENTITY e0 "a">{_ENTITIES}]>'),
        "not a readable SVG",
    ),
    "file.svg": (
        lambda: svg("<text>&x;</text>", '<!DOCTYPE svg [<!ENTITY x SYSTEM "notes.txt">]>'),
        "not a readable SVG",
    ),
    "deep.svg": (lambda: svg("<g>" * 50_000 + "</g>" * 50_000), "not a readable SVG"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_input_past_a_limit_is_refused_under_a_memory_cap(cli, tiny, tmp_path, name):
    make, message = TOO_MUCH[name]
    (tmp_path / name).write_bytes(make())
    done = cli("enroll", "new", name, cwd=tmp_path, setup=_MEMORY_CAP)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_too_many_classes_are_refused_before_any_is_read(cli, tmp_path):
    for number in range(5001):
        (tmp_path / f"{number}.png").touch()
    assert "at most 5000" in cli("train", tmp_path, "-m", tmp_path / "model").stderr
