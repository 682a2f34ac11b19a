"""Lists a model's changes, and takes them back."""

from typing import NamedTuple

from msgspec.structs import replace

from sillnet_edge.errors import InputError
from sillnet_edge.store.atomic import read_versioned
from sillnet_edge.store.change import changing_model
from sillnet_edge.store.folder import Folder, Model
from sillnet_edge.store.manifest import FORMAT, Manifest


class Entry(NamedTuple):
    time: int  # Unix seconds
    action: str
    id: str  # of the model that the change made


def history(model: Folder = "model") -> list[Entry]:
    """The changes that can be undone, newest first."""
    return [Entry(s.time, s.action, s.id) for s in reversed(Model.open(model).manifest.history)]


def undo(model: Folder = "model", *, only: str | None = None) -> Entry:
    """Take back the last change, of any command, or `only` the one of that id. Returns it."""
    with changing_model(model) as change:
        now = change.model
        if not now.manifest.history:
            raise InputError(f"{model} has no change left to undo")
        if only not in (None, now.manifest.id):
            raise InputError("the model has changed since: look at its history first")
        *earlier, last = now.manifest.history
        now.read(last.before)  # to see that it is whole
        before = read_versioned(now.folder / last.before.name, Manifest, FORMAT)
        for file in set(before.all_files()) - set(now.manifest.all_files()):
            Model(now.folder, before).read(file)
        if last.lights:
            change.set_lights(now.read(last.lights))
        change.revert(replace(before, history=earlier))
    return Entry(last.time, last.action, last.id)
