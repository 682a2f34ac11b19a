"""Solid things in real clutter, from a few photos a class."""

from pathlib import Path
from unittest.mock import patch

import cv2
import data
import numpy as np
from peers import frames_beside_yolo
from table import Table, percent
from workshop import Workshop

from sillnet_edge import Recognizer, evaluate
from sillnet_edge.data.annotations import read_annotations
from sillnet_edge.runtime.evaluation import matching
from sillnet_edge.vision.io import read_rgb
from sillnet_edge.vision.resize import resize

ROOT = data.ROOT / "real-objects"
SETS = {
    "microcontrollers": "Circuit boards on desks",
    "chess": "Chess pieces, small and touching",
    "lego-technic": "LEGO parts on cloth",
    "ycb-rgb": "YCB tabletops, learnt from renders",
    "ycb-rgbd": "YCB tabletops, learnt from crops",
}


def _score(folder: Path, recognizer: Recognizer, with_depth: bool) -> list[str]:
    """As `eval` scores, which has no depth, and counts a find at a lower IoU."""
    right = named = things = 0
    for path, annotation in read_annotations(folder / "frames").items():
        rgb, depth = read_rgb(path), None
        own = annotation.in_frame(path, *rgb.shape[1::-1])
        things += sum(name in recognizer.classes for name, _ in own)
        if with_depth:
            millimetres = cv2.imread(str(folder / f"depth/{path.stem}.png"), cv2.IMREAD_UNCHANGED)
            depth = millimetres / np.float32(1000)
        readings = recognizer.process(rgb, depth, track=False).objects
        with patch.object(matching, "LEAST_IOU", 0.5):
            paired, strays = matching.match_boxes(own, readings)
        right += sum(reading.label == own[truth][0] for truth, reading in paired.items())
        named += len(strays) + sum(reading.label is not None for reading in paired.values())
    return [str(things), percent(right / things), percent(right / max(1, named))]


def cluttered_frames(shop: Workshop) -> Table:
    table = [["Whole frames", "Things", "Recall", "Precision"]]
    for name, title in SETS.items():
        with Recognizer(shop.model(name)) as recognizer:
            table.append([title, *_score(ROOT / name, recognizer, with_depth=False)])
            if (ROOT / name / "depth").exists():
                table.append(["The same, with depth", *_score(ROOT / name, recognizer, True)])
    return table


def cluttered_crops(shop: Workshop) -> Table:
    table = [["Crops", "Accuracy", "Recall", "Untaught things named"]]
    for name, title in (SETS | {"grocery": "81 grocery products"}).items():
        with Recognizer(shop.model(name), region="full") as recognizer:
            scores = evaluate(ROOT / name / "photos", recognizer).as_json()
        untaught = "" if scores["false_names"] is None else percent(scores["false_names"])
        table.append([title, percent(scores["accuracy"]), percent(scores["recall"]), untaught])
    return table


def object_frames(shop: Workshop) -> Table:
    """A slow pan over the chess frame that is nearest to having ten pieces."""
    frames = read_annotations(ROOT / "chess/frames")
    path = min(frames, key=lambda path: abs(len(frames[path].boxes) - 10))
    wide = resize(read_rgb(path), 700, 360)
    pan = [wide[:, abs(left) :][:, :640].copy() for left in range(-60, 60)]
    recognizers = {"INT8": Recognizer(shop.model("chess", "int8"), backend="cpu")}
    return frames_beside_yolo(shop.folder, recognizers, pan, step=30)
