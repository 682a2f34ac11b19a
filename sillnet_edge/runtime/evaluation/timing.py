"""Times each stage of a model on this machine."""

import time
from collections.abc import Callable
from itertools import cycle
from typing import Any

import numpy as np

from sillnet_edge.runtime.backends.choice import CROP_BATCHES
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.recognition.stream import process
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.resize import stretch

_CROP_SIDE = 64
_CPU_BATCH = 16  # larger ones are no faster there


def time_calls(call: Callable[[], object], seconds: float) -> np.typing.NDArray[np.float64]:
    """Milliseconds for each call, after an untimed warm-up."""
    for _ in range(3):
        call()
    stamps = [time.perf_counter()]
    while len(stamps) < 4 or stamps[-1] - stamps[0] < seconds:
        call()
        stamps.append(time.perf_counter())
    return np.diff(stamps) * 1000


def _pan(crops: Pixels) -> list[Pixels]:
    """Frames in which three things move a pixel or two at a time, there and back."""
    scene = np.full((480, 680, 3), 110, np.uint8)
    for place, crop in enumerate(crops[:3], 1):
        top, left = 100 * place, 160 * place
        scene[top : top + _CROP_SIDE, left : left + _CROP_SIDE] = stretch(crop, _CROP_SIDE)
    return [scene[:, abs(left) : abs(left) + 640].copy() for left in range(-40, 40, 2)]


def _frame_stages(recognizer: Recognizer, frames: list[Pixels], seconds: float) -> dict[str, float]:
    """The parts of a frame that stands by itself, their sum, and the mean for a frame of video."""
    job, video = recognizer.job(Frame(frames[0], 0, ""), track=False), cycle(frames)
    laps: list[dict[str, float]] = []

    def by_itself() -> None:
        laps.append({"": time.perf_counter()})
        process([job], lambda stage: laps[-1].update({stage: time.perf_counter()}))

    totals = time_calls(by_itself, seconds / 2)
    stages = np.median(np.diff([list(lap.values()) for lap in laps[-len(totals) :]]), 0) * 1000
    tracked = time_calls(lambda: recognizer.process(next(video)), seconds / 2)
    times = {"in_all": np.median(totals), "on_video": tracked.mean()}
    return dict(zip(list(laps[0])[1:], stages, strict=True)) | times


def benchmark(recognizer: Recognizer, seconds: float = 3.0) -> dict[str, Any]:
    """What `bench --json` prints. One crop is the whole `classify` call, copies included."""
    engine = recognizer.engine
    rule, probes = engine.networks.crop, engine.model.read_arrays("probes")["pixels"]
    count = _CPU_BATCH if recognizer.backend == "cpu" else CROP_BATCHES[-1]
    crop, batch = stretch(probes[0], _CROP_SIDE), np.resize(probes, (count, *probes.shape[1:]))
    frames = _pan(
        probes[np.argsort([-match.score for match in engine.bank.judge_all(engine.embed(probes))])]
    )
    embedding = engine.embed(probes[:1])[0]
    whole = time_calls(lambda: recognizer.classify(crop), seconds / 3)
    batched = time_calls(lambda: recognizer.classify_many(batch), seconds / 4)
    stages: dict[str, Callable[[], object]] = {
        "crop": lambda: rule.cut(crop),
        "network": lambda: engine.embed(probes[:1]),
        "score": lambda: engine.bank.judge(embedding),
        "find_640x480": lambda: recognizer.find(frames[0]),
        "process_640x480": lambda: recognizer.process(frames[0], track=False),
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
        "frame_ms": {
            name: round(float(ms), 4)
            for name, ms in _frame_stages(recognizer, frames, seconds / 3).items()
        },
    }
