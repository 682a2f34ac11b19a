"""Times each stage of a model on this machine."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from sillnet_edge.runtime.backends.choice import CROP_BATCHES
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.vision.resize import stretch

_CROP_SIDE = 64
_CPU_BATCH = 32  # larger ones are no faster there


def time_calls(call: Callable[[], object], seconds: float) -> np.typing.NDArray[np.float64]:
    """Milliseconds for each call, after an untimed warm-up."""
    for _ in range(3):
        call()
    stamps = [time.perf_counter()]
    while len(stamps) < 4 or stamps[-1] - stamps[0] < seconds:
        call()
        stamps.append(time.perf_counter())
    return np.diff(stamps) * 1000


def benchmark(recognizer: Recognizer, seconds: float = 3.0) -> dict[str, Any]:
    """What `bench --json` prints. One crop is the whole `classify` call, copies included."""
    engine = recognizer.engine
    rule, probes = engine.networks.crop, engine.model.read_arrays("probes")["pixels"]
    count = _CPU_BATCH if recognizer.backend == "cpu" else CROP_BATCHES[-1]
    crop, batch = stretch(probes[0], _CROP_SIDE), np.resize(probes, (count, *probes.shape[1:]))
    frame = np.full((480, 640, 3), 110, np.uint8)
    frame[200 : 200 + _CROP_SIDE, 300 : 300 + _CROP_SIDE] = crop
    embedding = engine.embed(probes[:1])[0]
    whole = time_calls(lambda: recognizer.classify(crop), seconds / 3)
    batched = time_calls(lambda: recognizer.classify_many(batch), seconds / 4)
    stages: dict[str, Callable[[], object]] = {
        "crop": lambda: rule.cut(crop),
        "network": lambda: engine.embed(probes[:1]),
        "score": lambda: engine.bank.judge(embedding),
        "find_640x480": lambda: recognizer.find(frame),
        "process_640x480": lambda: recognizer.process(frame),
    }
    return {
        "backend": recognizer.backend,
        "precision": recognizer.precision,
        "p50_ms": round(float(np.median(whole)), 4),
        "p99_ms": round(float(np.percentile(whole, 99)), 4),
        "crops_per_s": round(len(batch) * 1000 / np.median(batched)),
        "stages_ms": {
            name: round(float(np.median(time_calls(call, seconds / 12))), 4)
            for name, call in stages.items()
        },
    }
