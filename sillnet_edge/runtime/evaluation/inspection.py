"""Draws what the network makes of a picture: figures 4 and 5 of the Sill-Net paper."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from sillnet_edge.data.drawings import prepare_drawing
from sillnet_edge.data.examples import Example, load_examples, read_example
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.backends.onnx_runtime import cpu_session
from sillnet_edge.runtime.kinds.lookup import enroller_of
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.recognition.results import Reading
from sillnet_edge.store.folder import Folder, Model
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.fonts import label_font
from sillnet_edge.vision.io import read_rgb
from sillnet_edge.vision.resize import stretch

_PANEL, _GAP, _CAPTION = 192, 10, 26


def inspect(
    picture: Folder, model: Folder = "model", onto: str | None = None
) -> tuple[Image.Image, Reading]:
    """`onto` is the class or drawing file that gets the photo's light; by default the nearest class."""
    photo = read_rgb(Path(picture))
    with Recognizer(model, backend="cpu") as recognizer:
        reading, opened = recognizer.classify(photo), recognizer.model
    draw = _staging if opened.manifest.kind == "objects" else _separation
    return _sheet(draw(opened, photo, _example(opened, onto or reading.nearest))), reading


def _staging(model: Model, photo: Pixels, example: Example) -> dict[str, Pixels]:
    """A solid thing has no separated features, so this shows its crop and its class's views."""
    views = enroller_of(model).sample([example], 4, seed=0)
    panels = {"Photo": photo, "As it is framed": model.crop.cut(photo)}
    return panels | {f"Its class, view {number}": view for number, view in enumerate(views, 1)}


def _separation(model: Model, photo: Pixels, example: Example) -> dict[str, Pixels]:
    crop, drawing = stretch(photo, model.crop.size), as_crop(example, model.crop.size)
    extractor, reconstructor = (
        cpu_session(model.read_role(role)) for role in ("extractor", "reconstructor")
    )
    semantic, illumination = extractor.run(None, {"pixels": np.stack([crop, drawing])})
    templates, relit = reconstructor.run(
        None, {"semantic": semantic, "illumination": illumination[[0, 0]]}
    )
    # The network sees pictures free of exposure, so the photo's own is put back.
    lifted = np.sqrt(crop + np.float32(1))
    transplant = (relit[1] * lifted.std() + lifted.mean()).clip(1) ** 2 - 1
    return {
        "Photo": crop,
        "Semantic features": _picture(_spread(semantic[0])),
        "Illumination features": _picture(_spread(illumination[0])),
        "Reconstructed template": _picture(templates[0] * 255),
        "Drawing": drawing,
        "In the photo's light": _picture(transplant),
    }


def _sheet(panels: dict[str, Pixels]) -> Image.Image:
    sheet = Image.new(
        "RGB", (len(panels) * (_PANEL + _GAP) + _GAP, _PANEL + _GAP + _CAPTION), "white"
    )
    for place, (caption, pixels) in enumerate(panels.items()):
        left = _GAP + place * (_PANEL + _GAP)
        sheet.paste(Image.fromarray(stretch(pixels, _PANEL)), (left, _GAP))
        ImageDraw.Draw(sheet).text((left, _GAP + _PANEL + 4), caption, "black", label_font(14))
    return sheet


def _example(model: Model, name: str) -> Example:
    for entry in model.manifest.classes:
        if entry.name == name:
            return load_examples(model, entry.pictures[:1])[0]
    if not Path(name).is_file():
        raise InputError(f"{name!r} is neither a class of the model nor a file")
    return read_example(Path(name), drawn=True)


def as_crop(example: Example, size: int) -> Pixels:
    if not example.drawn:
        return stretch(example.pixels, size)
    rgba = np.pad(prepare_drawing(example.pixels, size).rgba, ((size // 8,), (size // 8,), (0,)))
    return stretch(rgba[..., :3] + (255 - rgba[..., 3:]) // 2, size)


def _spread(features: Floats) -> Floats:
    return np.asarray(
        128
        + 55
        * (features - features.mean((1, 2), keepdims=True))
        / (features.std((1, 2)).max() + 1e-3)
    )


def _picture(planes: Floats) -> Pixels:
    return np.ascontiguousarray(planes.clip(0, 255).transpose(1, 2, 0), np.uint8)
