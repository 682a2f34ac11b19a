"""Adapts a base to the user's symbols: in closed form, or by tuning where that does better."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from safetensors.numpy import load_file

from sillnet_edge.data.examples import Example
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.backends.onnx_runtime import cpu_session
from sillnet_edge.runtime.bank.repository import features_from_bytes
from sillnet_edge.runtime.kinds.symbols.enrolment import SymbolEnroller
from sillnet_edge.store.atomic import digest
from sillnet_edge.support import extras
from sillnet_edge.support.arrays import Floats, Pixels, unit
from sillnet_edge.support.progress import track
from sillnet_edge.train.commit import Trained
from sillnet_edge.train.dataset import TrainingSet
from sillnet_edge.train.options import TrainOptions
from sillnet_edge.train.symbols import shipped
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES
from sillnet_edge.train.symbols.projection import fit_projection
from sillnet_edge.vision.crop import CropRule

logger = logging.getLogger(__name__)

_COPIES, _BATCH = 32, 32
_MANY_PHOTOS = 200
_LOOK_ALIKE = 0.92  # a cosine, after the fit: the base barely sees what the two differ in


def learn(training_set: TrainingSet, options: TrainOptions) -> Trained:
    if options.asks_for_tuning:
        return _tuned(training_set, options)
    fitted, means = _fitted(training_set, options)
    if options.steps is None and (reason := _reason_to_tune(training_set, means)):
        if extras.has("train"):
            logger.info("%s, so the network is tuned; --steps 0 leaves that out", reason)
            return _tuned(training_set, options)
        logger.warning(
            "%s, so tuning the network would do better: run %s, and train again",
            *(reason, extras.install_command("train")),
        )
    return fitted


def _reason_to_tune(training_set: TrainingSet, means: Floats) -> str | None:
    photos = sum(not example.drawn for own in training_set.classes.values() for example in own)
    if photos >= _MANY_PHOTOS:
        return f"There are {photos} photos"
    cosines, names = np.triu(means @ means.T, 1), list(training_set.classes)
    first, second = divmod(int(cosines.argmax()), len(names))
    is_close = cosines.max() > _LOOK_ALIKE
    return f"{names[first]!r} and {names[second]!r} are look-alikes" if is_close else None


def _fitted(training_set: TrainingSet, options: TrainOptions) -> tuple[Trained, Floats]:
    """Also each class's mean embedding, at length 1."""
    weights, size = load_file(shipped.BASE), INPUT_SIZES[0]
    stored = weights["repository"], weights["backgrounds"]
    graphs = shipped.base_graphs(weights)
    unfitted = _assemble(graphs, size, *stored, options).enroller
    assert isinstance(unfitted, SymbolEnroller)
    copies = np.stack(
        [
            unfitted.embed(unfitted.sample(_typical(examples), _COPIES, options.seed))
            for examples in track(training_set.classes.values(), "Fitting the classes")
        ]
    )
    anchors = np.concatenate([_embed(graphs, weights["strangers"]), unfitted.backgrounds])
    projection = fit_projection(copies, anchors)
    fitted = _assemble(shipped.base_graphs(weights, projection), size, *stored, options)
    return fitted, unit(unit(copies @ projection).mean(1))


def _typical(examples: Sequence[Example]) -> Sequence[Example]:
    """One look of a class, so that the fit is not asked to make different looks the same."""
    return [example for example in examples if example.drawn][:1] or examples


def _tuned(training_set: TrainingSet, options: TrainOptions) -> Trained:
    from sillnet_edge.train.symbols.base import Base
    from sillnet_edge.train.symbols.tuning import graphs_of, tune

    path = options.base or shipped.BASE
    base = Base.load(path)
    preset = base.architecture.preset
    if options.preset not in (None, preset):
        raise InputError(f"{path} is of the {preset} preset, not {options.preset}")
    network = tune(base, training_set, options).cpu()
    trained = _assemble(
        graphs_of(base, network), network.input_size, base.repository, base.backgrounds, options
    )
    own = {"own_base": path.name, "preset": preset} if options.base else {}
    return replace(trained, network=network, made=trained.made | own | {"method": "tuning"})


def _assemble(
    graphs: dict[str, bytes],
    size: int,
    repository: Pixels,
    backgrounds: Pixels,
    options: TrainOptions,
) -> Trained:
    graphs = graphs | shipped.classless_graphs()
    embedded = _embed(graphs, backgrounds)
    enroller = SymbolEnroller(
        graphs.__getitem__, size, repository, embedded, options.lighting, verifies=True
    )
    made: dict[str, str | int] = {
        "base": digest((options.base or shipped.BASE).read_bytes()),
        "method": "closed form",
    }
    return Trained(CropRule(size), None, graphs, repository, enroller, made)


def _embed(graphs: dict[str, bytes], stored: Pixels) -> Floats:
    """The stored features are mixed already, and mixing one with itself changes nothing."""
    classifier = cpu_session(graphs["classifier"])
    mixed = features_from_bytes(stored, classifier.get_inputs()[0].shape[-1])
    batches = np.split(mixed, range(_BATCH, len(mixed), _BATCH))
    return np.concatenate(
        [classifier.run(None, {"semantic": batch, "illumination": batch})[0] for batch in batches]
    )
