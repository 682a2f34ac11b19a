"""Draws an SVG file, or says why it would come out incomplete."""

import gzip
import io
import re
import zlib
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from lxml import etree
from PIL import Image
from resvg_py import svg_to_bytes

from sillnet_edge.errors import InputError
from sillnet_edge.vision.svg_styles import StyleError, inline_styles

_SIDE = 1024
_MAX_BYTES = 20_000_000
_MOST_EMBEDDED_PIXELS, _EMBEDDED_FORMATS = 50_000_000, ("PNG", "JPEG", "GIF", "WEBP")
_SVG = "http://www.w3.org/2000/svg"
_STAND_INS = ("Liberation Sans", "DejaVu Sans", "Noto Sans", "Arial")
_FAMILY = re.compile(r"font-family\s*:\s*([^;}]+)")
_DRAWN_LINKS = (
    "image",
    "use",
    "feImage",
    "pattern",
    "linearGradient",
    "radialGradient",
    "textPath",
    "tref",
)
_IN_NO_FONT = "\U0010fffd"
_CELL = 32
_MOST_GLYPHS = 2000  # distinct characters times typefaces


def rasterise(path: Path) -> bytes:
    """A PNG with a transparent background."""
    with path.open("rb") as file:
        root = _parse(path, file.read(_MAX_BYTES + 1))
    _prepare(path, root)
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
    source = etree.tostring(root, encoding="unicode")
    return _draw(source, _stand_in() if characters else None, _SIDE)


def _parse(path: Path, data: bytes) -> Any:
    parser = etree.XMLParser(resolve_entities="internal", remove_comments=True)
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise InputError(f"{path} is over {_MAX_BYTES // 10**6} MB: export it as a PNG")
        root = etree.fromstring(data.lstrip(b" \t\r\n") if data[1:2] != b"\0" else data, parser)
    except (etree.XMLSyntaxError, zlib.error) as error:
        raise InputError(f"{path} is not a readable SVG ({error}): replace or remove it") from None
    for sheet in root.xpath("/processing-instruction('xml-stylesheet')"):
        if "font" not in sheet.text:
            raise InputError(f"{path} takes its styles from another file: export it as a PNG")
    etree.strip_tags(root, etree.PI)
    for element in root.iter("{}*") if root.tag == "svg" else ():
        element.tag = (
            f"{{{_SVG}}}{element.tag}"  # browsers draw an inline SVG that names no namespace
        )
    return root


def _prepare(path: Path, root: Any) -> None:
    try:
        inline_styles(root)
    except StyleError as error:
        raise InputError(f"{path} {error}: export it with plain colours, or as a PNG") from None
    _refuse_undrawable(path, root)


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _is_drawn(element: Any) -> bool:
    styles = [
        dict(e.items()) | dict(part.partition(":")[::2] for part in e.get("style").split(";"))
        for e in (element, *element.iterancestors())
    ]
    visibility = next((s["visibility"] for s in styles if "visibility" in s), None)
    is_off = any(s.get("display") == "none" or s.get("opacity") in ("0", "0.0") for s in styles)
    return not is_off and visibility not in ("hidden", "collapse")


def _refuse_undrawable(path: Path, parent: Any) -> None:
    """What is never drawn is no loss, such as the scan that a drawing was traced from."""
    for element in list(parent):
        tag = _tag(element)
        has_fallback = _tag(parent) == "switch" and _tag(parent[-1]) in ("text", "g")
        flows = tag in ("flowRoot", "foreignObject") and "".join(element.itertext()).strip()
        if flows and _is_drawn(element) and not has_fallback:
            raise InputError(f"{path} has text in a <{tag}>: convert the text to paths")
        for key, link in element.items():
            if not key.endswith("href") or link.startswith("#"):
                continue
            if not (tag in _DRAWN_LINKS and _is_drawn(element)):
                del element.attrib[key]  # so that the renderer never opens it
            elif link.startswith("data:"):
                element.set(key, _embedded(path, link))
            else:
                raise InputError(f"{path} links to another file in a <{tag}>: embed it instead")
        _refuse_undrawable(path, element)


def _embedded(path: Path, link: str) -> str:
    """The renderer would decode a picture of any size."""
    from urllib.request import urlopen  # it decodes data: addresses, and is slow to import

    with urlopen(link) as embedded:
        content = embedded.read()
    if content.lstrip().startswith(b"<"):
        _prepare(path, inner := _parse(path, content))
        return f"data:image/svg+xml;base64,{b64encode(etree.tostring(inner)).decode()}"
    with Image.open(io.BytesIO(content), formats=_EMBEDDED_FORMATS) as picture:
        if picture.width * picture.height > _MOST_EMBEDDED_PIXELS:
            raise InputError(
                f"{path} embeds over {_MOST_EMBEDDED_PIXELS // 10**6} megapixels: shrink that"
            )
    return link


def _families(root: Any) -> list[str]:
    found = {family for element in root.iter() if (family := element.get("font-family"))}
    for element in root.iter():
        found.update(family.strip() for family in _FAMILY.findall(element.get("style")))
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
