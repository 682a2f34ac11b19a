"""Draws an SVG file, or says why it would come out incomplete."""

import io
import re
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from PIL import Image
from resvg_py import svg_to_bytes

from sillnet_edge.errors import InputError

_SIDE = 1024
_MAX_BYTES = 20_000_000
_MOST_EMBEDDED_PIXELS, _EMBEDDED_FORMATS = 50_000_000, ("PNG", "JPEG", "GIF", "WEBP")
_SVG = "http://www.w3.org/2000/svg"
_STAND_INS = ("Liberation Sans", "DejaVu Sans", "Noto Sans", "Arial")
_FAMILY = re.compile(r"font-family\s*:\s*([^;}]+)")
_IN_NO_FONT = "\U0010fffd"
_CELL = 32
_MOST_GLYPHS = 2000  # distinct characters times typefaces

ElementTree.register_namespace("", _SVG)


def rasterise(path: Path) -> bytes:
    """A PNG with a transparent background."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over {_MAX_BYTES // 10**6} MB: export it as a PNG")
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not a readable SVG ({error}): replace or remove it") from None
    if root.tag == "svg":  # browsers draw an inline SVG that names no namespace
        root.set("xmlns", _SVG)
    _refuse_undrawable(path, root)
    text = "".join("".join(e.itertext()) for e in root.iter() if _tag(e) == "text")
    characters = "".join(sorted(set("".join(text.split()))))
    families = _families(root) if characters else []
    if len(characters) * len(families) > _MOST_GLYPHS:
        raise InputError(f"{path} has too much text for one symbol: convert the text to paths")
    for family in families:
        if missing := _missing(characters, family, _stand_in()):
            raise InputError(
                f"{path} needs the font {family} to draw {missing[:8]!r}: install it, "
                "or convert the text to paths"
            )
    source = ElementTree.tostring(root, "unicode")
    return _draw(source, _stand_in() if characters else None, _SIDE)


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _refuse_undrawable(path: Path, root: ElementTree.Element) -> None:
    for parent in root.iter():
        for element in parent:
            tag = _tag(element)
            has_fallback = _tag(parent) == "switch" and _tag(parent[-1]) == "text"
            flows = tag in ("flowRoot", "foreignObject") and "".join(element.itertext()).strip()
            if flows and not has_fallback:
                raise InputError(f"{path} has text in a <{tag}>: convert the text to paths")
            links = [value for key, value in element.items() if key.endswith("href")]
            if tag != "a" and any(not link.startswith(("#", "data:")) for link in links):
                raise InputError(f"{path} links to another file in a <{tag}>: embed it instead")
            for link in links:
                if tag != "a" and link.startswith("data:"):
                    _check_embedded(path, link)


def _check_embedded(path: Path, link: str) -> None:
    """The renderer would decode a picture of any size."""
    from urllib.request import urlopen  # it decodes data: addresses, and is slow to import

    with urlopen(link) as embedded:
        content = embedded.read()
    if content.lstrip().startswith(b"<"):
        _refuse_undrawable(path, ElementTree.fromstring(content))
    else:
        with Image.open(io.BytesIO(content), formats=_EMBEDDED_FORMATS) as picture:
            if picture.width * picture.height > _MOST_EMBEDDED_PIXELS:
                raise InputError(
                    f"{path} embeds over {_MOST_EMBEDDED_PIXELS // 10**6} megapixels: shrink that"
                )


def _families(root: ElementTree.Element) -> list[str]:
    found = {family for element in root.iter() if (family := element.get("font-family"))}
    for element in root.iter():
        styles = (element.text or "") if _tag(element) == "style" else element.get("style", "")
        found.update(family.strip() for family in _FAMILY.findall(styles))
    return sorted(found) or [_STAND_INS[0]]


@cache
def _stand_in() -> str:
    """The installed face that replaces any other that is missing, as in a browser."""
    return next((face for face in _STAND_INS if not _missing("A", face, face)), _STAND_INS[0])


def _missing(characters: str, family: str, stand_in: str) -> str:
    """The characters that come out as nothing, or as a font's empty box."""
    cells = [_IN_NO_FONT, *characters]
    lines = "".join(
        f'<text x="4" y="{_CELL * row + 22}">{escape(cell)}</text>'
        for row, cell in enumerate(cells)
    )
    source = (
        f'<svg xmlns="{_SVG}" width="{_CELL}" height="{_CELL * len(cells)}" font-size="18" '
        f"font-family={quoteattr(family)}>{lines}</svg>"
    )
    ink = np.asarray(Image.open(io.BytesIO(_draw(source, stand_in, None))))[..., 3]
    box, *glyphs = ink.reshape(len(cells), -1)
    return "".join(
        character
        for character, glyph in zip(characters, glyphs, strict=True)
        if character.isprintable() and (not glyph.any() or np.array_equal(glyph, box))
    )


def _draw(source: str, stand_in: str | None, side: int | None) -> bytes:
    return svg_to_bytes(
        source,
        width=side,
        height=side,
        dpi=96,
        skip_system_fonts=stand_in is None,
        font_family=stand_in,
        serif_family=stand_in,
        sans_serif_family=stand_in,
    )
