"""What cameras share: a model, its backends and its bank, kept up to date with the folder."""

import logging
import os
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from math import inf
from numbers import Real
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from sillnet_edge.errors import InputError, SillnetError
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.backends.choice import Graphs, candidates, from_backend, open_backend
from sillnet_edge.runtime.backends.interface import OUTPUT, Backend, Outputs
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.finding.interface import Finder
from sillnet_edge.store.folder import MANIFEST, Model, read_consistently
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0
_Value = TypeVar("_Value")


class Networks(Resource):
    """A model's graphs, opened. They outlast changes that touch only the bank."""

    def __init__(self, model: Model, backends: Sequence[str], verify: bool) -> None:
        kind = kinds.of(model.manifest)
        self.key, self.crop = _graphs_of(model), kind.crop_rule(model.manifest)
        with ExitStack() as stack:
            self.backend = stack.enter_context(open_backend(backends, Graphs.of(model)))
            working = from_backend(backends, self.backend)
            self.finder = stack.enter_context(kind.finder(model, working))
            self.verifier = kind.verifier(model, working) if verify else None
            stack.enter_context(self.verifier or Resource())
            self._opened = stack.pop_all()

    def close(self) -> None:
        self._opened.close()


def _graphs_of(model: Model) -> tuple[object, ...]:
    files = model.manifest.files.values()
    return model.manifest.precision, {file for file in files if file.name.endswith(".onnx")}


class _State(NamedTuple):
    model: Model
    bank: Bank
    networks: Networks
    widths: dict[str, float | None]
    spans: dict[str, tuple[float, float]]  # of solid things' lengths


class Engine(Resource):
    """It serves one thread at a time."""

    def __init__(
        self,
        model: Model,
        backend: str = "auto",
        threshold: float | None = None,
        verify: bool = True,
    ) -> None:
        if threshold is not None and not (isinstance(threshold, Real) and -1 <= threshold <= 1):
            raise InputError(f"a threshold is a cosine from -1 to 1, not {threshold!r}")
        self.threshold, self._backends = threshold, candidates(backend)
        self.verifies, self.track_ids = verify, count(1)
        self.reloads_in_background = False  # so that a live loop never waits for a new engine
        self._folder = model.folder.absolute()
        self._manifest_path = str(self._folder / MANIFEST)
        self._version: tuple[int, int] | None = None
        self._retry_at, self._is_closed = inf, False
        self._loading: Future[_State | None] | None = None
        self.memo: dict[Hashable, Any] | None = None  # while pictures are looked at repeatedly
        self._frame_shape: tuple[int, ...] | None = None
        model = Model(self._folder, model.manifest)
        self.model, self.bank, self.networks, self.widths, self.spans = self._load(model, None)

    @property
    def backend(self) -> Backend:
        if self._is_closed:
            raise InputError("this Recognizer is closed")
        return self.networks.backend

    def embed(self, inputs: Pixels) -> Floats:
        """Unit vectors for a batch that is at the model's input size already."""
        return self.run(inputs)[OUTPUT]

    def run(self, inputs: Pixels) -> Outputs:
        key = self.memo is not None and inputs.tobytes()
        return self.recall(key, lambda: self.backend.run(np.ascontiguousarray(inputs)))

    def recall(self, key: Hashable, work: Callable[[], _Value]) -> _Value:
        if self.memo is None:
            return work()
        if key not in self.memo:
            self.memo[key] = work()
        return cast(_Value, self.memo[key])

    def at_each(self, banks: Sequence[Bank], work: Callable[[], _Value]) -> list[_Value]:
        """`work` under each bank's threshold in turn. The networks' part of it is done once."""
        own, self.memo = self.bank, {}
        try:
            results = []
            for self.bank in banks:
                results.append(work())
            return results
        finally:
            self.bank, self.memo = own, None

    def finder_for(self, frame: Pixels) -> Finder:
        self._frame_shape = frame.shape
        return self.networks.finder

    def refresh(self) -> None:
        """Take up any change to the folder. Graphs and bank switch together or not at all."""
        if self.memo is not None:
            return
        if self._loading:
            if self._loading.done():
                loaded, self._loading = self._loading, None
                self._adopt(loaded.result())
            return
        try:
            status = os.stat(self._manifest_path)  # noqa: PTH116 (every call: pathlib is slower)
            version = status.st_ino, status.st_mtime_ns
        except OSError:
            version = (0, 0)
        is_new = version != self._version
        if self._is_closed or not (is_new or time.monotonic() > self._retry_at):
            return
        self._version, self._retry_at = version, inf
        if self.reloads_in_background:
            worker = ThreadPoolExecutor(1)
            self._loading = worker.submit(self._reload, is_new)
            worker.shutdown(wait=False)
        else:
            self._adopt(self._reload(is_new))

    def close(self) -> None:
        self._is_closed = True
        if self._loading:
            loaded, self._loading = self._loading, None
            self._adopt(loaded.result())
        self.networks.close()

    def _load(self, model: Model, opened: Networks | None) -> _State:
        bank = Bank.load(model, self.threshold)
        widths = {entry.name: model.manifest.width_of(entry) for entry in model.manifest.classes}
        spans = model.manifest.length_spans()
        if opened and opened.key == _graphs_of(model):
            return _State(model, bank, opened, widths, spans)
        with ExitStack() as on_failure:
            networks = on_failure.enter_context(Networks(model, self._backends, self.verifies))
            if self._frame_shape:  # the finder's engine is built at its first frame
                networks.finder.find(np.zeros(self._frame_shape, np.uint8))
            on_failure.pop_all()
        return _State(model, bank, networks, widths, spans)

    def _reload(self, is_new: bool) -> _State | None:
        def load(model: Model) -> _State | None:
            return None if model == self.model else self._load(model, self.networks)

        try:
            return read_consistently(self._folder, load)
        except SillnetError as error:
            # A folder that is being copied in may have its manifest before its other files.
            if isinstance(error, InputError):
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            if is_new:
                logger.warning("Carrying on with the model as it was: %s", error)
            return None

    def _adopt(self, state: _State | None) -> None:
        if state:
            if state.networks is not self.networks:
                self.networks.close()
            self.model, self.bank, self.networks, self.widths, self.spans = state
            logger.info("The model changed, and now has %d classes", len(self.bank.classes))
