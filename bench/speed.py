"""Speed and memory. Peers run on the same backend, and without their own preprocessing."""

import cv2
import data
import numpy as np
import onnxruntime
import torch
from peers import side_by_side, yolo_graph
from table import Table
from workshop import Workshop, command, cost_table

from sillnet_edge import Recognizer, enroll
from sillnet_edge.export.from_torch import to_onnx
from sillnet_edge.runtime.backends.onnx_runtime import session_options
from sillnet_edge.runtime.bank.scoring import Bank, ClassVectors
from sillnet_edge.runtime.evaluation.timing import benchmark, time_calls
from sillnet_edge.support.arrays import unit
from sillnet_edge.train.symbols.paper.network import PublishedNet
from sillnet_edge.vision.io import read_rgb

CROP = data.ROOT / "gtsrb/test/14"  # of a class that the model has, so that it gets verified


def bare_call(graph: bytes, size: int):
    options = onnxruntime.SessionOptions()  # its defaults are the fastest for a graph on its own
    options.intra_op_num_threads = session_options().intra_op_num_threads
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    given, random = session.get_inputs()[0], np.random.default_rng(0)
    pixels = random.integers(256, size=(1, size, size, 3), dtype=np.uint8)
    planes = random.random((1, 3, size, size), np.float32)
    feed = {given.name: pixels if given.type == "tensor(uint8)" else planes}
    return lambda: session.run(None, feed)


def _paper_graph() -> bytes:
    network = PublishedNet(64).eval()
    return to_onnx(
        network, network, {"pixels": torch.zeros(2, 64, 64, 3, dtype=torch.uint8)}, ["y"]
    )


def _crop() -> np.ndarray:
    return cv2.resize(read_rgb(max(CROP.iterdir(), key=lambda path: path.stat().st_size)), (64, 64))


def one_crop(shop: Workshop) -> Table:
    crop = _crop()
    ours = {
        p: Recognizer(shop.model("gtsrb", e), backend="cpu", verify=False)
        for p, e in (("FP32", "fp16"), ("INT8", "int8"))
    }
    ours = {"INT8, verified": Recognizer(shop.model("gtsrb", "int8"), backend="cpu")} | ours
    peers = {
        "The paper's network": bare_call(_paper_graph(), 64),
        "YOLO11n-cls, 224 px": bare_call(yolo_graph(shop.folder, "yolo11n-cls", 224, 224), 224),
        "YOLO11n-cls, 64 px": bare_call(yolo_graph(shop.folder, "yolo11n-cls", 64, 64), 64),
    }
    times = side_by_side(peers | {name: lambda r=r: r.classify(crop) for name, r in ours.items()})
    return [
        ["One crop", "Time", *(f"Over our {name}" for name in ours)],
        *([f"`classify`, {name}", f"{times[name]:.3f} ms", *[""] * len(ours)] for name in ours),
        *(
            [name, f"{times[name]:.3f} ms", *(f"{times[name] / times[own]:.2f}x" for own in ours)]
            for name in peers
        ),
    ]


def _frame_rate(recognizer: Recognizer, frames: list[np.ndarray]) -> str:
    milliseconds = np.median(time_calls(lambda: [recognizer.process(frame) for frame in frames], 1))
    return f"{1000 * len(frames) / milliseconds:.0f} fps"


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
