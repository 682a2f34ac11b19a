"""The model folder: reads one consistent model from it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import safetensors.numpy
from numpy.typing import NDArray

from sillnet_edge.errors import InputError
from sillnet_edge.store.atomic import (
    digest,
    read_plain_file,
    read_versioned,
)
from sillnet_edge.store.manifest import FORMAT, PRECISIONS, File, Manifest, StoredPicture, upgraded
from sillnet_edge.support.arguments import require_path

MANIFEST = "manifest.json"
Folder = str | Path
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Model:
    """A folder as its manifest stood at one moment."""

    folder: Path
    manifest: Manifest

    def __fspath__(self) -> str:
        """So that what `train` returns can be given wherever a folder is."""
        return str(self.folder)

    @classmethod
    def open(cls, folder: Folder) -> "Model":
        path = require_path(folder, "a model") / MANIFEST
        if not path.is_file():
            raise InputError(f"there is no model in {folder}: make one with sillnet-edge train")
        return cls(Path(folder), upgraded(read_versioned(path, Manifest, FORMAT)))

    @property
    def class_names(self) -> list[str]:
        return [entry.name for entry in self.manifest.classes]

    def read(self, file: File) -> bytes:
        path = self.folder / file.name
        data = read_plain_file(path)
        if digest(data) != file.sha256:
            raise InputError(f"{path} is damaged: copy the model folder again")
        if file.network not in ("", self.manifest.network):
            raise InputError(f"{path} belongs to another network: run sillnet-edge train again")
        return data

    def read_graph(self, role: str) -> bytes:
        data = self.read(self._file(role))
        if b"location" in data:  # this key makes an ONNX reader load a tensor from another file
            raise InputError(
                f"{self.folder / self._file(role).name} refers to other files, which no model of ours does"
            )
        return data

    def read_arrays(self, role: str) -> dict[str, NDArray[Any]]:
        try:
            return safetensors.numpy.load(self.read(self._file(role)))
        except safetensors.SafetensorError:
            raise InputError(f"{self.folder / self._file(role).name} is damaged") from None

    def _file(self, role: str) -> File:
        if role not in self.manifest.files:
            raise InputError(f"{self.folder / MANIFEST} lists no {role} file")
        return self.manifest.files[role]

    def describe(self) -> dict[str, Any]:
        """What `info --json` prints, once every file has been found whole."""
        for file in self.manifest.all_files():
            self.read(file)
        files = self.manifest.files
        return {
            "id": self.manifest.id,
            "classes": self.class_names,
            "kind": self.manifest.kind,
            "input_size": self.manifest.crop.size,
            "graphs": {p: str(self.folder / files[p].name) for p in PRECISIONS if p in files},
            "precision": self.manifest.precision,
            "thresholds": {entry.name: entry.thresholds for entry in self.manifest.classes},
            "any_rotation": [c.name for c in self.manifest.classes if self.manifest.may_turn(c)],
            "widths": {
                c.name: w for c in self.manifest.classes if (w := self.manifest.width_of(c))
            },
            "made": self.manifest.made,
            "pictures": {
                name: list(map(self._describe_picture, pictures))
                for name, pictures in self.manifest.pictures().items()
                if pictures
            },
        }

    def _describe_picture(self, picture: StoredPicture) -> dict[str, Any]:
        return {
            "id": picture.id,
            "origin": "site" if picture.enrolled else "data",
            "status": picture.status,
            "drawn": picture.drawn,
            "source": picture.source,
            "file": str(self.folder / picture.file.name),
        }


def has_model(folder: Folder) -> bool:
    return (require_path(folder, "a model") / MANIFEST).exists()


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
