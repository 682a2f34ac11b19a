"""Each job at its usual size and at ten times that."""

import shutil
import tempfile
from pathlib import Path

import data
from objects import object_model
from peers import per_frame
from scenes import SIGNS, placard, scene
from table import Table
from workshop import Cost, Workshop, command, write_video

from sillnet_edge import Recognizer
from sillnet_edge.runtime.sources.choice import open_source


def _drawings(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        placard(f"{chr(65 + number % 26)}{number // 26}").save(folder / f"{number}.png")
    return folder


def _photos(folder: Path, source: Path, classes: int, each: int) -> Path:
    for of_class in sorted(source.iterdir())[:classes]:
        for photo in sorted(of_class.iterdir())[:each]:
            data.link(folder / of_class.name / photo.name, photo)
    return folder


def _video(path: Path, repeats: int) -> Path:
    with open_source(data.ROOT / "camera/highway.mp4") as source:
        return write_video(path, [frame.rgb for frame in source] * repeats)


def tenfold(shop: Workshop) -> Table:
    cifar, signs = data.ROOT / "cifar-fs/base", data.ROOT / "gtsrb/train"

    def enrol(new: Path, pictures: Path, model: Path) -> Cost:
        return command("enroll", "new", pictures, "-m", shutil.copytree(model, new / "model"))

    jobs = {
        "`train`, 40 drawings": lambda new, n: command(
            "train", _drawings(new / "data", 40 * n), "-m", new / "model", "--steps", 0
        ),
        "`train`, 10 classes of 25 photos, 20 steps": lambda new, n: command(
            "train", _photos(new / "data", cifar, 10, 25 * n), "-m", new / "model", "--steps", 20
        ),
        "`enroll`, 100 photos of a symbol": lambda new, n: enrol(
            new, _photos(new / "data", signs, 2, 100 * n) / "01", shop.model("gtsrb")
        ),
        "`enroll`, 25 photos of an object": lambda new, n: enrol(
            new, _photos(new / "data", cifar, 1, 25 * n), object_model(shop)
        ),
        "`run`, 221 frames": lambda new, n: command(
            "run", "-m", shop.model("gtsrb"), "--source", _video(new / "a.mp4", n)
        ),
    }
    table = [["Job", "As it is", "Ten times the drawings, photos or frames"]]
    for title, job in jobs.items():
        costs = (job(Path(tempfile.mkdtemp(dir=shop.folder)), times) for times in (1, 10))
        table.append([title, *(f"{seconds:.1f} s, {mb:.0f} MB" for seconds, mb in costs)])
    return table


def crowds(shop: Workshop) -> Table:
    table, names = [["Signs in a still 1280x720 frame", "A single frame", "On video"]], list(SIGNS)
    with Recognizer(shop.model("samples", "int8"), backend="cpu") as recognizer:
        for count in (20, 200):
            places = ((20 + 60 * (n % 20), 20 + 66 * (n // 20)) for n in range(count))
            signs = ((names[n % len(names)], *place, 44) for n, place in enumerate(places))
            frames = [scene(*signs, size=(1280, 720))] * 60
            times = per_frame(recognizer, frames[:2], False), per_frame(recognizer, frames, True)
            table.append([str(count), *(f"{ms:.0f} ms" for ms in times)])
    return table
