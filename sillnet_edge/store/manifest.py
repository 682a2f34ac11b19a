"""The format of manifest.json, which lists everything that belongs to a model."""

from numbers import Real
from typing import Annotated, Literal

from msgspec import Meta, Struct, field, json
from msgspec.structs import replace

from sillnet_edge.errors import InputError
from sillnet_edge.store.atomic import digest
from sillnet_edge.support.names import UNKNOWN, clean_name
from sillnet_edge.vision.crop import CropRule

FORMAT = 3
MAX_CLASSES = 5000
MAX_INPUT_SIZE = 518
WIDTHS = 0.001, 20.0  # metres
_USUAL_INPUT_SIZE = 48
LIGHTS = "lights.json"

# An excluded picture looks like another class, so it is kept but not learnt from.
# A forced one is learnt from, whatever it looks like.
Status = Literal["used", "excluded", "forced"]

Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "fp16", "int8")


KindName = Literal["symbols", "objects"]
KINDS: tuple[KindName, ...] = ("symbols", "objects")
_Level = Annotated[float, Meta(ge=0, le=1e6)]
Vector = tuple[_Level, _Level, _Level]  # a gray card's mean R, G and B
_Reach = Annotated[float, Meta(ge=0, le=4)]


class Jitter(Struct, frozen=True):
    """The four ranges of torchvision's ColorJitter."""

    brightness: _Reach
    contrast: _Reach
    saturation: _Reach
    hue: Annotated[float, Meta(ge=0, le=0.5)]


# The pattern keeps a stranger's manifest from naming anything outside its folder.
_FileName = Annotated[str, Meta(pattern=r"\A[a-z0-9-]+-[0-9a-f]{16}\.[a-z]+\Z")]
_Id = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,12}\Z")]


class File(Struct, frozen=True, omit_defaults=True):
    name: _FileName
    sha256: str
    network: str = ""  # the hash of the network that it was computed from


_Width = Annotated[float, Meta(ge=WIDTHS[0], le=WIDTHS[1])]


class Shape(Struct, frozen=True):
    """What a drawing loses when it is cut to its ink and shrunk."""

    aspect: Annotated[float, Meta(gt=0, le=1e6)]  # the ink's width over its height
    rim: Annotated[float, Meta(ge=0, le=1e6)] = 0  # a white one around it, over the ink's width


class StoredPicture(Struct, frozen=True, omit_defaults=True):
    file: File
    drawn: bool  # a drawing, not a photo
    enrolled: bool  # taught on site, so `train --force` and `update` keep it
    id: _Id = ""
    status: Status = "used"
    source: str = ""  # the name of the file that it was read from
    # Its class in DATA if that was renamed, or the name that a thing to reject was taught under.
    filed_as: str = ""
    shape: Shape | None = None
    length: _Width | None = None  # of a solid thing, in metres, if it was taken with depth


class StoredClass(Struct, frozen=True, omit_defaults=True):
    name: str
    thresholds: Annotated[list[float], Meta(min_length=1)]  # one for each of its bank vectors
    pictures: list[StoredPicture]
    any_rotation: bool | None = None  # None is as the model's option says
    verified: list[bool] = field(default_factory=list)  # for each drawing: must a crop match it?
    width: _Width | None = None  # as printed; None is as the model's option says


class StoredOptions(Struct, frozen=True, omit_defaults=True):
    """Those that `train` was given and that show nowhere else, so that a retrain repeats them."""

    kind: KindName | None = None
    input_size: int | None = None
    steps: Annotated[int, Meta(ge=0)] | None = None
    any_rotation: bool = False
    width: _Width | None = None


class Step(Struct, frozen=True, omit_defaults=True):
    """One change, with all that is needed to take it back."""

    time: Annotated[int, Meta(ge=0, le=2**36)]  # Unix seconds
    action: str
    id: _Id  # of the model that it made
    before: File  # the manifest
    retired: list[_FileName]  # files that only earlier manifests list
    size: int  # of those, in bytes
    lights: File | None = None  # lights.json as it was, if that changed; empty if there was none


class Manifest(Struct, frozen=True):
    format: int
    kind: KindName
    crop: CropRule
    network: str  # the hash of the FP32 live graph; the thresholds belong to it
    precision: Precision  # what was exported last
    classes: Annotated[list[StoredClass], Meta(min_length=1, max_length=MAX_CLASSES)]
    unknown: list[StoredPicture]
    files: dict[str, File]  # by role
    made: dict[str, str | int]
    reference_light: Vector | None = None  # what the photos were taken under; None is neutral
    jitter: Jitter | None = None  # from `tune`, in place of illumination vectors
    id: _Id = ""  # new with every change
    options: StoredOptions = StoredOptions()
    removed: list[_Id] = field(default_factory=list)  # pictures that must not come back
    history: list[Step] = field(default_factory=list)  # oldest first

    def __post_init__(self) -> None:
        """What the types cannot say. msgspec reports a failure as it does any other."""
        if not (8 <= self.crop.size <= MAX_INPUT_SIZE and 0 <= self.crop.margin <= 1):
            raise ValueError("the crop rule is out of range")
        for entry in self.classes:
            clean_name(entry.name)

    def may_turn(self, entry: StoredClass) -> bool:
        return self.options.any_rotation if entry.any_rotation is None else entry.any_rotation

    def width_of(self, entry: StoredClass) -> float | None:
        return entry.width or self.options.width

    def length_spans(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest of each class that has any."""
        lengths = {
            entry.name: [p.length for p in entry.pictures if p.length and p.status != "excluded"]
            for entry in self.classes
            if self.kind == "objects"
        }
        return {name: (min(own), max(own)) for name, own in lengths.items() if own}

    def pictures(self) -> dict[str, list[StoredPicture]]:
        """By class, and then the things to reject."""
        return {entry.name: entry.pictures for entry in self.classes} | {UNKNOWN: self.unknown}

    def all_files(self) -> list[File]:
        pictures = (picture for own in self.pictures().values() for picture in own)
        return [*self.files.values(), *(picture.file for picture in pictures)]

    def kept_names(self) -> set[str]:
        """The model's files and its history's."""
        names = {file.name for file in self.all_files()}
        for step in self.history:
            names.update(step.retired, (file.name for file in (step.before, step.lights) if file))
        return names


def require_width(width: float) -> float:
    if not (isinstance(width, Real) and WIDTHS[0] <= width <= WIDTHS[1]):
        raise InputError(
            f"a width is in metres, from {WIDTHS[0]} to {WIDTHS[1]:.0f}, not {width!r}"
        )
    return float(width)


def picture_id(class_name: str, contents: bytes) -> str:
    """The same wherever it is computed, so that two folders agree on a picture."""
    return digest(class_name.encode() + contents)[:10]


def upgraded(manifest: Manifest) -> Manifest:
    """Formats 1 and 2 have no ids, and keep no options."""
    if manifest.format >= FORMAT:
        return manifest

    def with_ids(name: str, pictures: list[StoredPicture]) -> list[StoredPicture]:
        return [replace(p, id=picture_id(name, p.file.sha256.encode())) for p in pictures]

    size = manifest.crop.size
    return replace(
        manifest,
        format=FORMAT,
        id=digest(json.encode(manifest))[:12],
        classes=[replace(c, pictures=with_ids(c.name, c.pictures)) for c in manifest.classes],
        unknown=with_ids(UNKNOWN, manifest.unknown),
        options=StoredOptions(input_size=None if size == _USUAL_INPUT_SIZE else size),
    )
