"""Poses beside ArUco's, counting on a conveyor, and several sources on one engine."""

import csv
import time

import cv2
import data
import numpy as np
from table import Table, percent
from workshop import Workshop, command

from sillnet_edge import Recognizer, enroll, evaluate
from sillnet_edge.runtime.recognition.stream import Stream
from sillnet_edge.runtime.sources.choice import open_source
from sillnet_edge.vision.io import read_rgb
from sillnet_edge.vision.lens import Intrinsics
from sillnet_edge.vision.pairs import SQUARE

VIEWS, MARKERS = data.ROOT / "composed/views", data.ROOT / "real-symbols/markers"
CONVEYOR, SAME_PARCEL = data.ROOT / "composed/conveyor", 12  # frames; parcels are 17 apart
LENS, SIGN_WIDTH, MARKER_WIDTH = Intrinsics(600, 600, 320, 240), 0.3, 0.2


def rows_of(path) -> list[dict]:
    with path.open() as file:
        return list(csv.DictReader(file))


def numbers(row: dict, keys) -> np.ndarray:
    return np.array([float(row[key]) for key in keys])


def pose_error(row: dict, position, turn) -> tuple[float, float]:
    """Millimetres and degrees. `turn` is a rotation vector."""
    true, found = (cv2.Rodrigues(v)[0] for v in (numbers(row, ("rx", "ry", "rz")), turn))
    degrees = np.degrees(np.linalg.norm(cv2.Rodrigues(true.T @ found)[0]))
    return 1000 * np.linalg.norm(np.ravel(position) - numbers(row, "xyz")), degrees


def our_errors(recognizer: Recognizer, rows: list[dict]):
    for row in rows:
        for found in recognizer.process(
            read_rgb(VIEWS / "frames" / row["file"]), track=False
        ).objects:
            if found.label == row["class"] and found.orientation:
                *axis, cosine = found.orientation
                sine = np.linalg.norm(axis)
                yield pose_error(
                    row, found.position, 2 * np.arctan2(sine, cosine) * np.array(axis) / sine
                )


def aruco_errors(rows: list[dict]):
    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    detector = cv2.aruco.ArucoDetector(
        cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), settings
    )
    outline = np.column_stack([SQUARE * MARKER_WIDTH / 2, np.zeros(4)])
    for row in rows:
        for corners in detector.detectMarkers(read_rgb(VIEWS / "aruco" / row["file"]))[0][:1]:
            _, turn, position = cv2.solvePnP(
                outline, corners[0], LENS.matrix, None, flags=cv2.SOLVEPNP_IPPE
            )
            turn, position = cv2.solvePnPRefineLM(
                outline, corners[0], LENS.matrix, None, turn, position
            )
            yield pose_error(row, position, turn)


def posing_time(recognizer: Recognizer, rows: list[dict]) -> float:
    """Median milliseconds of CPU time to refine and pose one tracked sign."""
    times, locate = [], Stream._locate

    def timed(stream, reading, *arguments):
        start = time.process_time()
        located = locate(stream, reading, *arguments)
        times.extend([time.process_time() - start] * bool(located.orientation))
        return located

    Stream._locate = timed
    for row in rows[::3]:
        rgb = read_rgb(VIEWS / "frames" / row["file"])
        for _ in range(8):
            recognizer.process(rgb)
    Stream._locate = locate
    return 1000 * float(np.median(times))


def poses(shop: Workshop) -> Table:
    model, rows = shop.copy("views"), rows_of(VIEWS / "poses.csv")
    for name in {row["class"] for row in rows}:
        enroll(name, [], model, width=SIGN_WIDTH)
    with Recognizer(model, intrinsics=LENS) as recognizer:
        ours, cost = np.array(list(our_errors(recognizer, rows))), posing_time(recognizer, rows)
    table = [
        [
            "48 views",
            "Posed",
            "Position: median",
            "Worst",
            "Angle: median",
            "Worst",
            "A tracked sign",
        ]
    ]
    for title, errors, ms in (
        ("A 0.3 m sign, from its width", ours, f"{cost:.1f} ms"),
        ("ArUco, a 0.2 m marker", np.array(list(aruco_errors(rows))), ""),
    ):
        (mm, degrees), (most_mm, most_degrees) = np.median(errors, 0), errors.max(0)
        figures = f"{mm:.2f} mm", f"{most_mm:.1f} mm", f"{degrees:.2f}°", f"{most_degrees:.2f}°"
        table.append([title, str(len(errors)), *figures, ms])
    return table


def markers(shop: Workshop) -> Table:
    rows, gaps = rows_of(MARKERS / "corners.csv"), []
    with Recognizer(shop.model("markers")) as recognizer:
        scores = evaluate(MARKERS / "frames", recognizer).as_json()
        for file in sorted({row["file"] for row in rows}):
            for found in recognizer.process(
                read_rgb(MARKERS / "frames" / file), track=False
            ).objects:
                truths = [
                    numbers(row, (axis + n for n in "1234" for axis in "xy")).reshape(4, 2)
                    for row in rows
                    if (row["file"], row["class"]) == (file, found.label)
                ]
                if truths:
                    gaps.append(
                        min(np.linalg.norm(found.corners - t, axis=1).mean() for t in truths)
                    )
    figures = scores["recall"], scores["precision"], scores["false_names"]
    return [
        [
            "Named",
            "Precision",
            "Other markers named",
            "Corners from OpenCV's: median",
            "Within 1 px",
        ],
        [*map(percent, figures), f"{np.median(gaps):.2f} px", percent(np.less(gaps, 1))],
    ]


def crossings(recognizer: Recognizer, video, is_kept) -> list[tuple[int, str | None]]:
    """The frame and the label of each."""
    events = []
    with open_source(video) as source:
        for number, frame in enumerate(source):
            if is_kept(number):
                events += [
                    (number, e) for e in recognizer.process(frame.rgb, time=frame.time).events
                ]
    events += [(number, event) for event in recognizer.end_tracks()]
    return [(number, event.label) for number, event in events if event.type == "crossed"]


def counting(shop: Workshop) -> Table:
    table = [["Conveyor", "Labels", "Counted by name", "In order", "Wrong names", "Unknown"]]
    for video, title, is_kept in (
        ("turned", "At any turn", lambda number: True),
        ("turned", "The same, 4 frames in 10 dropped together", lambda number: number % 10 < 6),
        ("taped", "Under tape", lambda number: True),
    ):
        with Recognizer(shop.model("conveyor"), lines="320,0,320,480") as recognizer:
            crossed = crossings(recognizer, CONVEYOR / f"{video}.mp4", is_kept)
        truth = [row for row in rows_of(CONVEYOR / f"{video}.csv") if row["class"] != "_none"]
        named, right = [(number, label) for number, label in crossed if label], []
        for number, label in named:
            own = (int(row["frame"]) for row in truth if row["class"] == label)
            right += [at for at in own if abs(at - number) <= SAME_PARCEL and at not in right][:1]
        in_order = "yes" if right == sorted(right) else "no"
        figures = (
            len(truth),
            len(right),
            in_order,
            len(named) - len(right),
            len(crossed) - len(named),
        )
        table.append([title, *map(str, figures)])
    return table


def several_sources(shop: Workshop) -> Table:
    video, table = (
        data.ROOT / "camera/highway.mp4",
        [["Sources, 60 frames each", "Time", "Peak memory"]],
    )
    for count in (1, 4):
        cost = command(
            "run", "-m", shop.model("samples"), "--frames", 60, *["--source", video] * count
        )
        table.append([str(count), f"{cost.seconds:.1f} s", f"{cost.megabytes:.0f} MB"])
    return table
