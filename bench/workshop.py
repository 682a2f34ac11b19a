"""Trains the models that the benchmarks share, through the command line, and times commands."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import av
import data
import placards
from budget import Budget
from table import Table

from sillnet_edge.data.samples import write_sample_signs

# A small parent process, since a child's peak memory starts from its parent's.
_MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)
_REAL_SYMBOLS = ("hazmat", "playing-cards", "ghs", "markers", "mahjong")
_REAL_OBJECTS = ("microcontrollers", "chess", "lego-technic", "ycb-rgbd", "ycb-rgb", "grocery")
_COMPOSED = ("conveyor", "walls", "views")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def command(*arguments) -> Cost:
    line = [
        sys.executable,
        "-c",
        _MEASURE,
        sys.executable,
        "-m",
        "sillnet_edge",
        *map(str, arguments),
    ]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def cost_table(costs: dict[str, Cost]) -> Table:
    rows = ([name, f"{seconds:.2f} s", f"{mb:.0f} MB"] for name, (seconds, mb) in costs.items())
    return [["Command", "Time", "Peak memory"], *rows]


def write_video(path: Path, frames) -> Path:
    """As H.264, which is what cameras write."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"})
        stream.height, stream.width = frames[0].shape[:2]
        for rgb in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb)))
        container.mux(stream.encode())
    return path


class Workshop:
    def __init__(self, folder: Path, budget: Budget) -> None:
        """Models that are in `folder` already are used again."""
        self.folder, self.budget = folder, budget
        if not (folder / "placards").exists():
            write_sample_signs(folder / "samples")
            (folder / "tt100k-half").mkdir(exist_ok=True)
            for path in sorted((data.ROOT / "tt100k/templates").iterdir())[::2]:
                shutil.copy(path, folder / "tt100k-half")
            placards.write(folder / "placards", sorted((data.SPLITS / "rooms-test").iterdir()))

    def pictures(self, name: str) -> Path:
        special = {
            "samples": self.folder / "samples",
            "placards": self.folder / "placards/drawings",
            "tt100k-half": self.folder / "tt100k-half",
            **{name: data.ROOT / "real-symbols" / name / "templates" for name in _REAL_SYMBOLS},
            **{name: data.ROOT / "composed" / name / "templates" for name in _COMPOSED},
            **{name: data.ROOT / "real-objects" / name / "train" for name in _REAL_OBJECTS},
            "gtsrb-seen": data.SPLITS / "seen-drawings",
        }
        if name.startswith("objects"):
            return self.folder / name
        return special.get(name, data.ROOT / name / "templates")

    def model(self, name: str, precision: str = "fp16") -> Path:
        path = self.folder / f"{name}-{precision}"
        if not path.exists():
            if precision == "fp16":
                turns = ["--any-rotation"] * (name in (*_REAL_SYMBOLS, "conveyor"))
                cost = command("train", self.pictures(name), "-m", path, *turns)
                path.with_suffix(".cost").write_text(" ".join(map(str, cost)))
            else:
                shutil.copytree(self.model(name), path)
            command("export", f"--{precision}", "-m", path)
        return path

    def training_cost(self, name: str) -> Cost:
        return Cost(*map(float, self.model(name).with_suffix(".cost").read_text().split()))

    def copy(self, name: str, precision: str = "fp16") -> Path:
        return shutil.copytree(
            self.model(name, precision), Path(tempfile.mkdtemp(dir=self.folder), "model")
        )
