import shutil
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def needs(extra, **machine):
    wanted = map(Requirement, requires("sillnet-edge"))
    return [r for r in wanted if not r.marker or r.marker.evaluate({"extra": extra, **machine})]


def allows(wanted, name, version):
    return all(version in r.specifier for r in wanted if r.name == name)


@pytest.mark.parametrize(
    ("python", "release"), [("3.10", "5.15.148-tegra"), ("3.12", "6.8.12-tegra")]
)
def test_a_jetson_keeps_jetpacks_packages(python, release):
    wanted = needs(
        "tensorrt", python_version=python, platform_release=release, platform_machine="aarch64"
    )
    assert not {"tensorrt", "opencv-python-headless", "torch"} & {r.name for r in wanted}
    assert not allows(wanted, "numpy", "2.2.6")
    assert not allows(wanted, "ml-dtypes", "0.6.0")
    # These abort at import on an Orin with a core offline.
    assert not any(allows(wanted, "onnxruntime", v) for v in ("1.21.1", "1.22.1", "1.23.2"))
    assert allows(wanted, "onnxruntime", "1.20.1" if python == "3.10" else "1.32.0")


def test_a_desktop_gets_them_from_pip():
    names = {r.name for r in needs("tensorrt", platform_release="6.8.0-51-generic")}
    assert {"tensorrt", "opencv-python-headless"} <= names


def test_the_wheel_has_everything_that_the_package_needs(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")

    def files(root):
        found = (root / "sillnet_edge").rglob("*.*")
        return {path.relative_to(root) for path in found if path.suffix != ".pyc"}

    assert files(tmp_path) == files(ROOT)
