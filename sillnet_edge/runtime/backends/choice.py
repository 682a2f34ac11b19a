"""Chooses a backend, and the precision that suits it."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sillnet_edge.errors import (
    BackendUnavailableError,
    DisagreementError,
    EngineError,
    InputError,
    NotInstalledError,
)
from sillnet_edge.runtime.backends.interface import Backend, Shape
from sillnet_edge.runtime.backends.onnx_runtime import (
    OnnxBackend,
    cpu_session,
    cuda_session,
)
from sillnet_edge.runtime.backends.tensorrt import open_tensorrt
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import PRECISIONS, Precision
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.extras import has_nvidia_gpu

logger = logging.getLogger(__name__)

BACKENDS = ("tensorrt", "cuda", "cpu")  # fastest first
CROP_BATCHES = (1, 8, 64, 512)
INT8_FOR_CPU = "int8-cpu"
# The most that an engine's output may stray from FP32's on average, relative to its size.
_ERROR_LIMITS: dict[Precision, float] = {"fp32": 0.02, "fp16": 0.05, "int8": 0.2}


@dataclass(frozen=True)
class Graphs:
    """One network at each precision that it has been exported to."""

    purpose: str
    read: Callable[[str], bytes]
    available: Collection[str]
    preferred: Precision
    shapes: Sequence[Shape]
    probes: Callable[[], Pixels]  # pictures on which to check a new engine

    @classmethod
    def auxiliary(
        cls, model: Model, purpose: str, shapes: Sequence[Shape], probes: Callable[[], Pixels]
    ) -> "Graphs":
        """One beside the recogniser's. It is read now, since the folder may change before its use."""
        precision, files = model.manifest.precision, model.manifest.files
        wanted = {"fp32": [], "fp16": ["fp16"], "int8": ["fp16", INT8_FOR_CPU]}[precision]
        roles = ["fp32", *(role for role in wanted if f"{purpose}-{role}" in files)]
        graphs = {role: model.read_graph(f"{purpose}-{role}") for role in roles}
        return cls(purpose, graphs.__getitem__, graphs, precision, shapes, probes)

    @classmethod
    def of(cls, model: Model) -> "Graphs":
        manifest = model.manifest
        return cls(
            "recogniser",
            model.read_graph,
            manifest.files,
            manifest.precision,
            [(count, manifest.crop.size, manifest.crop.size, 3) for count in CROP_BATCHES],
            lambda: model.read_arrays("probes")["pixels"],
        )


def candidates(name: str) -> Sequence[str]:
    """What `--backend` allows: `auto` any, and another name that one alone."""
    if name not in ("auto", *BACKENDS):
        raise InputError(f"{name!r} is not a backend: use auto, {', '.join(BACKENDS)}")
    return BACKENDS if name == "auto" else (name,)


def open_backend(names: Sequence[str], graphs: Graphs) -> Backend:
    """The first that works, with the reason for each that is passed over."""
    for name in names[:-1]:
        try:
            return _open(name, graphs)
        except (BackendUnavailableError, EngineError, DisagreementError) as reason:
            is_news = has_nvidia_gpu() or not isinstance(reason, NotInstalledError)
            level = logging.WARNING if is_news else logging.DEBUG
            logger.log(level, "Not using %s for the %s: %s", name, graphs.purpose, reason)
    return _open(names[-1], graphs)


def from_backend(names: Sequence[str], backend: Backend) -> Sequence[str]:
    """Those worth trying for another graph, once `backend` has turned out to be the first that works."""
    return names[names.index(backend.name) :]


def _open(name: str, graphs: Graphs) -> Backend:
    def best(*roles: str) -> str:
        """Of those that are no coarser than was asked for."""
        allowed = PRECISIONS[: PRECISIONS.index(graphs.preferred) + 1]
        return next(r for r in roles if r in graphs.available and _precision(r) in allowed)

    if name == "tensorrt":
        role = best("int8", "fp16", "fp32")
        check = partial(_check, graphs=graphs)
        try:
            return open_tensorrt(graphs.read(role), _precision(role), graphs.shapes, check)
        except DisagreementError as reason:
            # The model may have been exported on a machine that could try no engine.
            if role != "int8" or "fp16" not in graphs.available:
                raise
            logger.warning("Using FP16 for the %s: %s", graphs.purpose, reason)
            return open_tensorrt(graphs.read("fp16"), "fp16", graphs.shapes, check)
    if name == "cuda":  # its provider would only simulate INT8
        role = best("fp16", "fp32")
        return OnnxBackend(
            name, _precision(role), cuda_session(graphs.read(role), graphs.shapes[0])
        )
    role = best(INT8_FOR_CPU, "fp32")
    return OnnxBackend(name, _precision(role), cpu_session(graphs.read(role)))


def _precision(role: str) -> Precision:
    return next(precision for precision in PRECISIONS if role.startswith(precision))


def require_close(subject: str, precision: Precision, output: Floats, reference: Floats) -> None:
    error, limit = (
        np.linalg.norm(output - reference) / np.linalg.norm(reference),
        _ERROR_LIMITS[precision],
    )
    if not error <= limit:  # NaN fails too
        raise DisagreementError(
            f"the {precision} {subject} strays {error:.0%} from FP32 (limit {limit:.0%}): "
            "export another precision"
        )


def _check(engine: Backend, graphs: Graphs) -> None:
    """An engine can build cleanly and still answer wrongly. Each batch size has its own kernels."""
    probes = graphs.probes()
    reference = OnnxBackend("cpu", "fp32", cpu_session(graphs.read("fp32"))).run(probes)
    for size, *_ in graphs.shapes:
        order = np.arange(max(size, len(probes))) % len(probes)
        outputs = [
            engine.run(probes[order[start : start + size]]) for start in range(0, len(order), size)
        ]
        for name, expected in reference.items():
            require_close(
                f"engine for batches of {size}",
                engine.precision,
                np.concatenate([output[name] for output in outputs]),
                expected[order],
            )
