"""Runs a finder's network over a whole frame."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np

from sillnet_edge.runtime.backends.choice import Graphs, from_backend, open_backend
from sillnet_edge.runtime.backends.interface import OUTPUT, Backend
from sillnet_edge.runtime.finding.heatmap import pyramid, read_maps, run_in_parts
from sillnet_edge.runtime.finding.interface import Finder, Proposal
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import Pixels

# A GPU engine takes one shape, so frames of any size share these few (height, width).
_GPU_FRAMES = ((480, 640), (720, 1280), (1080, 1920))


def probe_scene(crops: Pixels, height: int, width: int) -> Pixels:
    """A batch of one scene, tiled from a model's rendered crops, for checking a finder."""
    sheet = np.hstack([np.vstack(list(column)) for column in np.split(crops, 8)])
    repeats = (ceil(height / len(sheet)), ceil(width / len(sheet)), 1)
    return np.ascontiguousarray(np.tile(sheet, repeats)[None, :height, :width])


class LearnedFinder(Finder):
    def __init__(self, model: Model, backends: Sequence[str], graph: bytes | None = None) -> None:
        """`graph` takes the place of the model's own."""
        self._crops = model.read_arrays("probes")["pixels"]
        self._graphs = (
            Graphs("finder", lambda _: graph, ["fp32"], "fp32", (), lambda: self._crops)
            if graph
            else Graphs.auxiliary(model, "finder", (), lambda: self._crops)
        )
        self._backends = backends
        self._opened: dict[tuple[int, int] | None, Backend] = {}

    def find(self, rgb: Pixels) -> list[Proposal]:
        height, width = rgb.shape[:2]
        room = None
        if self._backends[0] == "tensorrt":
            fitting = (r for r in _GPU_FRAMES if height <= r[0] and width <= r[1])
            room = next(fitting, _GPU_FRAMES[-1])
        canvas, levels = pyramid(rgb, room)
        if (backend := self._opened.get(room)) is None:
            backend = self._open(*canvas.shape[:2])
            self._backends = from_backend(self._backends, backend)
            self._opened[room if backend.name == "tensorrt" else None] = backend
        is_cpu = backend.name == "cpu"
        maps = (
            run_in_parts(backend, canvas, levels)
            if is_cpu
            else backend.run(canvas[None])[OUTPUT][0]
        )
        return read_maps(maps, levels, height, width)

    def close(self) -> None:
        while self._opened:
            self._opened.popitem()[1].close()

    def _open(self, height: int, width: int) -> Backend:
        scene = partial(probe_scene, self._crops, height, width)
        return open_backend(
            self._backends, replace(self._graphs, shapes=[(1, height, width, 3)], probes=scene)
        )
