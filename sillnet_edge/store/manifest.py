"""The format of manifest.json, which lists everything that belongs to a model."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from sillnet_edge.support.names import clean_name
from sillnet_edge.vision.crop import CropRule

FORMAT = 2
MAX_CLASSES = 5000
MAX_INPUT_SIZE = 518

Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")


Kind = Literal["symbols", "objects"]
KINDS: tuple[Kind, ...] = ("symbols", "objects")
_Level = Annotated[float, Meta(ge=0, le=1e6)]
Vector = tuple[_Level, _Level, _Level]  # a gray card's mean R, G and B
_Reach = Annotated[float, Meta(ge=0, le=4)]


class Jitter(Struct, frozen=True):
    """The four ranges of torchvision's ColorJitter."""

    brightness: _Reach
    contrast: _Reach
    saturation: _Reach
    hue: Annotated[float, Meta(ge=0, le=0.5)]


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
    kind: Kind
    crop: CropRule
    network: str  # the hash of the FP32 live graph; the thresholds belong to it
    precision: Precision  # what was exported last
    classes: Annotated[list[StoredClass], Meta(min_length=1, max_length=MAX_CLASSES)]
    unknown: list[StoredPicture]
    files: dict[str, File]  # by role
    made: dict[str, str | int]
    reference_light: Vector | None = None  # what the photos were taken under; None is neutral
    jitter: Jitter | None = None  # from `tune`, in place of illumination vectors

    def __post_init__(self) -> None:
        """What the types cannot say. msgspec reports a failure as it does any other."""
        if not (8 <= self.crop.size <= MAX_INPUT_SIZE and 0 <= self.crop.margin <= 1):
            raise ValueError("the crop rule is out of range")
        for entry in self.classes:
            clean_name(entry.name)

    def all_files(self) -> list[File]:
        pictures = self.unknown + [picture for entry in self.classes for picture in entry.pictures]
        return [*self.files.values(), *(picture.file for picture in pictures)]
