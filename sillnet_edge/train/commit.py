"""Checks a trained network's graph, and commits it with everything else as a model."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import torch
from torch import Tensor

from sillnet_edge.data.examples import MAX_STORED_PHOTOS, MAX_STORED_UNKNOWN, store_examples
from sillnet_edge.export.agreement import compare, trial_crops
from sillnet_edge.runtime.backends.onnx_runtime import run_on_cpu
from sillnet_edge.runtime.bank.scoring import Bank, ClassVectors
from sillnet_edge.runtime.enrolment import warn_of_twins
from sillnet_edge.runtime.kinds.interface import Enroller
from sillnet_edge.store.atomic import digest
from sillnet_edge.store.folder import Change, Model
from sillnet_edge.store.manifest import FORMAT, Kind, Manifest, StoredClass
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.train.dataset import TrainingSet
from sillnet_edge.train.options import TrainOptions
from sillnet_edge.vision.crop import CropRule

logger = logging.getLogger(__name__)

_PROBES = 64
_MISFILED = 0.85  # a cosine


@dataclass(frozen=True)
class Trained:
    kind: Kind
    crop: CropRule
    network: Callable[[Tensor], Tensor]
    graphs: dict[str, bytes]  # by role
    weights: bytes
    repository: Pixels
    enroller: Enroller
    classes: dict[str, ClassVectors]
    made: dict[str, str | int]


def without_misfiled(
    classes: dict[str, ClassVectors], training_set: TrainingSet
) -> dict[str, ClassVectors]:
    """One photo in the wrong folder starts a look of its own, which would take another class's photos."""
    names, leading = list(classes), np.stack([entry.vectors[0] for entry in classes.values()])
    kept = {}
    for own, (name, (vectors, thresholds)) in enumerate(classes.items()):
        cosines = vectors @ leading.T
        is_stray = (cosines.max(1) > _MISFILED) & (cosines.argmax(1) != own)
        is_stray[: max(1, sum(example.drawn for example in training_set.classes[name]))] = False
        for other in set(cosines.argmax(1)[is_stray].tolist()):
            logger.warning(
                "Some photos of %r look like %r, so they are left out", name, names[other]
            )
        kept[name] = ClassVectors(vectors[~is_stray], np.array(thresholds)[~is_stray].tolist())
    return kept


def publish(
    trained: Trained, training_set: TrainingSet, options: TrainOptions, change: Change
) -> Model:
    enroller, live = trained.enroller, trained.graphs["fp32"]
    bank = Bank(
        without_misfiled(trained.classes, training_set),
        enroller.learn_unknown(training_set.unknown),
    )
    warn_of_twins(bank, list(trained.classes))

    firsts = [examples[0] for examples in training_set.classes.values()]
    crops = trial_crops(enroller, firsts, trained.kind, options.seed)
    with torch.no_grad():
        expected = torch.cat([trained.network(b) for b in torch.from_numpy(crops).split(32)])
    agreement = compare("fp32 graph", "fp32", bank, run_on_cpu(live, crops), expected.numpy())
    logger.info("%s", agreement.require())

    identity = digest(live)
    probes = crops[np.random.default_rng(options.seed).permutation(len(crops))[:_PROBES]]
    files = {role: change.add(role, "onnx", g, identity) for role, g in trained.graphs.items()} | {
        "weights": change.add("weights", "safetensors", trained.weights, identity),
        "bank": change.add_arrays("bank", bank.arrays(), identity),
        "backgrounds": change.add_arrays(
            "backgrounds", {"embeddings": enroller.backgrounds}, identity
        ),
        "repository": change.add_arrays("repository", {"illumination": trained.repository}),
        "probes": change.add_arrays("probes", {"pixels": probes}),
    }
    entries = [
        StoredClass(
            name, bank.classes[name].thresholds, store_examples(change, examples, MAX_STORED_PHOTOS)
        )
        for name, examples in training_set.classes.items()
    ]
    return change.commit(
        Manifest(
            format=FORMAT,
            kind=trained.kind,
            crop=trained.crop,
            network=identity,
            precision="fp32",
            classes=entries,
            unknown=store_examples(change, training_set.unknown, MAX_STORED_UNKNOWN),
            files=files,
            made={"version": version("sillnet-edge"), "seed": options.seed, **trained.made},
            reference_light=options.reference_light,
            jitter=options.lighting.jitter,
        )
    )
