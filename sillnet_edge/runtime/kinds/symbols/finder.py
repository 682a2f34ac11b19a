"""Finds symbols of any class in a whole frame."""

from math import ceil

import numpy as np

from sillnet_edge.runtime.backends.choice import Graphs, open_backend
from sillnet_edge.runtime.backends.interface import Backend
from sillnet_edge.runtime.finding.heatmap import pyramid, read_maps, run_in_bands
from sillnet_edge.runtime.finding.interface import Finder, Proposal
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import Precision
from sillnet_edge.support.arrays import Pixels

# A GPU engine takes one shape, so frames of any size share these few (height, width).
_GPU_FRAMES = ((480, 640), (720, 1280), (1080, 1920))
_CPU_BAND_PIXELS = 800_000


def probe_scene(model: Model, height: int, width: int) -> Pixels:
    """A batch of one scene, tiled from the model's rendered crops, for checking a finder."""
    crops = model.read_arrays("probes")["pixels"]
    sheet = np.hstack([np.vstack(list(column)) for column in np.split(crops, 8)])
    repeats = (ceil(height / len(sheet)), ceil(width / len(sheet)), 1)
    return np.ascontiguousarray(np.tile(sheet, repeats)[None, :height, :width])


class SymbolFinder(Finder):
    def __init__(self, model: Model, backend: str) -> None:
        """`backend` is the one that the recogniser got, not "auto"."""
        files = model.manifest.files
        wants_half = model.manifest.precision != "fp32" and "finder-fp16" in files
        self._precision: Precision = "fp16" if wants_half else "fp32"
        self._model, self._backend = model, backend
        self._opened: dict[tuple[int, int] | None, Backend] = {}

    def find(self, rgb: Pixels) -> list[Proposal]:
        height, width = rgb.shape[:2]
        room = None
        if self._backend == "tensorrt":
            fitting = (r for r in _GPU_FRAMES if height <= r[0] and width <= r[1])
            room = next(fitting, _GPU_FRAMES[-1])
        canvas, levels = pyramid(rgb, room)
        if room not in self._opened:
            self._opened[room] = self._open(*canvas.shape[:2])
        bands = ceil(canvas.size / 3 / _CPU_BAND_PIXELS) if self._backend == "cpu" else 1
        return read_maps(run_in_bands(self._opened[room], canvas, bands), levels, height, width)

    def close(self) -> None:
        while self._opened:
            self._opened.popitem()[1].close()

    def _open(self, height: int, width: int) -> Backend:
        model = self._model
        graphs = Graphs(
            lambda precision: model.read_role(f"finder-{precision}"),
            ("fp32", self._precision),
            self._precision,
            [(1, height, width, 3)],
            lambda: probe_scene(model, height, width),
        )
        return open_backend(self._backend, graphs)
