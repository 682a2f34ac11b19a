"""The manual's examples, run as they are printed."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer.main
import yaml
from PIL import Image
from scenes import SIGNS, film, placard, save, scene, surface, with_hand
from staging import LENS, degrees_from, photographed

from sillnet_edge.cli.app import app
from sillnet_edge.store.folder import Model

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands
ON_CAMERA = """
import atexit, scenes, virtual_camera
view = scenes.with_card(scenes.scene((scenes.placard("AC"), 420, 60, 150), ("stop", 60, 300, 90)))
atexit.register(virtual_camera.LitD435i(view, interval=0.012).install().close)
"""


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def section(page, title):
    return (ROOT / "docs" / page).read_text().split(f"# {title}\n")[1].split("\n## ")[0]


def commands_in(text):
    lines = (
        shlex.split(line, comments=True)
        for block in blocks(text, "sh")
        for line in block.splitlines()
    )
    names = ("sillnet-edge", "sillnet_edge")
    return [line[place + 1 :] for line in lines for place, word in enumerate(line) if word in names]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    text = page.read_text()
    for name, *arguments in commands_in(text):
        COMMANDS[name].make_context(name, arguments)
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example_that_parses(name):
    _, called, *arguments = shlex.split(COMMANDS[name].help.split("Example: ")[1])
    assert called == name
    COMMANDS[name].make_context(name, arguments)


def test_the_shell_completes_commands(cli, monkeypatch):
    monkeypatch.setenv("_SILLNET_EDGE_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "sillnet-edge cal")
    monkeypatch.setenv("COMP_CWORD", "1")
    assert cli().stdout.split() == ["calibrate"]


def test_teaching_calibrating_and_retraining_as_the_manual_has_them(cli, model, tmp_path):
    pytest.importorskip("virtual_camera")
    save(tmp_path / "globex.png", placard("GX", "white"))
    for name in ("stop", "caution"):
        save(tmp_path / f"signs/{name}.png", SIGNS[name])
    shorter = {
        "run": ["--frames", 5, "--listen", 0],
        "calibrate": ["--frames", 5],
    }
    for page, title in (
        ("getting-started.md", "Logos taught live"),
        ("calibration.md", "Calibration"),
        ("getting-started.md", "Retraining and deploying again"),
    ):
        for command in commands_in(section(page, title)):
            setup = ON_CAMERA if "--camera" in command else ""
            done = cli(*command, *shorter.get(command[0], []), cwd=tmp_path, setup=setup)
            assert done.returncode == 0, (command, done.stderr)
    assert Model.open(model).class_names == ["caution", "stop", "acme", "globex"]
    done = cli(
        "run",
        "--camera",
        "d435i",
        "--light",
        "day",
        "--frames",
        15,
        "--json",
        cwd=tmp_path,
        setup=ON_CAMERA,
    )
    assert {"stop", "acme"} <= {
        found["label"] for found in json.loads(done.stdout.splitlines()[-1])["objects"]
    }


def test_the_python_example(model, monkeypatch, capsys):
    monkeypatch.chdir(model.parent)
    save(Path("dock.png"), placard("D7"))
    save(Path("frame.png"), scene(("stop", 60, 60, 90), (placard("D7"), 340, 200, 130)))
    exec(blocks(section("python.md", "Python API"), "python")[0], {})
    first, *_, last = capsys.readouterr().out.splitlines()
    assert (first.split()[0], last) == ("stop", "dock dock")


def job(cli, folder, page, title, setup=""):
    """The JSON lines of each `run` in that section. A live one is stopped after three frames."""
    runs = []
    for command in commands_in(section(page, title)):
        is_live = "--camera" in command
        done = cli(*command, *["--frames", 3] * is_live, cwd=folder, setup=setup * is_live)
        assert done.returncode == 0, (command, done.stderr)
        if command[0] == "run":
            runs.append([json.loads(line) for line in done.stdout.splitlines()])
    return runs


def test_the_conveyor_job(cli, tmp_path):
    labels = {"fragile": placard("FRAGILE", "#d02020", "white", 2), "air": placard("AIR", "white")}
    for name, label in labels.items():
        save(tmp_path / f"labels/{name}.png", label)
    parcels = [
        (label.rotate(turn, Image.Resampling.BICUBIC, expand=True), left, top)
        for label, turn, left, top in (
            (labels["air"], 160, 150, 20),
            (placard("ZQ", "#30a050"), 0, 60, 190),
            (labels["fragile"], -35, -30, 330),
        )
    ]
    belt = (
        scene(*((label, left + travel, top, 120) for label, left, top in parcels))
        for travel in range(30, 390, 30)
    )
    film(tmp_path / "belt.mp4", list(belt))
    [lines] = job(cli, tmp_path, "counting.md", title := "Sorting parcels on a conveyor")
    crossed = [event for line in lines for event in line["events"] if event["type"] == "crossed"]
    assert [event["label"] for event in crossed] == ["air", None, "fragile"]
    [printed] = map(json.loads, blocks(section("counting.md", title), "json"))
    assert crossed[-1] | {"track": printed["track"]} == printed
    assert lines[-1]["crossings"] == {"gate": {"right": {"air": 1, "_unknown": 1, "fragile": 1}}}


AT_THE_DOCK = """
import atexit, numpy, virtual_camera
view = numpy.load("view.npz")
atexit.register(virtual_camera.VirtualD435i(view["rgb"], view["millimetres"]).install().close)
"""


def test_the_docking_job(cli, model, tmp_path):
    pytest.importorskip("virtual_camera")
    sign, turn = placard("DOCK 3", "#1450b0", "white", 1.5).crop((9, 9, 291, 191)), (0.1, -0.4, 0)
    save(tmp_path / "dock.png", sign)
    centres = [(0.1, -0.05, distance) for distance in (1.2, 1.1, 1.0, 0.9)]
    views = [photographed(sign, 0.3, turn, centre) for centre in centres]
    film(tmp_path / "approach.mp4", [rgb for rgb, *_ in views])
    rgb, depth, _ = views[-1]
    np.savez(tmp_path / "view.npz", rgb=rgb, millimetres=(1000 * depth).round().astype(np.uint16))
    fx, fy, ppx, ppy = LENS
    calibration = {"camera_matrix": {"data": [fx, 0, ppx, 0, fy, ppy, 0, 0, 1]}}
    (tmp_path / "camera.yaml").write_text(yaml.safe_dump(calibration))
    filmed, live = job(cli, tmp_path, "pose.md", "Docking at a sign", AT_THE_DOCK)
    for line, centre in zip([*filmed, live[-1]], [*centres, centres[-1]], strict=True):
        [dock] = [found for found in line["objects"] if found["label"] == "dock"]
        assert dock["position"] == pytest.approx(centre, abs=0.005)
        assert degrees_from(dock["orientation"], turn) < 1


def test_the_kit_job(cli, parts_model, tmp_path):
    shutil.copytree(parts_model, tmp_path / "bench")
    kit = [("bolt", 100, 130, 120, 20), ("washer", 270, 150, 90, 0), ("bolt", 420, 130, 120, 100)]
    lacking, whole = surface(*kit[:2]), surface(*kit)
    cluttered = surface(*kit, ("key", 200, 260, 80, 0))
    stages = [[lacking] * 4, [whole] * 6, [with_hand(whole, 290)] * 3, [cluttered] * 5]
    film(tmp_path / "tray.mp4", [frame for stage in stages for frame in stage], fps=5)
    [lines] = job(cli, tmp_path, "counting.md", "Checking a kit")
    ends = [lines[end - 1] for end in np.cumsum([len(stage) for stage in stages])]
    assert [line["kit"] for line in ends] == ["missing", "complete", "obscured", "extra"]
    assert (ends[0]["missing"], ends[3]["extra"]) == ({"bolt": 1}, {"_unknown": 1})
    assert ends[1]["counts"] == ends[2]["counts"] == {"tray": {"bolt": 2, "washer": 1}}
    assert {line["frame"] for line in lines if line["kit"] == "complete"} <= set(range(4, 10))
