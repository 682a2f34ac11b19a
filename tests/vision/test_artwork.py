"""Drawings as design tools and printers save them."""

import gzip

import numpy as np
import pytest

from sillnet_edge import InputError
from sillnet_edge.data.examples import read_example
from sillnet_edge.vision.io import read_rgba

RED = (208, 16, 32)
DISC = '<circle cx="50" cy="50" r="48" class="a" {}/>'


def svg(attributes="", before=""):
    content = before + DISC.format(attributes)
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100">{content}</svg>'


def centre(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    rgba = read_rgba(path)
    return rgba[len(rgba) // 2, rgba.shape[1] // 2].tolist()


PAINTS = [
    "rgb(208 16 32 / 100%)",
    "RGB(81.6%, 6.3%, 12.5%)",
    "#D01020FF",
    "hsl(355deg 85.7% 43.9%)",
    "hwb(355 6.3% 18.4%)",
    "lab(45.0 67.9 46.9)",
    "oklch(54.3% 0.2155 26.3)",
    "color(display-p3 0.749 0.176 0.168)",
    "color(srgb-linear 0.631 0.0052 0.0144)",
    "#d01020 icc-color(SWOP, 0, 1, 1, 0)",
    "device-cmyk(0 92.3% 84.6% 18.4%)",
    "color-mix(in srgb, #e00040 50%, #c02000)",
    "light-dark(#d01020, white)",
    "rgb(calc(8 + 2 * (150 - 50)) calc(12.6% / 2) 32)",
    "rgb(from #2010d0 b g r)",
    "hsl(from #10d0c0 calc(h + 180) s l / alpha)",
    "color(from #d01020 xyz x y z)",
    "var(--absent, #d01020)",
    "url(#absent) rgb(208 16 32)",
]


@pytest.mark.parametrize("paint", PAINTS)
def test_each_way_of_writing_a_colour_in_each_place(tmp_path, paint):
    stop = f'<linearGradient id="g"><stop stop-color="{paint}"/></linearGradient>'
    for content in (
        svg(f'fill="{paint}"'),
        svg(f'fill="blue" style="fill:{paint}"'),
        svg("", f"<style>svg > .a:last-child {{ fill: {paint} !important }}</style>"),
        svg('style="fill:var(--red)"', f"<style>@layer x {{ :root {{ --red: {paint} }} }}</style>"),
        svg("fill=\"url('#g')\"", stop),
    ):
        assert centre(tmp_path / "a.svg", content) == pytest.approx([*RED, 255], abs=4), content


@pytest.mark.parametrize(
    "content",
    [
        svg('style="fill:#d01020;fill:contrast-color(blue)"'),
        svg('fill="CurrentColor" color="rgb(208 16 32)"'),
        svg(
            'fill="#d01020"',
            "<style>@media (prefers-color-scheme: dark) { .a { fill: #fff } }</style>",
        ),
        svg('fill="#d01020"', "<style>@media (color-gamut: p3) { .a { fill: #f00 } }</style>"),
        svg('fill="#d01020"', '<style media="print">.a { fill: #000 }</style>'),
        svg('fill="#d01020"', '<g visibility="hidden"><image href="scan.jpg"/></g><?tool x?>'),
        svg('fill="#d01020"', '<image style="opacity: 0" href="scan.jpg"/>'),
        svg('fill="#d01020"', '<color-profile name="x" href="/usr/share/color/x.icc"/>'),
        svg(
            'fill="#d01020"',
            '<g style="display:none"><image href="scan.jpg" width="9" height="9"/></g>',
        ),
        svg('fill="#d01020"').replace(' xmlns="http://www.w3.org/2000/svg"', ""),
        gzip.compress(svg('fill="#d01020"').encode(), mtime=0),
        *(
            (
                f'<?xml version="1.0" encoding="{name}"?>'
                + svg('fill="#d01020"', "<title>止</title>")
            ).encode(name)
            for name in ("Shift_JIS", "UTF-16", "GB2312")
        ),
    ],
    ids=range(14),
)
def test_harmless_files_are_read(tmp_path, content):
    assert (
        centre(tmp_path / "a.svg", content) == centre(tmp_path / "a.svgz", content) == [*RED, 255]
    )


@pytest.mark.parametrize(
    "paint",
    [
        "rgb(calc(1 / 0) 0 0)",
        "rgb(from red x y z)",
        "var(--absent)",
        "url(#absent)",
        "pantone(485)",
        "redd",
    ],
)
def test_a_paint_that_cannot_be_resolved_is_refused_by_name(tmp_path, paint):
    with pytest.raises(InputError) as refusal:
        centre(tmp_path / "a.svg", svg(f'fill="{paint}"'))
    assert paint in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (svg("", "<style>@media (min-width: 1px) { .a { fill: red } }</style>"), "min-width"),
        (svg("", "<style>@scope (svg) { .a { fill: red } }</style>"), "@scope"),
        (svg("", "<style>.a { @media screen { fill: red } }</style>"), "nested"),
        (svg("", '<style>@import "colours.css";</style>'), "another file"),
        ('<?xml-stylesheet href="colours.css"?>' + svg(), "another file"),
        (svg('fill="url(#mesh)"', '<meshgradient id="mesh"/>'), "#mesh"),
    ],
    ids=range(6),
)
def test_a_paint_that_is_out_of_reach_is_not_drawn_black(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        centre(tmp_path / "a.svg", content)


PLATE = "0.816 0.063 0.125 rg 100 600 60 30 re f "


def pdf(*contents, page=""):
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(contents)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(contents)}>>",
    ]
    for content in contents:
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]{page}/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(content)}>>stream\n{content}\nendstream")
    body = "".join(f"{n} 0 obj{text}\nendobj\n" for n, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF"


@pytest.mark.parametrize(
    ("name", "content", "aspect"),
    [
        ("a.pdf", pdf(PLATE), 2),
        ("a.ai", pdf("1 g 0 0 595 842 re f " + PLATE, ""), 2),
        ("marks.PDF", pdf("0 0 m 20 20 l S " + PLATE, page="/TrimBox[50 500 300 700]"), 2),
        ("turned.pdf", pdf(PLATE, page="/Rotate 90"), 0.5),
    ],
    ids=["plain", "on white", "crop marks", "turned"],
)
def test_a_small_sign_on_a_page_keeps_its_detail(tmp_path, name, content, aspect):
    (tmp_path / name).write_text(content)
    drawing = read_example(tmp_path / name)
    assert (max(drawing.pixels.shape), drawing.shape.aspect) == (
        384,
        pytest.approx(aspect, rel=0.01),
    )
    assert (np.median(drawing.pixels, (0, 1)).tolist(), drawing.shape.rim) == ([*RED, 255], 0)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", pdf(PLATE, PLATE), "2 pages"),
        ("a.pdf", pdf(""), "blank"),
        ("a.pdf", "not one", "not a readable PDF"),
        ("a.eps", "%!PS-Adobe-3.0 EPSF-3.0", "ps2pdf"),
        ("a.ai", "%!PS-Adobe-3.0", "ps2pdf"),
        ("a.psd", "8BPS", "export it"),
        ("a.pgm", "P5 60000 2 255 " + "az" * 60000, "too thin"),
    ],
    ids=range(7),
)
def test_what_cannot_be_learnt_says_why(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_example(tmp_path / name, drawn=True)
