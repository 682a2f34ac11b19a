"""Searches colour jitter with Optuna, and sets the best of it against illumination vectors."""

import hashlib
import logging
import secrets
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.kinds.objects.augmenter import ObjectAugmenter
from sillnet_edge.store.manifest import Jitter
from sillnet_edge.train.dataset import TrainingSet
from sillnet_edge.train.objects.finetune import fit
from sillnet_edge.train.objects.learn import nearest_is_right, prepare
from sillnet_edge.train.objects.strangers import stranger_views
from sillnet_edge.train.options import TUNED_FORMAT, JitterResult, TrainOptions

logger = logging.getLogger(__name__)

_RUNGS = (0, 40)  # steps of tuning; a trial that is behind after the first is dropped
_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)


def suggest_jitter(trial: optuna.Trial) -> Jitter:
    brightness, contrast, saturation = (
        trial.suggest_float(name, 0, 1) for name in ("brightness", "contrast", "saturation")
    )
    return Jitter(brightness, contrast, saturation, trial.suggest_float("hue", 0, 0.5))


def search(
    training_set: TrainingSet, options: TrainOptions, journal: Path, trials: int
) -> JitterResult:
    """Until the study in `journal` has `trials`. Any number of processes may share it."""
    classes = list(training_set.classes.values())
    photos = [training_set.validation.get(name, []) for name in training_set.classes]
    _refuse_shared_photos(training_set)
    network, augmenter = prepare(options)
    strangers = stranger_views(augmenter, options.seed)
    pretrained = {name: value.clone() for name, value in network.state_dict().items()}

    def scores(jitter: Jitter | None) -> Iterator[float]:
        lit = ObjectAugmenter(
            augmenter.rule, augmenter.repository, replace(options.lighting, jitter=jitter)
        )
        for steps in _RUNGS:
            network.load_state_dict(pretrained)
            network.forget()
            means = fit(network, lit, classes, training_set.unknown, strangers, steps, options.seed)
            yield float(np.mean(nearest_is_right(network, augmenter.rule, means, photos)))

    def objective(trial: optuna.Trial) -> float:
        for rung, score in enumerate(scores(suggest_jitter(trial))):
            trial.report(score, rung)
            if rung + 1 < len(_RUNGS) and trial.should_prune():
                logger.info("Trial %d: dropped at %.1f%%", trial.number, 100 * score)
                raise optuna.TrialPruned
        logger.info("Trial %d: %.1f%%", trial.number, 100 * score)
        return score

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    journal.parent.mkdir(parents=True, exist_ok=True)
    study = optuna.create_study(
        storage=JournalStorage(JournalFileBackend(str(journal))),
        study_name=_identity(training_set, options),
        direction="maximize",
        # Workers and resumed runs with one seed would all suggest the same values.
        sampler=optuna.samplers.TPESampler(
            n_startup_trials=6, constant_liar=True, seed=secrets.randbits(31)
        ),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        load_if_exists=True,
    )
    if "vectors" not in study.user_attrs:
        study.set_user_attr("vectors", list(scores(None))[-1])
    logger.info("Illumination vectors: %.1f%%", 100 * study.user_attrs["vectors"])
    while (done := len(study.get_trials(deepcopy=False, states=_FINISHED))) < trials:
        study.optimize(objective, n_trials=1)
    best = msgspec.convert(study.best_params, Jitter)
    count = sum(map(len, photos))
    return JitterResult(
        TUNED_FORMAT, best, study.best_value, study.user_attrs["vectors"], count, done
    )


def _refuse_shared_photos(training_set: TrainingSet) -> None:
    for name, photos in training_set.validation.items():
        learnt = {example.pixels.tobytes() for example in training_set.classes[name]}
        if any(photo.pixels.tobytes() in learnt for photo in photos):
            raise InputError(f"--val repeats a photo of {name!r}: take those under another light")


def _identity(training_set: TrainingSet, options: TrainOptions) -> str:
    """Trials on other photos or another backbone belong to another study in the same file."""
    settings = (options.backbone, options.input_size, options.seed, options.lighting)
    checksum = hashlib.sha256(repr(settings).encode())
    for examples in (
        *training_set.classes.values(),
        training_set.unknown,
        *training_set.validation.values(),
    ):
        for example in examples:
            checksum.update(example.pixels.tobytes())
    return checksum.hexdigest()[:16]
