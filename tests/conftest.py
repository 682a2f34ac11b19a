import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from scenes import phone_shot, save

from sillnet_edge import Recognizer, SillnetError

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


# Workers take whole files in turn, so the slow ones go first and the quick ones even out the ends.
_SLOWEST_FIRST = ("test_objects", "test_training", "test_presets", "test_main_job", "test_page")


def pytest_collection_modifyitems(items):
    places = {stem: place for place, stem in enumerate(_SLOWEST_FIRST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from sillnet_edge.runtime.backends.gpu import Gpu

        try:
            Gpu()
        except SillnetError as reason:
            pytest.skip(f"needs a GPU: {reason}")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # The backbone stays where it is, so that it is downloaded once.
        shared = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(shared / "huggingface")))
        # A longer wait than poll() can express crashes the hub's HTTP client.
        patch.setenv("HF_HUB_ETAG_TIMEOUT", "600")
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def _command(*arguments, cwd=None, without=(), setup=""):
    """Runs the real command line. `without` names packages that are to look uninstalled."""
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({list(without)!r}))\n{setup}\n"
        "from sillnet_edge.cli.app import main; main()"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="session")
def cli():
    return _command


@pytest.fixture(scope="session")
def shared_model(tmp_path_factory):
    """`make(folder)` writes `folder/model`, in whichever worker asks first. The others wait."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def get(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                make(folder := tmp_path_factory.mktemp(f"{name}-"))
                folder.rename(root / name)
        return root / name / "model"

    return get


@pytest.fixture(scope="session")
def trained(shared_model):
    """The sample signs after a bare `train` and `export --fp16`, with no torch. Read-only."""

    def make(folder):
        done = _command("train", cwd=folder, without=["torch"])
        assert done.returncode == 0, done.stderr
        assert "built-in sample signs" in done.stderr
        done = _command("export", "--fp16", cwd=folder, without=["torch"])
        assert done.returncode == 0, done.stderr

    return shared_model("signs", make)


@pytest.fixture(scope="session")
def quantised(shared_model, trained):
    from sillnet_edge.export.precision import export

    return shared_model("int8", lambda f: export(shutil.copytree(trained, f / "model"), "int8"))


@pytest.fixture(scope="session")
def parts_model(shared_model):
    """Four parts on the default backbone, which is downloaded once. Read-only."""

    def make(folder):
        pytest.importorskip("timm")
        for name in ("bolt", "bracket", "fuse", "washer"):
            for seed in range(3):
                save(folder / f"parts/train/{name}/IMG_{2000 + seed}.JPG", phone_shot(name, seed))
            for seed in (7, 8):
                shot = phone_shot(name, seed, gains=(1, 0.8, 0.5))
                save(folder / f"parts/val/{name}/IMG_{2000 + seed}.JPG", shot)
        done = _command("train", "parts", cwd=folder)
        assert done.returncode == 0, done.stderr
        assert "kind objects" in done.stdout
        assert "cover only one light" in done.stderr
        assert "Validation: 8 of 8 photos right" in done.stderr

    return shared_model("parts", make)


@pytest.fixture
def model(trained, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(trained, tmp_path / "model")


@pytest.fixture
def recognizer(trained):
    with Recognizer(trained, backend="cpu") as opened:
        yield opened
