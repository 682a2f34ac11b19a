"""Finding and naming in whole frames."""

from collections import Counter
from pathlib import Path

import cv2
import data
import numpy as np
import placards
from PIL import Image
from table import Table, percent
from workshop import Workshop

from sillnet_edge import Recognizer
from sillnet_edge.runtime.sources.choice import open_source
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.io import read_rgb

MIN_IOU = 0.4


def score_frames(recognizer: Recognizer, frames) -> tuple[float, float, int]:
    """Recall, precision and the number of true boxes, from (rgb, [(box, label)]) pairs."""
    right = named = wanted = 0
    for rgb, truths in frames:
        found = [r for r in recognizer.process(rgb, track=False).objects if r.label]
        named, wanted = named + len(found), wanted + len(truths)
        right += sum(
            any(r.label == label and r.box.iou(Box(*box)) >= MIN_IOU for r in found)
            for box, label in truths
        )
    return right / wanted, right / max(1, named), wanted


def road_frames(part: str):
    boxes = data.road_boxes()
    for path in sorted((data.SPLITS / f"roads-{part}").glob("*.jpg")):
        yield read_rgb(path), boxes.get(path.name, [])


def _rooms() -> list[Path]:
    return sorted((data.SPLITS / "rooms-test").iterdir())


def names_in_empty_rooms(recognizer: Recognizer) -> tuple[int, int]:
    results = [recognizer.process(read_rgb(path), track=False) for path in _rooms()]
    return sum(bool(r.label) for result in results for r in result.objects), len(results)


def touching_labels():
    """Three placards stacked edge to edge in a room, with 5 pixels of motion blur."""
    random = np.random.default_rng(0)
    for path in _rooms()[:60]:
        room, truths = Image.open(path).convert("RGB").resize((640, 480)), []
        left, top = random.integers((20, 20), (440, 120)).tolist()
        for name in random.choice(list(placards.PLACARDS), 3, replace=False):
            label = placards.draw(*placards.PLACARDS[name])
            label.thumbnail((170, 90))
            room.paste(label, (left, top), label)
            truths.append(((left, top, left + label.width, top + label.height), name))
            top += label.height
        yield cv2.blur(np.asarray(room) * 0.85, (5, 1)).astype(np.uint8), truths


def held_up_logos():
    """Each logo printed on a sheet that fills half of the frame."""
    rooms = iter(_rooms())
    for path in sorted((data.ROOT / "logos/templates").iterdir()):
        for turn in (-10, 0, 7):
            logo = Image.open(path).convert("RGBA")
            scale = min(400 / logo.width, 290 / logo.height)
            logo = logo.resize((round(logo.width * scale), round(logo.height * scale)))
            logo = logo.rotate(turn, Image.Resampling.BICUBIC, expand=True)
            logo = logo.crop(logo.getchannel("A").getbbox())
            room = Image.open(next(rooms)).convert("RGB").resize((640, 480))
            room.paste("#eee", (90, 60, 550, 420))
            left, top = 320 - logo.width // 2, 240 - logo.height // 2
            room.paste(logo, (left, top), logo)
            box = (left, top, left + logo.width, top + logo.height)
            yield (
                cv2.GaussianBlur(np.asarray(room) * 0.8, (0, 0), 1.2).astype(np.uint8),
                [(box, path.stem)],
            )


def appearances(recognizer: Recognizer, video: Path) -> Counter:
    with open_source(video) as source:
        results = (recognizer.process(frame.rgb, time=frame.time) for frame in source)
        return Counter(e.label for result in results for e in result.events if e.type == "appeared")


def whole_frames(shop: Workshop) -> Table:
    def row(model: str, frames) -> list[str]:
        recall, precision, count = score_frames(Recognizer(shop.model(model)), frames)
        return [str(count), percent(recall), percent(precision)]

    return [
        ["Frames", "Symbols", "Found and named", "Precision"],
        ["Held-out road frames, 43 GTSRB drawings", *row("gtsrb", road_frames("test"))],
        ["Touching placards in rooms, with motion blur", *row("placards", touching_labels())],
        ["A printed logo that fills half the frame", *row("logos", held_up_logos())],
    ]


def quiet_scenes(shop: Workshop) -> Table:
    def events(video: str) -> str:
        seen = appearances(Recognizer(shop.model("gtsrb")), data.ROOT / "camera" / video)
        return (
            ", ".join(f"class {label} x{count}" for label, count in sorted(seen.items())) or "none"
        )

    names, rooms = names_in_empty_rooms(Recognizer(shop.model("gtsrb")))
    return [
        ["With the 43 GTSRB drawings", "Result"],
        [f"Things named in {rooms} sign-free rooms", str(names)],
        ["`appeared` in the coast road video (03 above 09)", events("coast-road-signs.mp4")],
        ["`appeared` in the highway video (no German signs)", events("highway.mp4")],
    ]
