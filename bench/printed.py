"""Printed symbols other than road signs, at any turn; and look-alikes."""

import csv
from types import SimpleNamespace

import data
import numpy as np
from sift import Sift
from table import Table, percent
from workshop import Workshop

from sillnet_edge import Recognizer, evaluate
from sillnet_edge.runtime.sources.choice import open_source

SETS = {
    "hazmat": "Hazmat placards",
    "playing-cards": "Playing cards, another maker's deck",
    "ghs": "GHS pictograms",
}
CROSSING = 320  # a conveyor's CSV has the frame at which each parcel passes this x


def as_recognizer(sift: Sift, ours: Recognizer):
    """So that both are scored by the same code."""
    return SimpleNamespace(
        classes=ours.classes,
        engine=ours.engine,
        stream=ours.stream,
        process=lambda rgb, track: SimpleNamespace(objects=sift.find(rgb)),
    )


def recall_and_precision(scores: dict) -> list[str]:
    return [percent(scores["recall"]), percent(scores["precision"] or 0)]


def printed_symbols(shop: Workshop) -> Table:
    table = [["Whole frames", "Symbols", "Recall", "Precision", "SIFT: recall", "Precision"]]
    for name, title in SETS.items():
        folder = data.ROOT / "real-symbols" / name
        with Recognizer(shop.model(name)) as recognizer:
            ours = evaluate(folder / "frames", recognizer)
        peer = evaluate(folder / "frames", as_recognizer(Sift(folder / "templates"), recognizer))
        table.append(
            [
                title,
                str(ours.overall.images),
                *recall_and_precision(ours.as_json()),
                *recall_and_precision(peer.as_json()),
            ]
        )
    return table


def conveyor(shop: Workshop) -> Table:
    table = [["Conveyor", "Labels", "Named", "Wrong names", "Angle: median error", "Worst"]]
    folder = data.ROOT / "composed/conveyor"
    for video, title in (("turned", "At any turn"), ("taped", "Under tape")):
        with (
            Recognizer(shop.model("conveyor")) as recognizer,
            open_source(folder / f"{video}.mp4") as source,
        ):
            results = [recognizer.process(frame.rgb, time=frame.time) for frame in source]
        with (folder / f"{video}.csv").open() as file:
            rows = list(csv.DictReader(file))
        right, errors, true_tracks = 0, [], set()
        for row in rows:
            for found in results[int(row["frame"])].objects:
                if found.label == row["class"] and found.box.x1 < CROSSING < found.box.x2:
                    right += 1
                    true_tracks.add((found.track, found.label))
                    if found.angle is not None:
                        errors.append(abs((found.angle - float(row["angle"]) + 180) % 360 - 180))
        wrong = sum(
            (event.track, event.label) not in true_tracks and not _is_near(event, number, rows)
            for number, result in enumerate(results)
            for event in result.events
            if event.type == "appeared"
        )
        labels = sum(row["class"] != "_none" for row in rows)
        table.append(
            [
                title,
                str(labels),
                percent(right / labels),
                str(wrong),
                f"{np.median(errors):.1f}°",
                f"{max(errors):.1f}°",
            ]
        )
    return table


def _is_near(event, number: int, rows: list[dict]) -> bool:
    """Whether a parcel of that class was in view, though it was not named as it crossed."""
    return any(row["class"] == event.label and abs(int(row["frame"]) - number) < 30 for row in rows)


def look_alikes(shop: Workshop) -> Table:
    table = [["Look-alikes", "True ones named", "Others named", "Unverified: true", "Others"]]
    for title, name, folder, region in (
        (
            "Wall signs that differ by a digit, a word or a colour",
            "walls",
            "composed/walls/frames",
            "auto",
        ),
        ("TT100K with every second class left out", "tt100k-half", "tt100k/photos", "full"),
    ):
        row = [title]
        for verify in (True, False):
            with Recognizer(shop.model(name), region=region, verify=verify) as recognizer:
                scores = evaluate(data.ROOT / folder, recognizer).as_json()
            row += [percent(scores["recall"]), percent(scores["false_names"])]
        table.append(row)
    return table
