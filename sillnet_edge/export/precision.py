"""The `export` command: write faster graphs, check them, and let `run` use them."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import onnx

from sillnet_edge.errors import BackendUnavailableError, DisagreementError, EngineError, InputError
from sillnet_edge.export.agreement import Agreement, compare, stored_examples
from sillnet_edge.export.fp16 import to_fp16
from sillnet_edge.export.int8 import convolutions_to_int8, to_int8
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.backends.choice import INT8_FOR_CPU, Graphs, open_backend, require_close
from sillnet_edge.runtime.backends.interface import OUTPUT
from sillnet_edge.runtime.backends.onnx_runtime import run_on_cpu
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.store.change import changing_model
from sillnet_edge.store.folder import Folder, Model
from sillnet_edge.store.manifest import PRECISIONS, Precision
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.progress import heartbeat

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    graph: Path  # the coarsest that was written
    agreements: list[Agreement]
    no_engine_because: str | None


def export(model: Folder = "model", precision: Precision | None = None) -> Exported:
    """With no precision named, each that passes its check. Each backend then runs its fastest."""
    if precision not in (None, *PRECISIONS):
        raise InputError(f"{precision!r} is not a precision: use {', '.join(PRECISIONS)}")
    with changing_model(model) as change, heartbeat("Writing and checking the graphs"):
        exporter, manifest = _Exporter(change.model), change.model.manifest
        coarsest: Precision = "fp32"
        for wanted in [precision] if precision else PRECISIONS[1:]:
            try:
                exporter.add(wanted)
                coarsest = wanted
            except (DisagreementError, EngineError) as reason:
                if precision:
                    raise
                logger.warning("Leaving out %s: %s", wanted, reason)
        files = manifest.files | {
            role: change.add(role, "onnx", graph, manifest.network)
            for role, graph in exporter.graphs.items()
        }
        exported = msgspec.structs.replace(manifest, files=files, precision=coarsest)
        change.commit(exported, f"export --{precision}" if precision else "export")
    graph = Path(model, files[coarsest].name)
    return Exported(graph, exporter.agreements, exporter.no_engine_because)


class _Exporter:
    """Gathers the graphs that have passed their checks."""

    def __init__(self, model: Model) -> None:
        self.graphs: dict[str, bytes] = {}
        self.agreements: list[Agreement] = []
        self.no_engine_because: str | None = None
        self._model, self._kind = model, kinds.of(model.manifest)
        self._bank, self._enroller = Bank.load(model), self._kind.enroller_on_site(model)
        self._examples, self._fp32 = stored_examples(model), model.read_graph("fp32")
        self._crops = self._enroller.trial_crops(self._examples, seed=1)
        self._reference = run_on_cpu(self._fp32, self._crops)

    def add(self, precision: Precision) -> None:
        """All of that precision's graphs or, if one fails, none."""
        graphs = self._convert(precision)
        agreements = [
            self._check(f"{role} graph", precision, run_on_cpu(graph, self._crops))
            for role, graph in graphs.items()
        ]
        candidate = {"fp32": self._fp32} | graphs
        if precision != "fp32":
            graphs |= _auxiliary(self._model, self._kind.auxiliary_probes(self._model), precision)
        for_engine = replace(
            Graphs.of(self._model),
            read=candidate.__getitem__,
            available=candidate,
            preferred=precision,
        )
        try:
            with open_backend(["tensorrt"], for_engine) as engine:
                output = engine.run(self._crops)[OUTPUT]
            agreements.append(self._check(f"{precision} engine", precision, output))
        except BackendUnavailableError as reason:
            self.no_engine_because = str(reason)
        self.graphs |= graphs
        self.agreements += agreements

    def _convert(self, precision: Precision) -> dict[str, bytes]:
        if precision != "int8":
            return {precision: to_fp16(self._fp32) if precision == "fp16" else self._fp32}
        plan = self._kind.int8_plan(onnx.load_from_string(self._fp32).graph)
        calibration = self._enroller.trial_crops(self._examples, seed=2)
        return dict(
            zip(("int8", INT8_FOR_CPU), to_int8(self._fp32, plan, calibration), strict=True)
        )

    def _check(self, subject: str, precision: Precision, output: Floats) -> Agreement:
        return compare(subject, precision, self._bank, output, self._reference).require()


def _auxiliary(model: Model, probes: dict[str, Pixels], precision: Precision) -> dict[str, bytes]:
    """The finder and the like. On a GPU they run in FP16 beside an INT8 recogniser."""
    graphs = {}
    for purpose, pixels in probes.items():
        fp32 = model.read_graph(f"{purpose}-fp32")
        made: list[tuple[str, Precision, bytes]] = [("fp16", "fp16", to_fp16(fp32))]
        if precision == "int8":
            made.append((INT8_FOR_CPU, precision, convolutions_to_int8(fp32, pixels)))
        reference = run_on_cpu(fp32, pixels)
        for role, its_precision, graph in made:
            require_close(f"{purpose} graph", its_precision, run_on_cpu(graph, pixels), reference)
            graphs[f"{purpose}-{role}"] = graph
    return graphs
