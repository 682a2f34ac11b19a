"""The peers' graphs, and timing beside them. Ultralytics runs in an environment of its own."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx.compose
import onnx.parser
import onnxruntime
from onnxruntime import quantization
from table import Table

from sillnet_edge.runtime.backends.onnx_runtime import session_options
from sillnet_edge.runtime.evaluation.timing import time_calls

PEERS_PYTHON = Path(__file__).absolute().parents[1] / ".venv-peers/bin/python"
ROUNDS, ROUND_SECONDS = 7, 0.25


def yolo_graph(folder: Path, name: str, height: int, width: int, batch: int = 1) -> bytes:
    """With random weights, which take as long as trained ones."""
    path = folder / f"{name}-{batch}x{height}x{width}.onnx"
    if not path.exists():
        export = f"export(format='onnx', imgsz=({height}, {width}), batch={batch}, opset=18)"
        script = f"from ultralytics import YOLO; YOLO('{name}.yaml').{export}"
        subprocess.run([PEERS_PYTHON, "-c", script], cwd=folder, check=True, capture_output=True)
        (folder / f"{name}.onnx").rename(path)
    return path.read_bytes()


def in_int8(graph: bytes) -> bytes:
    """By ONNX Runtime's static quantiser, with every layer that it can fuse."""
    feeds = iter([_random_feed(onnxruntime.InferenceSession(graph))])
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)
        quantization.quantize_static(
            source,
            target,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quantization.QuantFormat.QOperator,
            activation_type=quantization.QuantType.QUInt8,
        )
        return target.read_bytes()


def _random_feed(session, side: int = 0) -> dict[str, np.ndarray]:
    """`side` is for a graph that leaves it open."""
    given = session.get_inputs()[0]
    shape = [1, *(size if isinstance(size, int) else side for size in given.shape[1:])]
    values = np.random.default_rng(0).random(shape, np.float32)
    return {given.name: (255 * values).astype(np.uint8) if "uint8" in given.type else values}


def bare_call(graph: bytes, side: int = 0):
    options = onnxruntime.SessionOptions()  # its defaults are the fastest for a graph on its own
    options.intra_op_num_threads = session_options().intra_op_num_threads
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    feed = _random_feed(session, side)
    return lambda: session.run(None, feed)


def yolo_calls(folder: Path, name: str, height: int, width: int) -> dict:
    """By precision."""
    graph = yolo_graph(folder, name, height, width)
    return {"FP32": bare_call(graph), "INT8": bare_call(in_int8(graph))}


def with_byte_input(graph: bytes, height: int, width: int, batch: int = 1) -> bytes:
    """A peer behind the input that our backends feed. Its copies shrink, which favours it."""
    peer = onnx.load_from_string(graph)
    front = onnx.parser.parse_model(f"""<ir_version: {peer.ir_version}, opset_import: ["" : 18]>
        front (uint8[{batch}, {height}, {width}, 3] pixels)
            => (float[{batch}, 3, {height}, {width}] planes) {{
            floats = Cast<to = 1>(pixels)
            planes = Transpose<perm = [0, 3, 1, 2]>(floats)
        }}""")
    joined = onnx.compose.merge_models(front, peer, [("planes", peer.graph.input[0].name)])
    for number, node in enumerate(joined.graph.node):
        node.name = f"node-{number}"
    del joined.graph.value_info[:]
    return joined.SerializeToString()


def side_by_side(calls: dict, rounds: int = ROUNDS) -> dict[str, float]:
    """Median milliseconds. Taking turns spreads the machine's moods over all of them."""
    medians = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(0.1)  # for the last one's threads to stop spinning
            medians[name].append(np.median(time_calls(call, ROUND_SECONDS)))
    return {name: float(np.median(times)) for name, times in medians.items()}


def per_frame(recognizer, frames: list[np.ndarray], track: bool) -> float:
    """Mean milliseconds over one pass, which starts with no tracks."""
    recognizer.end_tracks()
    start = time.perf_counter()
    for frame in frames:
        recognizer.process(frame, track=track)
    return 1000 * (time.perf_counter() - start) / len(frames)


def frames_beside_yolo(
    folder: Path, recognizers: dict, frames: list[np.ndarray], step: int = 1
) -> Table:
    """`recognizers` are by precision, and `frames` are 640x360. `step` thins the single ones."""
    peers = yolo_calls(folder, "yolo11n", 384, 640)
    ours = {
        f"{title}, {precision}": partial(
            per_frame, recognizer, frames[:: 1 if track else step], track
        )
        for title, track in (("Single frames", False), ("Video with tracking", True))
        for precision, recognizer in recognizers.items()
    }
    rounds = [
        side_by_side(peers, 1) | {name: run() for name, run in ours.items()} for _ in range(5)
    ]
    ms = {name: np.median([times[name] for times in rounds]) for name in rounds[0]}
    return [
        ["640x360", "A frame", *(f"YOLO11n in {name}, over this" for name in peers)],
        *([n, f"{ms[n]:.1f} ms", *(f"{ms[peer] / ms[n]:.2g}x" for peer in peers)] for n in ours),
        *([f"YOLO11n, 384x640, {name}", f"{ms[name]:.1f} ms", "", ""] for name in peers),
    ]
