import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from sillnet_edge import Recognizer, SillnetError

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a trained model share a worker, so that it is trained once."""
    for item in items:
        for fixture in ("trained", "parts_model"):
            if fixture in item.fixturenames:
                item.add_marker(pytest.mark.xdist_group(fixture))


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
def trained(tmp_path_factory):
    """The sample signs after a bare `train` and `export --fp16`. Read-only.

    Where torch is not installed, SILLNET_TEST_MODEL names such a folder made elsewhere.
    """
    folder = tmp_path_factory.mktemp("empty")
    if given := os.environ.get("SILLNET_TEST_MODEL"):
        shutil.copytree(given, folder / "model")
    else:
        pytest.importorskip("torch")
        done = _command("train", cwd=folder)
        assert done.returncode == 0, done.stderr
        assert "built-in sample signs" in done.stderr
    done = _command("export", "--fp16", cwd=folder, without=["torch"])
    assert done.returncode == 0, done.stderr
    return folder / "model"


@pytest.fixture(scope="session")
def quantised(trained, tmp_path_factory):
    from sillnet_edge.export.precision import export

    folder = shutil.copytree(trained, tmp_path_factory.mktemp("int8") / "model")
    export(folder, "int8")
    return folder


@pytest.fixture
def model(trained, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(trained, tmp_path / "model")


@pytest.fixture
def recognizer(trained):
    with Recognizer(trained, backend="cpu") as opened:
        yield opened
