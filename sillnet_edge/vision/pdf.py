"""Draws the artwork of a PDF, or of an Illustrator file that holds one."""

import threading
from math import ceil
from pathlib import Path
from typing import Any

import pypdfium2
from PIL import Image

from sillnet_edge.errors import InputError

_SIDE = 1024
_MAX_BYTES, _MOST_PAGES = 100_000_000, 20
_NO_CONTENT = "saved without PDF Content"  # what Illustrator puts on the page in its place
_ONE_AT_A_TIME = threading.Lock()  # PDFium is not safe across threads


def rasterise(path: Path) -> Image.Image:
    """Cut to the artwork, with a transparent background."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over {_MAX_BYTES // 10**6} MB: export it as a PNG")
    with _ONE_AT_A_TIME:
        try:
            document = pypdfium2.PdfDocument(path.read_bytes())
        except pypdfium2.PdfiumError as error:
            raise InputError(f"{path} is not a readable PDF ({error}): export it again") from None
        try:
            return _artwork(path, document)
        finally:
            document.close()


def _artwork(path: Path, document: Any) -> Image.Image:
    used = []
    for page in document if len(document) <= _MOST_PAGES else ():
        page.set_cropbox(*page.get_trimbox())  # crop marks and bleed lie outside it
        sketch = _draw(page, (0, 0, 0, 0))
        on_paper = Image.alpha_composite(Image.new("RGBA", sketch.size, "white"), sketch)
        is_backed = sketch.getchannel("A").getextrema()[0] == 255
        ink = (
            on_paper.convert("L").point(lambda level: level < 250)
            if is_backed
            else sketch.getchannel("A")
        )
        if box := ink.getbbox():
            used.append((page, box, sketch.size))
    if len(used) > 1 or len(document) > _MOST_PAGES:
        raise InputError(
            f"{path} has {len(used) or len(document)} pages: save each drawing by itself"
        )
    if not used:
        raise InputError(f"{path} is blank: replace or remove it")
    [(page, (left, top, right, bottom), (width, height))] = used
    if _NO_CONTENT in " ".join(page.get_textpage().get_text_range().split()):
        raise InputError(f'{path} holds no PDF: save it with "Create PDF Compatible File"')
    # A small sign on a large page is drawn again, to get its detail.
    pitch, spare = page.get_width() / width, ceil(0.08 * max(right - left, bottom - top))
    margins = left, height - bottom, width - right, top
    return _draw(page, tuple(max(0, margin - spare) * pitch for margin in margins))


def _draw(page: Any, crop: tuple[float, ...]) -> Image.Image:
    width, height = page.get_size()
    scale = _SIDE / max(width - crop[0] - crop[2], height - crop[1] - crop[3])
    bitmap = page.render(scale, crop=crop, fill_color=(255, 255, 255, 0), draw_annots=False)
    picture: Image.Image = bitmap.to_pil().convert("RGBA")
    return picture
