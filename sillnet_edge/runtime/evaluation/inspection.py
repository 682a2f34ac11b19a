"""Draws what the network makes of a picture."""

from pathlib import Path

from PIL import Image, ImageDraw

from sillnet_edge.data.examples import Example, load_examples, read_example
from sillnet_edge.errors import InputError
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.results import Reading
from sillnet_edge.store.folder import Folder, Model
from sillnet_edge.support.arrays import Pixels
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
    draw = kinds.of(opened.manifest).panels
    return _sheet(draw(opened, photo, _example(opened, onto or reading.nearest))), reading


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
