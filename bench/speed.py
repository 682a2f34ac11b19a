"""Speed and memory. Peers run on the same backend, and without their own preprocessing."""

import time
from unittest.mock import patch

import cv2
import data
import numpy as np
import onnxruntime
import torch
from peers import bare_call, frames_beside_yolo, per_frame, side_by_side, yolo_calls
from table import Table
from workshop import Workshop, command, cost_table, write_video

from sillnet_edge import Recognizer, enroll
from sillnet_edge.export.from_torch import to_onnx
from sillnet_edge.runtime.bank.scoring import Bank, ClassVectors
from sillnet_edge.runtime.evaluation.timing import benchmark, time_calls
from sillnet_edge.runtime.sources.choice import open_source
from sillnet_edge.support.arrays import unit
from sillnet_edge.train.symbols.paper.network import PublishedNet
from sillnet_edge.vision.io import read_rgb
from sillnet_edge.vision.resize import resize

CROP = data.ROOT / "gtsrb/test/14"  # of a class that the model has, so that it gets verified


def _paper_graph() -> bytes:
    network = PublishedNet(64).eval()
    return to_onnx(
        network, network, {"pixels": torch.zeros(2, 64, 64, 3, dtype=torch.uint8)}, ["y"]
    )


def _crop() -> np.ndarray:
    return cv2.resize(read_rgb(max(CROP.iterdir(), key=lambda path: path.stat().st_size)), (64, 64))


def _at_each_precision(shop: Workshop, **options) -> dict[str, Recognizer]:
    return {
        title: Recognizer(shop.model("gtsrb", exported), backend="cpu", **options)
        for title, exported in (("FP32", "fp16"), ("INT8", "int8"))
    }


def one_crop(shop: Workshop) -> Table:
    crop, ours, peers = _crop(), _at_each_precision(shop, verify=False), {}
    ours |= {f"{title}, verified": one for title, one in _at_each_precision(shop).items()}
    for side in (224, 64):
        for title, call in yolo_calls(shop.folder, "yolo11n-cls", side, side).items():
            peers[f"YOLO11n-cls, {side} px, {title}"] = call
    peers["The paper's network, FP32"] = bare_call(_paper_graph(), 64)
    calls = peers | {name: lambda r=r: r.classify(crop) for name, r in ours.items()}
    times = side_by_side(calls, rounds=5)
    return [
        ["One crop", "Time", *(f"Over our {name}" for name in ours)],
        *([f"`classify`, {name}", f"{times[name]:.3f} ms", *[""] * len(ours)] for name in ours),
        *(
            [name, f"{times[name]:.3f} ms", *(f"{times[name] / times[own]:.2f}x" for own in ours)]
            for name in peers
        ),
    ]


def _coast(width: int, height: int) -> list[np.ndarray]:
    with open_source(data.ROOT / "camera/coast-road-signs.mp4") as source:
        return [resize(frame.rgb, width, height) for frame in source]


def frames(shop: Workshop) -> Table:
    return frames_beside_yolo(shop.folder, _at_each_precision(shop), _coast(640, 360))


def _host_time(recognizer: Recognizer, frames: list[np.ndarray], track: bool) -> float:
    """Milliseconds a frame that would be left if every network answered at once."""
    run, inside = onnxruntime.InferenceSession.run, []

    def timed(*arguments):
        start, outputs = time.perf_counter(), run(*arguments)
        inside.append(time.perf_counter() - start)
        return outputs

    with patch.object(onnxruntime.InferenceSession, "run", timed):
        return per_frame(recognizer, frames, track) - 1000 * sum(inside) / len(frames)


def full_hd(shop: Workshop) -> Table:
    model, frames, video = shop.model("gtsrb", "int8"), _coast(1920, 1080), shop.folder / "1080.mp4"
    there_and_back = 2 * (frames + frames[::-1])
    write_video(video, there_and_back)
    start, cost = (
        command("run", "-m", model, "--source", video, *n) for n in (["--frames", 1], [])
    )
    rate = (len(there_and_back) - 1) / (cost.seconds - start.seconds)
    with Recognizer(model, backend="cpu") as recognizer:
        tracked = np.median([per_frame(recognizer, frames, True) for _ in range(3)])
        on_video, alone = (_host_time(recognizer, frames, track) for track in (True, False))
    return [
        ["The coast video at 1920x1080, INT8", "Result"],
        ["`run`, decoding included", f"{rate:.0f} fps, {cost.megabytes:.0f} MB"],
        ["`process`", f"{1000 / tracked:.0f} fps"],
        [
            "Time outside the networks: on video; single frames",
            f"{on_video:.1f} ms; {alone:.1f} ms",
        ],
    ]


def _frame_rate(recognizer: Recognizer, frames: list[np.ndarray]) -> str:
    return f"{1000 / np.median([per_frame(recognizer, frames, False) for _ in range(3)]):.0f} fps"


def calls(shop: Workshop) -> Table:
    model, crop = shop.copy("gtsrb", "int8"), _crop()
    roads = [read_rgb(path) for path in sorted((data.SPLITS / "roads-test").iterdir())[:12]]
    logos = iter(sorted((data.ROOT / "logos/templates").iterdir()))
    enrolling = time_calls(lambda: enroll((logo := next(logos)).stem, [logo], model), 0)
    banks = {}
    for count in (10, 1000):
        vectors = unit(np.random.default_rng(0).standard_normal((count, 1, 192), np.float32))
        banks[count] = Bank(
            {str(i): ClassVectors(v, [0.5]) for i, v in enumerate(vectors)}, vectors[:0, 0]
        )
    with Recognizer(model, backend="cpu", verify=False) as unverified:

        def classify_among(count: int) -> None:
            unverified.engine.bank = banks[count]
            unverified.classify(crop)

        among = side_by_side({count: lambda count=count: classify_among(count) for count in banks})
    large = cv2.resize(crop, (1000, 800))
    with Recognizer(model, backend="cpu") as recognizer:
        return [
            ["Python call, INT8", "Result"],
            [
                "`classify` among 1,000 classes, over among 10, unverified",
                f"{among[1000] / among[10] - 1:+.0%}",
            ],
            [
                "`classify`, a 1000x800 crop",
                f"{np.median(time_calls(lambda: recognizer.classify(large), 1)):.2f} ms",
            ],
            ["`classify_many`", f"{benchmark(recognizer)['crops_per_s']:,} crops/s"],
            [
                "`process`, 640x480 road frames",
                _frame_rate(recognizer, [f[200:680, 600:1240].copy() for f in roads]),
            ],
            ["`process`, 1360x800 road frames", _frame_rate(recognizer, roads)],
            [
                "`enroll`, one drawing",
                f"{np.median(enrolling) / 1000:.2f} s",
            ],
        ]


def commands(shop: Workshop) -> Table:
    model, video = shop.copy("gtsrb"), data.ROOT / "camera/highway.mp4"
    costs = {
        "`train`, 43 drawings": shop.training_cost("gtsrb"),
        "`export`": command("export", "-m", shop.copy("gtsrb")),
        "`export --fp16`": command("export", "--fp16", "-m", model),
        "`export --int8`": command("export", "--int8", "-m", model),
        "`enroll`, one drawing": command(
            "enroll", "new", data.ROOT / "logos/templates/BMW.png", "-m", model
        ),
        "`run`, one picture: start to exit": command(
            "run", "-m", model, "--source", min(CROP.iterdir())
        ),
        "`run`, 221 frames of 960x540": command("run", "-m", model, "--source", video),
        "`run`, 50 frames of 1360x800": command(
            "run", "-m", model, "--source", data.SPLITS / "roads-test"
        ),
        "`eval`, 527 photos": command("eval", data.ROOT / "logos/photos", "-m", model),
        "`eval`, 39,209 photos": command("eval", data.ROOT / "gtsrb/train", "-m", model),
        "`--help`": command("--help"),
    }
    return cost_table(costs)
