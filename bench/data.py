"""Unpacks the public data sets, and lays out the parts for training and for measuring.

python bench/data.py ARCHIVES    # a folder with gtsrb.tar.xz, btsc.tar.xz, ...
"""

import csv
import os
import sys
import tarfile
from pathlib import Path

from PIL import Image

from sillnet_edge.train.symbols.synthetic.families import RED_RING
from sillnet_edge.train.symbols.synthetic.fonts import find_fonts
from sillnet_edge.train.symbols.synthetic.painter import Painter
from sillnet_edge.train.symbols.synthetic.spec import Mark, Symbol

SEEN_LIMITS = {"01": "30", "02": "50", "03": "60", "04": "70", "05": "80", "07": "100", "08": "120"}
ROOT = Path(os.environ.get("SILLNET_DATA", Path.home() / ".cache/sillnet-data"))
SPLITS = ROOT / "splits"


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_symlink():
        path.symlink_to(target)


def gtsrb_classes(group: str) -> list[str]:
    return (ROOT / f"gtsrb/{group}.txt").read_text().split()


def btsc_classes(group: str) -> list[str]:
    """The paper does not list its 21 + 41 split. Ours trains on the 21 with the most photos."""
    folders = sorted(path for path in (ROOT / "btsc/train").iterdir() if path.is_dir())
    by_size = [f.name for f in sorted(folders, key=lambda folder: -len(list(folder.iterdir())))]
    return sorted(by_size[:21] if group == "seen" else by_size[21:])


def link_classes(split: str, photos: Path, names: list[str], with_drawings: bool = True) -> None:
    for name in names:
        link(SPLITS / split / name, photos / name)
        if with_drawings:
            link(SPLITS / split / f"{name}.png", photos.parent / f"templates/{name}.png")


def lay_out_for_the_papers() -> None:
    link_classes("gtsrb-photos", ROOT / "gtsrb/train", gtsrb_classes("seen"))
    link_classes("gtsrb-all", ROOT / "gtsrb/train", gtsrb_classes("seen") + gtsrb_classes("unseen"))
    link_classes("btsc-all", ROOT / "btsc/train", btsc_classes("seen") + btsc_classes("unseen"))
    link_classes("btsc-seen", ROOT / "btsc/train", btsc_classes("seen"))
    link_classes("btsc-unseen", ROOT / "btsc/train", btsc_classes("unseen"), with_drawings=False)
    if (ctsd := ROOT / "ctsd/photos").exists():
        names = sorted(path.name for path in ctsd.iterdir())
        link_classes("ctsd-seen", ctsd, names[:23])
        link_classes("ctsd-unseen", ctsd, names[23:], with_drawings=False)
    if (belga := ROOT / "belga/photos").exists():
        link_classes("belga-all", belga, sorted(path.name for path in belga.iterdir()))


def road_boxes() -> dict[str, list[tuple[tuple[int, ...], str]]]:
    boxes: dict[str, list[tuple[tuple[int, ...], str]]] = {}
    with (ROOT / "roads/boxes.csv").open() as file:
        for name, *corners, label in list(csv.reader(file))[1:]:
            boxes.setdefault(name, []).append((tuple(map(int, corners)), f"{int(label):02d}"))
    return boxes


def lay_out() -> None:
    for name in gtsrb_classes("seen"):
        for photo in (ROOT / "gtsrb/train" / name).iterdir():
            link(SPLITS / "seen" / name / photo.name, photo)
        for folder in ("seen", "seen-drawings"):
            link(SPLITS / folder / f"{name}.png", ROOT / f"gtsrb/templates/{name}.png")
    for name in gtsrb_classes("unseen"):
        for part in ("train", "test"):
            for photo in (ROOT / "gtsrb" / part / name).iterdir():
                link(SPLITS / "unseen-photos" / name / f"{part}-{photo.name}", photo)
    # Rooms of one house look alike, so houses are split whole.
    for room in (ROOT / "nothing").glob("*.jpg"):
        is_even = int(room.name.split("_")[0]) % 2 == 0
        link(SPLITS / ("rooms-train" if is_even else "rooms-test") / room.name, room)
    for index, frame in enumerate(sorted((ROOT / "roads/frames").iterdir())):
        link(SPLITS / ("roads-test" if index % 3 == 2 else "roads-train") / frame.name, frame)
    link(SPLITS / "roads-train/boxes.csv", ROOT / "roads/boxes.csv")


def paint_speed_limits() -> None:
    """The seen limits in other typefaces. From German photos alone, the base learns one font."""
    painter = Painter(find_fonts(Path("/usr/share/fonts")), seed=0)
    for name, number in SEEN_LIMITS.items():
        for index in range(40):
            drawing = painter.paint(Symbol("sign", "disc", RED_RING, (Mark(number),)))
            Image.fromarray(drawing).save(SPLITS / "seen" / name / f"painted-{index}.png")


def prepare(archives: Path) -> None:
    for name in (
        "gtsrb",
        "btsc",
        "tt100k",
        "logos",
        "nothing",
        "roads",
        "camera",
        "objects",
        "cards",
        "cifar-fs",
        "real-symbols",
        "composed",
        "clutter",
    ):
        if not (ROOT / name).exists():
            with tarfile.open(archives / f"{name}.tar.xz") as archive:
                archive.extractall(ROOT, filter="data")
    lay_out()
    lay_out_for_the_papers()


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
    paint_speed_limits()
    print(SPLITS)
