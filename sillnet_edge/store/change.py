"""Changes a model folder all at once or not at all, and records how to take the change back."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import safetensors.numpy
from msgspec.structs import replace
from numpy.typing import NDArray

from sillnet_edge.errors import InputError
from sillnet_edge.store.atomic import (
    digest,
    read_plain_file,
    remove_partial_files,
    to_json,
    write_atomically,
    write_json,
)
from sillnet_edge.store.folder import MANIFEST, Folder, Model, has_model
from sillnet_edge.store.manifest import FORMAT, LIGHTS, File, Manifest, Step

logger = logging.getLogger(__name__)

MOST_STEPS, MOST_HISTORY_BYTES = 50, 300 << 20  # the last change is kept whatever its size


class Change:
    """New files stay invisible until `commit` renames the manifest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.before = Model.open(folder) if has_model(folder) else None
        self._touched = self.before.manifest.kept_names() if self.before else set()
        self._lights: bytes | None = None

    @property
    def model(self) -> Model:
        """As it was before, for a change that needs one."""
        return self.before or Model.open(self.folder)

    def add(self, role: str, suffix: str, data: bytes, network: str = "") -> File:
        checksum = digest(data)
        file = File(f"{role}-{checksum[:16]}.{suffix}", checksum, network)
        return self.adopt(file, data)

    def adopt(self, file: File, data: bytes) -> File:
        """Store a file that has its name already, as one from another folder does."""
        path = self.folder / file.name
        if not (file.name in self._touched and path.is_file() and path.read_bytes() == data):
            # Names come from contents. A stranger's folder may lie, to replace one of ours.
            if file.sha256[:16] not in file.name:
                raise InputError(f"{file.name} is not named after its contents: was it edited?")
            self._touched.add(file.name)
            write_atomically(path, data)
        return file

    def add_arrays(self, role: str, arrays: dict[str, NDArray[Any]], network: str = "") -> File:
        return self.add(role, "safetensors", safetensors.numpy.save(arrays), network)

    def set_lights(self, contents: bytes) -> None:
        """What lights.json is to hold after the commit. Empty contents remove it."""
        self._lights = contents

    def commit(self, manifest: Manifest, action: str) -> Model:
        """`action` is what `history` shows."""
        manifest = replace(manifest, format=FORMAT, id=secrets.token_hex(6), history=[])
        if self.before:
            steps = [
                *self.before.manifest.history,
                self._step(self.before.manifest, manifest, action),
            ]
            manifest = replace(manifest, history=_bounded(steps))
        write_json(self.folder / MANIFEST, manifest)
        # Second, so that a kill between the two leaves a step that is harmless to undo.
        self._write_lights()
        return Model(self.folder, manifest)

    def commit_lights(self, action: str) -> None:
        """Light profiles may precede the model, and so its history."""
        if self.before:
            self.commit(self.before.manifest, action)
        else:
            self._write_lights()

    def revert(self, manifest: Manifest) -> None:
        """Go back to an earlier manifest. Lights come first, so that a kill leaves it to do again."""
        self._write_lights()
        write_json(self.folder / MANIFEST, manifest)

    def sweep(self) -> None:
        """Remove the files that nothing lists: old ones or, if nothing was committed, the new."""
        kept = Model.open(self.folder).manifest.kept_names() if has_model(self.folder) else set()
        for name in self._touched - kept:
            (self.folder / name).unlink(missing_ok=True)

    def _step(self, old: Manifest, new: Manifest, action: str) -> Step:
        retired = sorted({f.name for f in old.all_files()} - {f.name for f in new.all_files()})
        before = self.add("manifest", "json", to_json(replace(old, history=[])))
        paths = (self.folder / name for name in (*retired, before.name))
        size = sum(path.stat().st_size for path in paths if path.exists())
        lights, path = None, self.folder / LIGHTS
        if self._lights is not None:
            lights = self.add("lights", "json", read_plain_file(path) if path.exists() else b"")
        return Step(round(time.time()), action, new.id, before, retired, size, lights)

    def _write_lights(self) -> None:
        if self._lights:
            write_atomically(self.folder / LIGHTS, self._lights)
        elif self._lights is not None:
            (self.folder / LIGHTS).unlink(missing_ok=True)


def _bounded(steps: list[Step]) -> list[Step]:
    totals = accumulate(step.size for step in reversed(steps[-MOST_STEPS:]))
    return steps[-max(1, sum(total <= MOST_HISTORY_BYTES for total in totals)) :]


@contextmanager
def _locked(folder: Folder) -> Iterator[None]:
    """One writer at a time: a second waits, and then starts from the first one's result."""
    from filelock import FileLock, Timeout  # it imports asyncio, which readers need not wait for

    path = Path(folder)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.info("Waiting for another command to finish changing %s", path)
            lock.acquire()
    except OSError as error:
        raise InputError(f"cannot write to {path} ({error.strerror}): choose another") from None
    try:
        remove_partial_files(path)
        yield
    finally:
        lock.release()


@contextmanager
def changing(folder: Folder) -> Iterator[Change]:
    with _locked(folder):
        change = Change(Path(folder))
        try:
            yield change
        finally:
            change.sweep()


@contextmanager
def changing_model(folder: Folder) -> Iterator[Change]:
    """For a folder that must hold a model already. A mistyped name makes no folder."""
    Model.open(folder)
    with changing(folder) as change:
        yield change
