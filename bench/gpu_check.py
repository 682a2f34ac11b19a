"""Builds, checks and times every graph on this machine's GPU, and writes docs/results.md's GPU table.

It needs no data set. With --dry-run it does the same on the CPU, and writes nothing.
"""

import argparse
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np
from peers import side_by_side, with_byte_input, yolo_graph
from table import Table, publish

from sillnet_edge import Recognizer, SillnetError
from sillnet_edge.errors import DisagreementError
from sillnet_edge.export.fp16 import to_fp16
from sillnet_edge.export.precision import export
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.backends.choice import CROP_BATCHES, Graphs, open_backend
from sillnet_edge.runtime.backends.gpu import Gpu
from sillnet_edge.runtime.backends.interface import OUTPUT
from sillnet_edge.runtime.backends.onnx_runtime import run_on_cpu
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import PRECISIONS
from sillnet_edge.support import extras
from sillnet_edge.train.commands import train

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenes import PARTS, phone_shot, photo, save, scene

FRAME = scene(("stop", 60, 60, 90), ("limit-30", 300, 200, 50), ("turn-left", 450, 90, 70))


def sample_models(folder: Path) -> list[Path]:
    models = [train(None, folder / "symbols").folder]
    if extras.has("photos"):
        for name in PARTS:
            save(folder / f"parts/{name}/1.jpg", phone_shot(name))
        try:
            models.append(train(folder / "parts", folder / "objects", steps=2).folder)
        except SillnetError as error:  # as with no network to fetch the backbone from
            print(f"Leaving out the objects graph: {error}", file=sys.stderr)
    return models


def stray(output: np.ndarray, reference: np.ndarray) -> str:
    return f"{np.linalg.norm(output - reference) / np.linalg.norm(reference):.2%} from FP32"


def check_graphs(model: Model, backend: str) -> Table:
    """Opening an engine compares it with FP32 at each batch size, and fails if it strays."""
    manifest, graphs = model.manifest, Graphs.of(model)
    trials = [(graphs, graphs.probes())]
    # The other graphs have no INT8 form.
    if manifest.precision != "int8":
        for purpose, probes in kinds.of(manifest).auxiliary_probes(model).items():
            trials.append((Graphs.auxiliary(model, purpose, [probes.shape], probes.copy), probes))
    rows = []
    for one, probes in trials:
        with open_backend([backend], one) as engine:
            error = stray(engine.run(probes)[OUTPUT], run_on_cpu(one.read("fp32"), probes))
        rows.append([f"The {one.purpose} of {manifest.kind}, {one.preferred.upper()}", error, ""])
    return rows


def open_peer(folder: Path, backend: str, name: str, shape: tuple[int, int, int]):
    batch, height, width = shape
    graph = with_byte_input(yolo_graph(folder, name, height, width, batch), height, width, batch)
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    graphs = {"fp32": graph, "fp16": to_fp16(graph)}
    engine = open_backend(
        [backend], Graphs(name, graphs.get, graphs, "fp16", [pixels.shape], pixels.copy)
    )
    return engine, lambda: engine.run(pixels)


def time_beside_peers(model: Path, folder: Path, backend: str) -> Table:
    peer_batch = 16 if backend == "cpu" else 256  # the CPU backend splits larger ones
    shapes = {
        "peer crop": ("yolo11n-cls", (1, 224, 224)),
        "peer batch": ("yolo11n-cls", (peer_batch, 224, 224)),
        "peer frame": ("yolo11n", (1, 480, 640)),
    }
    peers = {key: open_peer(folder, backend, *peer) for key, peer in shapes.items()}
    crop, probes = photo("stop"), Model.open(model).read_arrays("probes")["pixels"]
    batch = np.resize(probes, (CROP_BATCHES[-1], *probes.shape[1:]))
    with (
        Recognizer(model, backend=backend) as ours,
        Recognizer(model, backend=backend, verify=False) as bare,
    ):
        names = sorted(str(reading.label) for reading in ours.process(FRAME).objects)
        assert names == ["limit-30", "stop", "turn-left"], names
        pan = cycle(np.roll(FRAME, abs(shift), 1) for shift in range(-40, 40, 2))
        calls = {
            "verified": lambda: ours.classify(crop),
            "crop": lambda: bare.classify(crop),
            "batch": lambda: bare.classify_many(batch),
            "frame": lambda: ours.process(FRAME, track=False),
            "video": lambda: [ours.process(next(pan)) for _ in range(4)],
        }
        ms = side_by_side(calls | {key: call for key, (_, call) in peers.items()}, rounds=3)
    for engine, _ in peers.values():
        engine.close()
    ms["video"] /= 4
    rate, peer_rate = 1000 * len(batch) / ms["batch"], 1000 * peer_batch / ms["peer batch"]

    def beside(key: str, peer: str) -> list[str]:
        return [f"{ms[key]:.3f} ms", f"{ms[peer]:.3f} ms: {ms[peer] / ms[key]:.1f}x"]

    return [
        ["`classify`, FP16", *beside("verified", "peer crop")],
        ["The same, unverified", *beside("crop", "peer crop")],
        [
            "`classify_many`, unverified",
            f"{rate:,.0f} crops/s",
            f"{peer_rate:,.0f}: {rate / peer_rate:.1f}x",
        ],
        ["`process`, 640x480, three signs", *beside("frame", "peer frame")],
        ["The same, tracked: four frames' mean", *beside("video", "peer frame")],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry-run", action="store_true")
    options, start = parser.parse_args(), time.monotonic()
    backend, machine = ("cpu", "CPU") if options.dry_run else ("tensorrt", Gpu().name)
    table = [[machine, "Ours", "YOLO11n(-cls), FP16"]]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for model in (models := sample_models(folder)):
            for precision in PRECISIONS:
                try:
                    export(model, precision)
                    table += check_graphs(Model.open(model), backend)
                except DisagreementError as error:  # a finding, and no reason to stop
                    table.append([f"{model.name}, {precision.upper()}", f"Refused: {error}", ""])
        export(models[0], "fp16")
        table += time_beside_peers(models[0], folder, backend)
    publish("dry run" if options.dry_run else "on_gpu", table)
    print(f"That took {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    try:
        main()
    except SillnetError as error:
        sys.exit(f"error: {error}")
