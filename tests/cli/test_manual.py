"""The manual's examples, run as they are printed."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer.main
from scenes import SIGNS, placard, save, scene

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
    pytest.importorskip("torch")
    pytest.importorskip("virtual_camera")
    save(tmp_path / "globex.png", placard("GX", "white"))
    for name in ("stop", "caution"):
        save(tmp_path / f"signs/{name}.png", SIGNS[name])
    shorter = {
        "run": ["--frames", 5, "--listen", 0],
        "train": ["--steps", 5],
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
