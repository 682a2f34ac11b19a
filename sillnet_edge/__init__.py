"""Recognise things live, in any light, from one drawing or a few photos per class.

`Recognizer`, `enroll`, `remove_class`, `calibrate` and `evaluate` are here. Training is
`sillnet_edge.train.commands.train`, and exporting `sillnet_edge.export.precision.export`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sillnet_edge.errors import InputError, SillnetError

if TYPE_CHECKING:
    from sillnet_edge.runtime.calibrate import calibrate
    from sillnet_edge.runtime.enrolment import enroll, remove_class
    from sillnet_edge.runtime.evaluation.scores import evaluate
    from sillnet_edge.runtime.recognition.recognizer import Recognizer

__all__ = [
    "InputError",
    "Recognizer",
    "SillnetError",
    "calibrate",
    "enroll",
    "evaluate",
    "remove_class",
]

# Loaded on first use, so that `--help` does not wait for ONNX Runtime and OpenCV.
_HOMES = {
    "Recognizer": "recognition.recognizer",
    "calibrate": "calibrate",
    "enroll": "enrolment",
    "remove_class": "enrolment",
    "evaluate": "evaluation.scores",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.runtime.{_HOMES[name]}"), name)
