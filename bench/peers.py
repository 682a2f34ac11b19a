"""The peers' graphs, and timing beside them. Ultralytics runs in an environment of its own."""

import subprocess
import time
from pathlib import Path

import numpy as np
import onnx.compose
import onnx.parser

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
