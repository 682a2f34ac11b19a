"""The format of manifest.json, which lists everything that belongs to a model."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from sillnet_edge.crop import CropRule

FORMAT = 1
MAX_CLASSES = 5000

Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")


class File(Struct, frozen=True, omit_defaults=True):
    # The pattern keeps a stranger's manifest from naming anything outside its folder.
    name: Annotated[str, Meta(pattern=r"\A[a-z0-9-]+-[0-9a-f]{16}\.[a-z]+\Z")]
    sha256: str
    network: str = ""  # the hash of the network that it was computed from


class StoredPicture(Struct, frozen=True):
    file: File
    drawn: bool  # a drawing, not a photo
    enrolled: bool  # added on site, so `train --force` keeps it


class StoredClass(Struct, frozen=True):
    name: str
    thresholds: Annotated[list[float], Meta(min_length=1)]  # one for each of its bank vectors
    pictures: list[StoredPicture]


class Manifest(Struct, frozen=True):
    format: int
    kind: Literal["symbols"]
    crop: CropRule
    network: str  # the hash of the FP32 live graph; the thresholds belong to it
    precision: Precision  # what was exported last
    classes: Annotated[list[StoredClass], Meta(min_length=1, max_length=MAX_CLASSES)]
    unknown: list[StoredPicture]
    files: dict[str, File]  # by role
    made: dict[str, str | int]

    def all_files(self) -> list[File]:
        pictures = self.unknown + [picture for entry in self.classes for picture in entry.pictures]
        return [*self.files.values(), *(picture.file for picture in pictures)]
