"""All that differs between flat symbols and solid objects."""

from importlib import import_module
from typing import TYPE_CHECKING

from sillnet_edge.errors import InputError
from sillnet_edge.store.manifest import KINDS, Manifest

if TYPE_CHECKING:
    from sillnet_edge.runtime.kinds.interface import Kind


def named(name: str) -> "Kind":
    if name not in KINDS:
        raise InputError(f"{name!r} is not a kind: use {' or '.join(KINDS)}")
    kind: Kind = import_module(f"{__name__}.{name}.kind").KIND
    return kind


def of(manifest: Manifest) -> "Kind":
    return named(manifest.kind)
