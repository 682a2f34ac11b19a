from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from scenes import placard, save, scene


def needs(extra, **machine):
    wanted = map(Requirement, requires("sillnet-edge"))
    return [r for r in wanted if not r.marker or r.marker.evaluate({"extra": extra, **machine})]


@pytest.mark.parametrize(
    ("python", "release"), [("3.10", "5.15.148-tegra"), ("3.12", "6.8.12-tegra")]
)
def test_a_jetson_keeps_jetpacks_packages(python, release):
    wanted = needs("tensorrt", python_version=python, platform_release=release)
    assert not {"tensorrt", "opencv-python-headless", "torch"} & {r.name for r in wanted}
    takes_numpy_2 = all("2.2.6" in r.specifier for r in wanted if r.name == "numpy")
    assert takes_numpy_2 == (python == "3.12")


def test_a_desktop_gets_them_from_pip():
    names = {r.name for r in needs("tensorrt", platform_release="6.8.0-51-generic")}
    assert {"tensorrt", "opencv-python-headless"} <= names


def test_the_manuals_python_example_runs(model, monkeypatch, capsys):
    page = (Path(__file__).parents[1] / "docs/python.md").read_text()
    monkeypatch.chdir(model.parent)
    save(Path("dock.png"), placard("D7"))
    save(Path("frame.png"), scene(("stop", 60, 60, 90), (placard("D7"), 340, 200, 130)))
    exec(page.split("```python")[1].split("```")[0], {})
    first, *_, last = capsys.readouterr().out.splitlines()
    assert (first.split()[0], last) == ("stop", "dock dock")
