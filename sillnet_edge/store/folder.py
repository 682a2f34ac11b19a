"""The model folder: read a consistent model, and change it all at once or not at all."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import safetensors.numpy
from numpy.typing import NDArray

from sillnet_edge.errors import InputError
from sillnet_edge.store.atomic import (
    digest,
    read_plain_file,
    read_versioned,
    remove_partial_files,
    write_atomically,
    write_json,
)
from sillnet_edge.store.manifest import FORMAT, PRECISIONS, File, Manifest
from sillnet_edge.vision.crop import CropRule, PartRule

logger = logging.getLogger(__name__)

MANIFEST = "manifest.json"
Folder = str | Path
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Model:
    """A folder as its manifest stood at one moment."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Folder) -> "Model":
        path = Path(folder, MANIFEST)
        if not path.is_file():
            raise InputError(f"there is no model in {folder}: make one with sillnet-edge train")
        return cls(Path(folder), read_versioned(path, Manifest, FORMAT))

    @property
    def class_names(self) -> list[str]:
        return [entry.name for entry in self.manifest.classes]

    @cached_property
    def crop(self) -> CropRule:
        rule = self.manifest.crop
        return PartRule(rule.size, rule.margin) if self.manifest.kind == "objects" else rule

    def read(self, file: File) -> bytes:
        path = self.folder / file.name
        data = read_plain_file(path)
        if digest(data) != file.sha256:
            raise InputError(f"{path} is damaged: copy the model folder again")
        if file.network not in ("", self.manifest.network):
            raise InputError(f"{path} belongs to another network: run sillnet-edge train again")
        # This key makes an ONNX reader load a tensor from another file.
        if b"location" in data and not file.name.endswith(".png"):
            raise InputError(f"{path} refers to other files, which no model of ours does")
        return data

    def read_role(self, role: str) -> bytes:
        if role not in self.manifest.files:
            raise InputError(f"{self.folder / MANIFEST} lists no {role} file")
        return self.read(self.manifest.files[role])

    def read_arrays(self, role: str) -> dict[str, NDArray[Any]]:
        try:
            return safetensors.numpy.load(self.read_role(role))
        except safetensors.SafetensorError:
            raise InputError(f"{self.folder / self.manifest.files[role].name} is damaged") from None

    def describe(self) -> dict[str, Any]:
        """What `info --json` prints, once every file has been found whole."""
        for file in self.manifest.all_files():
            self.read(file)
        files = self.manifest.files
        return {
            "classes": self.class_names,
            "kind": self.manifest.kind,
            "input_size": self.manifest.crop.size,
            "graphs": {p: str(self.folder / files[p].name) for p in PRECISIONS if p in files},
            "precision": self.manifest.precision,
            "thresholds": {entry.name: entry.thresholds for entry in self.manifest.classes},
            "made": self.manifest.made,
        }


def has_model(folder: Folder) -> bool:
    return Path(folder, MANIFEST).exists()


def read_consistently(folder: Folder, load: Callable[[Model], _Result]) -> _Result:
    """Readers take no lock, so a writer may retire a file under them. Then they start again."""
    model = Model.open(folder)
    while True:
        try:
            return load(model)
        except (InputError, FileNotFoundError):
            previous, model = model, Model.open(folder)
            if model == previous:
                raise


class Change:
    """New files stay invisible until `commit` renames the manifest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.before = Model.open(folder) if has_model(folder) else None
        self._touched = {f.name for f in self.before.manifest.all_files()} if self.before else set()

    def add(self, role: str, suffix: str, data: bytes, network: str = "") -> File:
        checksum = digest(data)
        file = File(f"{role}-{checksum[:16]}.{suffix}", checksum, network)
        path = self.folder / file.name
        # A class's pictures are all stored again when it gains one, and most are there already.
        if not (file.name in self._touched and path.is_file() and path.read_bytes() == data):
            self._touched.add(file.name)
            write_atomically(path, data)
        return file

    def add_arrays(self, role: str, arrays: dict[str, NDArray[Any]], network: str = "") -> File:
        return self.add(role, "safetensors", safetensors.numpy.save(arrays), network)

    def commit(self, manifest: Manifest) -> Model:
        write_json(self.folder / MANIFEST, manifest)
        return Model(self.folder, manifest)

    def sweep(self) -> None:
        """Remove the old model's files or, if nothing was committed, the new one's."""
        kept = Model.open(self.folder).manifest.all_files() if has_model(self.folder) else []
        for name in self._touched - {file.name for file in kept}:
            (self.folder / name).unlink(missing_ok=True)


@contextmanager
def locked(folder: Folder) -> Iterator[None]:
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
    with locked(folder):
        change = Change(Path(folder))
        try:
            yield change
        finally:
            change.sweep()
