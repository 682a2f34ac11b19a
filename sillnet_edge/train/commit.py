"""Checks a trained network's graph, and commits it with everything else as a model."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np

from sillnet_edge.data.examples import identified
from sillnet_edge.export.agreement import compare
from sillnet_edge.runtime.backends.onnx_runtime import run_on_cpu
from sillnet_edge.runtime.editing.draft import Draft
from sillnet_edge.runtime.editing.guard import warn_of_collisions
from sillnet_edge.runtime.editing.rejects import named_within
from sillnet_edge.runtime.kinds.interface import Enroller
from sillnet_edge.store.atomic import digest
from sillnet_edge.store.change import Change
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import FORMAT, Manifest
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.names import UNKNOWN
from sillnet_edge.support.progress import track
from sillnet_edge.train.dataset import TrainingSet
from sillnet_edge.train.options import TrainOptions
from sillnet_edge.vision.crop import CropRule

if TYPE_CHECKING:
    from torch import Tensor

logger = logging.getLogger(__name__)

_PROBES = 64


@dataclass(frozen=True)
class Trained:
    crop: CropRule
    network: "Callable[[Tensor], Tensor] | None"  # what the live graph must agree with, if tuned
    graphs: dict[str, bytes]  # by role
    repository: Pixels
    enroller: Enroller
    made: dict[str, str | int]


def commit(
    trained: Trained, training_set: TrainingSet, options: TrainOptions, change: Change
) -> Model:
    enroller, live = trained.enroller, trained.graphs["fp32"]
    firsts = [examples[0] for examples in training_set.classes.values()]
    crops, identity = enroller.trial_crops(firsts, options.seed), digest(live)
    probes = crops[np.random.default_rng(options.seed).permutation(len(crops))[:_PROBES]]
    files = {role: change.add(role, "onnx", g, identity) for role, g in trained.graphs.items()} | {
        "backgrounds": change.add_arrays(
            "backgrounds", {"embeddings": enroller.backgrounds}, identity
        ),
        "repository": change.add_arrays("repository", {"illumination": trained.repository}),
        "probes": change.add_arrays("probes", {"pixels": probes}),
    }
    manifest = Manifest(
        format=FORMAT,
        kind=training_set.kind.name,
        crop=CropRule(trained.crop.size, trained.crop.margin),
        network=identity,
        precision="fp32",
        classes=[],
        unknown=[],
        files=files,
        made={"version": version("sillnet-edge"), "seed": options.seed, **trained.made},
        reference_light=options.reference_light,
        jitter=options.lighting.jitter,
        options=options.to_store(),
        removed=training_set.removed,
    )
    draft = Draft(change, Model(change.folder, manifest), enroller)
    _fill(draft, training_set)

    if trained.network:
        output, expected = run_on_cpu(live, crops), _run_in_torch(trained.network, crops)
        logger.info("%s", compare("fp32 graph", "fp32", draft.bank, output, expected).require())
    return draft.commit(f"train: {len(draft.vectors)} classes")


def _run_in_torch(network: "Callable[[Tensor], Tensor]", crops: Pixels) -> Floats:
    import torch

    with torch.no_grad():
        return torch.cat([network(batch) for batch in torch.from_numpy(crops).split(16)]).numpy()


def _fill(draft: Draft, training_set: TrainingSet) -> None:
    for name, examples in track(training_set.classes.items(), "Filling the class bank"):
        draft.add(name, examples + training_set.excluded.get(name, []))
    draft.exclude_misfiled(training_set.classes)
    draft.configure(training_set.settings)
    if training_set.unknown:
        draft.add(UNKNOWN, training_set.unknown)
    if training_set.unknown_files:
        within = identified(
            UNKNOWN, list(named_within(draft.to_model(), training_set.unknown_files))
        )
        if within := [example for example in within if example.id not in training_set.removed]:
            draft.add(UNKNOWN, within)
    warn_of_collisions(draft, list(draft.vectors))
