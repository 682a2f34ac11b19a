"""Draws boxes and labels on a frame."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from sillnet_edge.runtime.results import Reading
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.fonts import label_font

_NAMED, _UNKNOWN = "#19d36b", "#b9bec7"


def annotate(rgb: Pixels, readings: Sequence[Reading]) -> Pixels:
    picture = Image.fromarray(rgb)
    pen = ImageDraw.Draw(picture)
    size = max(12, picture.height // 36)
    for reading in sorted(readings, key=lambda reading: bool(reading.label)):
        x1, y1, x2, y2 = reading.box
        colour = _NAMED if reading.label else _UNKNOWN
        if reading.corners:  # its top edge is heavier, which shows how it is turned
            pen.polygon(reading.corners, outline=colour, width=2)
            pen.line(reading.corners[:2], colour, 4)
        else:
            pen.rectangle((x1, y1, x2 - 1, y2 - 1), outline=colour, width=2)
        if reading.label:
            distance = f", {reading.position[2]:.2f} m" if reading.position else ""
            text, font = f"{reading.label} {reading.score:.2f}{distance}", label_font(size)
            width = pen.textlength(text, font) + 6
            left, top = max(0, min(x1, picture.width - width)), max(0, y1 - size - 5)
            pen.rectangle((left, top, left + width, top + size + 4), _NAMED)
            pen.text((left + 3, top + 1), text, "black", font)
    return np.asarray(picture)
