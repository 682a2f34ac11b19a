"""Recognise things live, in any light, from one drawing or a few photos per class.

Recognising, changing a model, calibrating and evaluating are here. Training is
`sillnet_edge.train.commands.train`, and exporting `sillnet_edge.export.precision.export`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sillnet_edge.errors import InputError, SillnetError

if TYPE_CHECKING:
    from sillnet_edge.runtime.calibrate import calibrate
    from sillnet_edge.runtime.editing.enrolment import (
        enroll,
        remove_class,
        remove_picture,
        rename_class,
    )
    from sillnet_edge.runtime.editing.update import update
    from sillnet_edge.runtime.evaluation.scores import evaluate
    from sillnet_edge.runtime.recognition.recognizer import Recognizer
    from sillnet_edge.store.history import history, undo

__all__ = [
    "InputError",
    "Recognizer",
    "SillnetError",
    "calibrate",
    "enroll",
    "evaluate",
    "history",
    "remove_class",
    "remove_picture",
    "rename_class",
    "undo",
    "update",
]

# Loaded on first use, so that `--help` does not wait for ONNX Runtime and OpenCV.
_HOMES = {
    "Recognizer": "runtime.recognition.recognizer",
    "calibrate": "runtime.calibrate",
    "evaluate": "runtime.evaluation.scores",
    "update": "runtime.editing.update",
    **dict.fromkeys(
        ("enroll", "remove_class", "remove_picture", "rename_class"), "runtime.editing.enrolment"
    ),
    **dict.fromkeys(("history", "undo"), "store.history"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
