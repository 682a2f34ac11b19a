"""From a base and a syllabus to a complete model folder."""

import logging
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from sillnet_edge.arrays import Floats, Pixels
from sillnet_edge.crop import CropRule
from sillnet_edge.examples import MAX_STORED_PHOTOS, MAX_STORED_UNKNOWN, store_examples
from sillnet_edge.export.agreement import compare, trial_crops
from sillnet_edge.files import digest
from sillnet_edge.manifest import FORMAT, Manifest, StoredClass
from sillnet_edge.model import Change, Model
from sillnet_edge.progress import heartbeat, track
from sillnet_edge.runtime.backends.onnx_runtime import run_on_cpu
from sillnet_edge.runtime.bank.enrolment import warn_of_twins
from sillnet_edge.runtime.bank.repository import features_from_bytes
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.bank.teacher import Teacher
from sillnet_edge.train.augmentation import TUNINGS, Tuned, augment
from sillnet_edge.train.base import SHIPPED, Base
from sillnet_edge.train.finder.network import FinderNet
from sillnet_edge.train.graphs import export_finder, export_graphs
from sillnet_edge.train.hardware import pick_device
from sillnet_edge.train.network import SillNet, aligned_size
from sillnet_edge.train.recipe import INPUT_SIZES
from sillnet_edge.train.syllabus import Syllabus

logger = logging.getLogger(__name__)

_PROBES = 64
_WORTH_THE_COST = 0.08  # two copies of one picture come no further apart than this
_TOO_CLOSE = 0.88  # the cosine between two tuned classes at which photos start to be confused


def adapt(
    syllabus: Syllabus,
    change: Change,
    base_path: Path | None,
    input_size: int | None,
    steps: int | None,
    seed: int,
    device: str,
) -> Model:
    base = Base.load(base_path or SHIPPED)
    made: dict[str, str | int] = {
        "version": version("sillnet-edge"),
        "base": digest((base_path or SHIPPED).read_bytes()),
        "seed": seed,
    }
    if base_path:
        made["own_base"] = base_path.name
    network = _tune(base, syllabus, input_size, steps, seed, pick_device(device)).cpu()
    with heartbeat("Writing the graphs"):
        graphs = export_graphs(network, base.reconstructors)
        finder = export_finder(FinderNet.load())
    backgrounds = _embed(network, base.backgrounds)
    teacher = Teacher(graphs.__getitem__, network.input_size, base.repository, backgrounds)
    classes = track(syllabus.classes.items(), "Filling the class bank")
    learnt = {name: teacher.learn(examples) for name, examples in classes}
    bank = Bank(learnt, teacher.learn_unknown(syllabus.unknown))
    warn_of_twins(bank, list(learnt))

    crops = trial_crops(teacher, [examples[0] for examples in syllabus.classes.values()], seed)
    with torch.no_grad():
        expected = torch.cat(
            [network(batch) for batch in torch.from_numpy(crops).split(64)]
        ).numpy()
    logger.info(
        "%s",
        compare("fp32 graph", "fp32", bank, run_on_cpu(graphs["fp32"], crops), expected).require(),
    )

    identity = digest(graphs["fp32"])
    weights = save({name: value.contiguous() for name, value in network.state_dict().items()})
    probes = crops[np.random.default_rng(seed).permutation(len(crops))[:_PROBES]]
    files = {role: change.add(role, "onnx", graph, identity) for role, graph in graphs.items()} | {
        "finder-fp32": change.add("finder-fp32", "onnx", finder),
        "weights": change.add("weights", "safetensors", weights, identity),
        "bank": change.add_arrays("bank", bank.arrays(), identity),
        "backgrounds": change.add_arrays("backgrounds", {"embeddings": backgrounds}, identity),
        "repository": change.add_arrays("repository", {"illumination": base.repository}),
        "probes": change.add_arrays("probes", {"pixels": probes}),
    }
    entries = [
        StoredClass(
            name, learnt[name].thresholds, store_examples(change, examples, MAX_STORED_PHOTOS)
        )
        for name, examples in syllabus.classes.items()
    ]
    return change.commit(
        Manifest(
            format=FORMAT,
            kind="symbols",
            crop=CropRule(network.input_size),
            network=identity,
            precision="fp32",
            classes=entries,
            unknown=store_examples(change, syllabus.unknown, MAX_STORED_UNKNOWN),
            files=files,
            made=made,
        )
    )


def _tune(
    base: Base,
    syllabus: Syllabus,
    size: int | None,
    steps: int | None,
    seed: int,
    device: torch.device,
) -> SillNet:
    """At the small input, unless only the large one tells the classes apart."""

    def at(size: int) -> Tuned:
        tuning = TUNINGS[size] if steps is None else replace(TUNINGS[size], steps=steps)
        return augment(base, list(syllabus.classes.values()), size, tuning, seed, device)

    small, large = INPUT_SIZES
    tuned = at(size or small)
    if size or not (close := tuned.cosines.triu(1) > _TOO_CLOSE).any():
        return tuned.network
    first, second = (list(syllabus.classes)[index] for index in close.nonzero()[0].tolist())
    logger.info(
        "%r and %r are hard to tell apart at %d px: trying %d px", first, second, small, large
    )
    larger = at(large)
    if (larger.cosines[close] < tuned.cosines[close] - _WORTH_THE_COST).any():
        logger.info("Using a %d px input", large)
        return larger.network
    return tuned.network


@torch.no_grad()
def _embed(network: SillNet, stored: Pixels) -> Floats:
    features = torch.from_numpy(features_from_bytes(stored, aligned_size(network.input_size)))
    return torch.cat([network.embed(batch) for batch in features.split(64)]).numpy()
