"""Options that several commands share."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_MODEL = Path("model")

ModelFolder = Annotated[Path, Option("--model", "-m", help="The model folder.", readable=False)]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
BackendName = Annotated[str, Option(help="auto, tensorrt, cuda or cpu.")]
Region = Annotated[str, Option(help="Where to look: auto, full, centre, depth or X,Y,W,H.")]
Threshold = Annotated[
    float | None, Option(help="One score for every class to reach, in place of the fitted ones.")
]
Verify = Annotated[
    bool, Option(help="Compare each find with its drawing. Without it, look-alikes get names.")
]
AnyRotation = Annotated[
    bool | None,
    Option(
        "--any-rotation/--upright", help="Whether symbols may lie at any turn.", show_default=False
    ),
]
Width = Annotated[
    float | None,
    Option(metavar="METRES", help="The printed width of the drawing, for a pose without depth."),
]
Camera = Annotated[str | None, Option(help="d435i, for a RealSense D435i.")]
SourcePath = Annotated[
    str | None, Option(help="A picture, folder, video, .bag, .db3, V4L2 device or RTSP URL.")
]
Serial = Annotated[str | None, Option(help="Which RealSense, of those that `cameras` lists.")]
Resolution = Annotated[str | None, Option(help="The camera's mode, as 1280x720.")]
Fps = Annotated[int | None, Option(min=1, help="The camera's frame rate.")]
Device = Annotated[str, Option(help="Where to train: auto, cpu or cuda.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="For the random numbers.")]
Fonts = Annotated[Path, Option(help="Where the typefaces for generated symbols are.")]
Light = Annotated[str | None, Option(help="The light, of those that `calibrate --list` shows.")]
Backbone = Annotated[
    str | None, Option(help="For objects: a timm model's name, or its folder or weights file.")
]
InputSize = Annotated[
    int | None, Option(help="In pixels: 48 or 96 for symbols, and more for finer objects.")
]
TensorBoard = Annotated[Path | None, Option(help="Write training curves into this folder.")]


def model_flag(model: Path) -> str:
    """For a suggested command."""
    return "" if model == DEFAULT_MODEL else f" -m {shlex.quote(str(model))}"
