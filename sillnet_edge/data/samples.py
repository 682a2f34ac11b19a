"""The sample signs that `train` and `demo` use when given nothing else."""

from math import cos, pi, sin
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

_SIDE = 256
_RED, _BLUE, _YELLOW, _GREEN = "#d01820", "#1450b0", "#fcc814", "#0a8446"
_ARROW = [
    (-0.6, -0.12),
    (0.1, -0.12),
    (0.1, -0.42),
    (0.66, 0),
    (0.1, 0.42),
    (0.1, 0.12),
    (-0.6, 0.12),
]
_Points = list[tuple[float, float]]


class _Sign:
    def __init__(self) -> None:
        self.picture = Image.new("RGBA", (_SIDE, _SIDE))
        self._pen = ImageDraw.Draw(self.picture)

    def shape(self, points: _Points, colour: str) -> "_Sign":
        self._pen.polygon([((x + 1) * _SIDE / 2, (y + 1) * _SIDE / 2) for x, y in points], colour)
        return self

    def regular(
        self, sides: int, radius: float, colour: str, start: float = 0, y: float = 0
    ) -> "_Sign":
        angles = [start + 2 * pi * i / sides for i in range(sides)]
        return self.shape([(radius * cos(a), y + radius * sin(a)) for a in angles], colour)

    def box(self, width: float, height: float, colour: str) -> "_Sign":
        return self.shape(
            [(-width, -height), (width, -height), (width, height), (-width, height)], colour
        )

    def text(self, words: str, size: int, colour: str, y: float = 0) -> "_Sign":
        font = ImageFont.load_default(size)
        centre = (_SIDE / 2, (1 + y) * _SIDE / 2)
        self._pen.text(centre, words, colour, font, "mm", stroke_width=size // 28)
        return self


def _limit(speed: int) -> _Sign:
    return _Sign().regular(64, 1, _RED).regular(64, 0.76, "white").text(str(speed), 124, "black")


def speed_limit(speed: int) -> Image.Image:
    return _limit(speed).picture


def sample_signs() -> dict[str, Image.Image]:
    def disc(colour: str) -> _Sign:
        return _Sign().regular(64, 1, "white").regular(64, 0.95, colour)

    octagon = _Sign().regular(8, 1.08, "white", pi / 8).regular(8, 1.02, _RED, pi / 8)
    triangle = (
        _Sign().regular(3, 1.15, "black", -pi / 2, 0.2).regular(3, 0.98, _YELLOW, -pi / 2, 0.2)
    )
    signs = {
        "stop": octagon.text("STOP", 84, "white"),
        "limit-30": _limit(30),
        "limit-80": _limit(80),
        "no-entry": disc(_RED).box(0.72, 0.16, "white"),
        "turn-left": disc(_BLUE).shape([(-x, y) for x, y in _ARROW], "white"),
        "turn-right": disc(_BLUE).shape(_ARROW, "white"),
        "caution": triangle.text("!", 140, "black", 0.14),
        "first-aid": _Sign().box(1, 1, _GREEN).box(0.66, 0.2, "white").box(0.2, 0.66, "white"),
    }
    return {name: sign.picture for name, sign in signs.items()}


def write_sample_signs(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in sample_signs().items():
        picture.save(folder / f"{name}.png")
