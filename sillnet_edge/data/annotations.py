"""Reads the boxes of whole frames: boxes.csv, COCO, Pascal VOC or YOLO."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import yaml

from sillnet_edge.data.folders import SPLITS, files_under, pictures_under
from sillnet_edge.errors import InputError
from sillnet_edge.support.names import clean_name
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.io import is_picture

IGNORE = "_ignore"  # a name on such a box counts for nothing
_EDGES = ("x1", "y1", "x2", "y2")
_FRAMES_FOLDER = re.compile(r"JPEGImages|(train|val|test)20\d\d")  # as VOC and COCO name them
_Edges = tuple[float, ...]


@dataclass
class Annotation:
    """One frame's boxes, each with its class."""

    boxes: list[tuple[str, _Edges]] = field(default_factory=list)
    size: tuple[float, float] | None = None  # of the frame that they were drawn on, if it is given

    def add(self, name: object, *edges: float | str) -> None:
        x1, y1, x2, y2 = numbers = tuple(map(float, edges))
        if not (all(map(isfinite, numbers)) and x1 < x2 and y1 < y2):
            raise ValueError(f"the box {numbers} is empty")
        self.boxes.append((clean_name(str(name)), numbers))

    def in_frame(self, path: Path, width: int, height: int) -> list[tuple[str, Box]]:
        across, down = self.size or (width, height)
        if self.size != (1, 1) and abs(across * height / (down * width) - 1) > 0.02:
            raise InputError(
                f"{path} is {width}x{height}, but its boxes were drawn on {across:g}x{down:g}: "
                "was its EXIF rotation ignored?"
            )
        scales, boxes = (width / across, height / down) * 2, []
        for name, edges in self.boxes:
            x1, y1, x2, y2 = (
                round(edge * scale) for edge, scale in zip(edges, scales, strict=True)
            )
            if x1 >= width or y1 >= height or min(x2, y2) <= 0:
                raise InputError(
                    f"a box of {name!r} lies outside {path}: are the boxes for another size?"
                )
            x1, y1 = max(0, x1), max(0, y1)
            boxes.append(
                (name, Box(x1, y1, min(width, max(x2, x1 + 1)), min(height, max(y2, y1 + 1))))
            )
        return boxes


Frames = dict[Path, Annotation]


def read_annotations(folder: Path, splits: Sequence[str] = ("test", "val")) -> Frames | None:
    """None if the folder has no boxes. It takes the first of these splits that there is, or else all."""
    pictures = _Pictures(folder)
    for reader in (_read_csv, _read_coco, _read_voc, _read_yolo):
        if frames := reader(folder, pictures):
            homes = {path: _splits_of(path, folder) for path in frames}
            for name, listed in _voc_splits(pictures):
                for path in frames:
                    homes[path] |= {name} if path.stem in listed else set()
            for wanted in splits:
                if chosen := {p: a for p, a in frames.items() if wanted in homes[p]}:
                    return chosen
            return frames
    _refuse_bare_frames(folder, pictures.all)
    return None


def _refuse_bare_frames(folder: Path, pictures: Sequence[Path]) -> None:
    """A detection set's folder of frames must not pass for a class."""
    for home in sorted({path.parent for path in pictures} - {folder}):
        has_listings = home.name.lower() == "images" and any(
            entry.name.lower() in ("annotations", "labels") for entry in home.parent.iterdir()
        )
        if has_listings or _FRAMES_FOLDER.fullmatch(home.name):
            raise InputError(
                f"{home} holds a detection set's frames, but {folder} has no COCO, VOC, YOLO or "
                "CSV boxes for them: add those, or rename it if it is a class"
            )


def _splits_of(path: Path, folder: Path) -> set[str | None]:
    """COCO's folders have a year too."""
    return {
        SPLITS.get(part.lower().rstrip("0123456789_-"))
        for part in path.relative_to(folder).parts[:-1]
    }


def _voc_splits(pictures: "_Pictures") -> Iterator[tuple[str, set[str]]]:
    for path in pictures.beside(".txt"):
        if path.parent.name == "Main" and path.stem in SPLITS:
            with _reading(path, "a list of pictures") as data:
                yield SPLITS[path.stem], set(_text(data).split())


class _Pictures:
    def __init__(self, folder: Path) -> None:
        self.all, self._by_name = pictures_under(folder), defaultdict(list)
        self._others = [path for path in files_under(folder) if not is_picture(path)]
        for path in self.all:
            self._by_name[path.name].append(path)

    def beside(self, ending: str) -> list[Path]:
        return [path for path in self._others if path.name.endswith(ending)]

    def find(self, written: str, listing: Path) -> Path | None:
        """A listing may give a path on another machine, so the closest match counts."""
        parts = PureWindowsPath(written).parts
        found: list[Path] = self._by_name.get(parts[-1], []) if parts else []
        for narrower in (
            lambda path: path.parts[-len(parts) :] == parts,
            lambda path: path.parent == listing.parent,
        ):
            found = list(filter(narrower, found)) or found
        if len(found) > 1:
            raise InputError(
                f"{written} in {listing} could be {found[0]} or {found[1]}: give its folder too"
            )
        return found[0] if found else None


@contextmanager
def _reading(path: Path, form: str) -> Iterator[bytes]:
    try:
        yield path.read_bytes()
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, SyntaxError, csv.Error, yaml.YAMLError) as error:
        raise InputError(f"{path} is not readable as {form} ({error})") from None


def _text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data))  # UTF-8 or 16, with or without a mark


def _require_all(listing: Path, found: dict[str, Path | None], folder: Path) -> bool:
    """Whether the listing is about this folder's pictures. If it is, none may be missing."""
    missing = [written for written, path in found.items() if path is None]
    if missing and len(missing) < len(found):
        raise InputError(f"{listing} lists {missing[0]}, which is not in {folder}")
    return bool(found) and not missing


def _read_csv(folder: Path, pictures: _Pictures) -> Frames:
    """It may lie beside the folder of frames."""
    beside = folder.absolute().parent / "boxes.csv"
    frames: Frames = {}
    for listing in [p for p in pictures.beside(".csv") if p.name == "boxes.csv"] or [
        beside
    ] * beside.is_file():
        with _reading(listing, "file, x1, y1, x2, y2, class") as data:
            text = _text(data)
            delimiter = max(",;\t", key=text.partition("\n")[0].count)
            table = csv.DictReader(
                io.StringIO(text, ""), delimiter=delimiter, skipinitialspace=True
            )
            table.fieldnames = [name.strip().lower() for name in table.fieldnames or ()]
            rows = [row for row in table if row["file"]]
            if listing == beside:  # then it may be about other folders too
                own = {path.name: path for path in pictures.all if path.parent == folder}
                found = {row["file"]: own.get(PureWindowsPath(row["file"]).name) for row in rows}
                rows = [row for row in rows if found[row["file"]]]
            else:
                found = {row["file"]: pictures.find(row["file"], listing) for row in rows}
                if not _require_all(listing, found, folder):
                    continue
            # A frame that has no row has nothing in it.
            homes = {path.parent for row in rows if (path := found[row["file"]])}
            frames = {path: Annotation() for path in pictures.all if path.parent in homes} | frames
            for row in rows:
                edges = ((row[edge] or "").replace(",", ".") for edge in _EDGES)
                frames[found[row["file"]] or listing].add(row["class"] or "", *edges)
    return frames


def _read_coco(folder: Path, pictures: _Pictures) -> Frames:
    frames: Frames = {}
    for listing in pictures.beside(".json"):
        with _reading(listing, "COCO") as data:
            if '"annotations"' not in (text := _text(data)):
                continue
            coco = json.loads(text)
            if "categories" not in coco:  # its captions
                continue
            found = {i["file_name"]: pictures.find(i["file_name"], listing) for i in coco["images"]}
            if _require_all(listing, found, folder):
                names = {category["id"]: category["name"] for category in coco["categories"]}
                own = {
                    i["id"]: Annotation([], _size(i.get("width"), i.get("height")))
                    for i in coco["images"]
                }
                for box in coco["annotations"]:
                    x, y, width, height = map(float, box["bbox"])
                    name = IGNORE if box.get("iscrowd") else names[box["category_id"]]
                    own[box["image_id"]].add(name, x, y, x + width, y + height)
                frames |= {found[i["file_name"]] or listing: own[i["id"]] for i in coco["images"]}
    return frames


def _size(width: str | float | None, height: str | float | None) -> tuple[float, float] | None:
    size = float(width or 0), float(height or 0)
    return size if min(size) > 0 else None


def _read_voc(folder: Path, pictures: _Pictures) -> Frames:
    """Each picture's file has its name, since the name within is often stale."""
    frames: Frames = {}
    listings = {path.stem: path for path in pictures.beside(".xml")}
    for picture in pictures.all:
        beside = picture.with_suffix(".xml")
        if listing := beside if beside.is_file() else listings.get(picture.stem):
            with _reading(listing, "Pascal VOC") as data:
                root = ElementTree.fromstring(data)
                if root.tag != "annotation":
                    continue
                frames[picture] = Annotation(
                    [], _size(*map(root.findtext, ("size/width", "size/height")))
                )
                for box in root.findall("object"):
                    if box.find("bndbox") is None:
                        raise ValueError("an object has no <bndbox>")
                    name = IGNORE if box.findtext("difficult") == "1" else box.findtext("name", "")
                    edges = (
                        box.findtext(f"bndbox/{edge}", "")
                        for edge in ("xmin", "ymin", "xmax", "ymax")
                    )
                    x1, y1, x2, y2 = map(float, edges)
                    frames[picture].add(name, x1 - 1, y1 - 1, x2, y2)  # its first pixel is 1, 1
    return frames


def _yolo_listing(picture: Path) -> Path:
    parts = list(picture.absolute().with_suffix(".txt").parts)
    if "images" in parts and not Path(*parts).is_file():
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def _yolo_names(folder: Path, listing: Path) -> dict[int, object]:
    for home in (listing.parent, folder, *list(folder.absolute().parents)[:2]):
        for path in (*sorted(home.glob("*.y*ml")), home / "classes.txt", *home.glob("*.names")):
            if path.is_file():
                with _reading(path, "a list of classes") as data:
                    is_yaml = path.suffix.endswith("ml")
                    content = (
                        yaml.safe_load(data) if is_yaml else {"names": _text(data).splitlines()}
                    )
                    if isinstance(content, dict) and (names := content.get("names")):
                        return dict(names if isinstance(names, dict) else enumerate(names))
    return {}


def _read_yolo(folder: Path, pictures: _Pictures) -> Frames:
    listings = {p: listing for p in pictures.all if (listing := _yolo_listing(p)).is_file()}
    if not listings:
        return {}
    first = next(iter(listings.values()))
    if not (names := _yolo_names(folder, first)):
        if "labels" in first.parts:
            raise InputError(
                f"{folder} has YOLO labels but no class names: add data.yaml or classes.txt"
            )
        return {}  # they are notes of some other sort
    homes = {picture.parent for picture in listings}
    frames = {path: Annotation([], (1, 1)) for path in pictures.all if path.parent in homes}
    for picture, listing in listings.items():
        with _reading(listing, "YOLO labels") as data:
            for number, *values in filter(None, map(str.split, _text(data).splitlines())):
                xs, ys = (list(map(float, values[start::2])) for start in (0, 1))
                if len(values) < 6:  # a centre and a size; more numbers are a polygon
                    xs, ys = ([axis[0] - axis[1] / 2, axis[0] + axis[1] / 2] for axis in (xs, ys))
                frames[picture].add(names[int(number)], min(xs), min(ys), max(xs), max(ys))
    return frames
