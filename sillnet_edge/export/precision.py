"""The `export` command: write a precision, check it, and make it the one that `run` uses."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import onnx

from sillnet_edge.errors import BackendUnavailableError, InputError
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
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.progress import heartbeat


@dataclass(frozen=True)
class Exported:
    graph: Path
    agreements: list[Agreement]
    no_engine_because: str | None


def export(model: Folder = "model", precision: Precision = "fp16") -> Exported:
    if precision not in PRECISIONS:
        raise InputError(f"{precision!r} is not a precision: use {', '.join(PRECISIONS)}")
    with changing_model(model) as change, heartbeat(f"Writing and checking the {precision} graph"):
        before, manifest = change.model, change.model.manifest
        kind = kinds.of(manifest)
        bank, enroller = Bank.load(before), kind.enroller_on_site(before)
        examples, fp32 = stored_examples(before), before.read_graph("fp32")
        graphs = {"fp32": fp32}
        if precision == "fp16":
            graphs["fp16"] = to_fp16(fp32)
        elif precision == "int8":
            plan = kind.int8_plan(onnx.load_from_string(fp32).graph)
            calibration = enroller.trial_crops(examples, seed=2)
            graphs["int8"], graphs[INT8_FOR_CPU] = to_int8(fp32, plan, calibration)

        if precision != "fp32":
            graphs |= _auxiliary(before, kind.auxiliary_probes(before), precision)

        crops = enroller.trial_crops(examples, seed=1)
        reference = run_on_cpu(fp32, crops)
        agreements = [
            compare(f"{role} graph", precision, bank, run_on_cpu(graph, crops), reference).require()
            for role, graph in graphs.items()
            if role.startswith(precision)
        ]
        candidate = replace(
            Graphs.of(before), read=graphs.__getitem__, available=graphs, preferred=precision
        )
        try:
            with open_backend(["tensorrt"], candidate) as engine:
                output = engine.run(crops)[OUTPUT]
            agreements.append(
                compare(f"{precision} engine", precision, bank, output, reference).require()
            )
            no_engine_because = None
        except BackendUnavailableError as reason:
            no_engine_because = str(reason)

        del graphs["fp32"]
        added = {role: change.add(role, "onnx", g, manifest.network) for role, g in graphs.items()}
        files = manifest.files | added
        exported = msgspec.structs.replace(manifest, files=files, precision=precision)
        change.commit(exported, f"export --{precision}")
    return Exported(Path(model, files[precision].name), agreements, no_engine_because)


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
