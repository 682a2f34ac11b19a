import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps
from scenes import SIGNS, photo, placard, save

from sillnet_edge import InputError
from sillnet_edge.data.drawings import prepare_drawing
from sillnet_edge.data.examples import read_example
from sillnet_edge.vision import svg
from sillnet_edge.vision.crop import CropRule
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.io import read_rgb, read_rgba
from sillnet_edge.vision.resize import stretch

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 100">{}</svg>'


def on_white(drawing):
    return Image.alpha_composite(Image.new("RGBA", drawing.size, "white"), drawing).convert("RGB")


def prepared(path):
    return prepare_drawing(read_example(path, drawn=True).pixels, 48)


FORMS = {
    "white.png": on_white,
    "white.jpg": lambda d: on_white(ImageOps.expand(d, 40)),
    "margins.png": lambda d: ImageOps.expand(d, (300, 20, 90, 200)),
    "tiny.png": lambda d: ImageOps.contain(d, (32, 32), Image.Resampling.LANCZOS),
    "huge.png": lambda d: ImageOps.contain(d, (2500, 2500), Image.Resampling.NEAREST),
    "palette.png": lambda d: d.quantize(32),
    "lossless.tiff": lambda d: d,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("drawing", [SIGNS["limit-30"], SIGNS["caution"], placard("B4", "white")])
def test_every_form_of_a_drawing_is_prepared_alike(tmp_path, drawing, form):
    clean = prepared(save(tmp_path / "clean.png", drawing))
    other = prepared(save(tmp_path / form, FORMS[form](drawing)))
    assert other.traits == pytest.approx(clean.traits, abs=0.06)
    assert np.abs(other.rgba.astype(int) - clean.rgba).mean() < (24 if form == "tiny.png" else 7)


def test_line_art_gets_its_plate_and_lettering_stays_bare(tmp_path):
    outlined = prepared(save(tmp_path / "outline.png", placard("B4", (0, 0, 0, 0))))
    assert (
        np.abs(
            outlined.rgba.astype(int)
            - prepared(save(tmp_path / "p.png", placard("B4", "white"))).rgba
        ).mean()
        < 3
    )
    word = Image.new("RGBA", (300, 100))
    ImageDraw.Draw(word).text((10, 10), "Oboe", "black", font_size=70)
    for name, picture in (("clear.png", word), ("paper.png", on_white(word))):
        drawing = prepared(save(tmp_path / name, picture))
        assert drawing.traits[1] == 1
        assert drawing.rgba[..., 3].mean() < 128


@pytest.mark.parametrize("colour", ["white", (0, 0, 0, 0)])
def test_a_blank_drawing_is_refused(tmp_path, colour):
    with pytest.raises(InputError, match="is blank"):
        read_example(save(tmp_path / "a.png", Image.new("RGBA", (40, 40), colour)), drawn=True)


def test_drawings_and_photos_are_told_apart(tmp_path):
    assert read_example(save(tmp_path / "a.png", SIGNS["stop"])).drawn
    assert read_example(save(tmp_path / "b.png", on_white(SIGNS["stop"]))).drawn
    for gain in (0.02, 1):
        assert not read_example(save(tmp_path / "c.png", photo("stop", (gain,) * 3))).drawn


def test_rotation_sixteen_bits_and_cmyk(tmp_path):
    upright = Image.fromarray(photo(placard("UP")))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(
        tmp_path / "turned.JPG", "JPEG", exif=exif, quality=98, subsampling=0
    )
    upright.convert("CMYK").save(tmp_path / "print.jpg", quality=98)
    for name in ("turned.JPG", "print.jpg"):
        assert np.abs(read_rgb(tmp_path / name) - np.asarray(upright, int)).mean() < 2
    gray = np.asarray(upright.convert("L"))
    assert np.array_equal(
        read_rgb(save(tmp_path / "deep.png", gray * np.uint16(257)))[..., 0], gray
    )


@pytest.mark.filterwarnings("ignore:Image size")
def test_too_many_pixels_are_refused_before_decoding(tmp_path):
    (tmp_path / "vast.pgm").write_bytes(b"P5 12000 11000 255 ")
    with pytest.raises(InputError, match="megapixels"):
        read_rgb(tmp_path / "vast.pgm")


def test_svg_keeps_its_shape_and_its_text(tmp_path):
    path = tmp_path / "a.svg"
    path.write_text(
        SVG.format('<text x="20" y="70" font-size="60" font-family="No Such Face">B4</text>')
    )
    rgba = read_rgba(path)
    assert rgba.shape == (512, 1024, 4)
    assert (rgba[..., 3] > 0).mean() > 0.02


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<text y="50" style="font-family: Rare Runes">\U000e1234\U00013010</text>', "Rare Runes"),
        ("<flowRoot><flowPara>B4</flowPara></flowRoot>", "flowRoot"),
        ('<image href="other.png" width="9" height="9"/>', "links to another file"),
        ("<g>", "not a readable SVG"),
    ],
)
def test_an_svg_that_would_lose_something_is_refused(tmp_path, monkeypatch, content, message):
    draw = svg.svg_to_bytes
    monkeypatch.setattr(svg, "_stand_in", lambda: "Liberation Sans")
    monkeypatch.setattr(
        svg, "svg_to_bytes", lambda *a, **k: draw(*a, **k | {"skip_system_fonts": True})
    )
    (tmp_path / "a.svg").write_text(SVG.format(content))
    with pytest.raises(InputError, match=message):
        read_rgba(tmp_path / "a.svg")


def test_a_character_that_no_font_has_is_refused(tmp_path):
    (tmp_path / "a.svg").write_text(
        SVG.format('<text y="50" font-family="Proto">A\U00012000</text>')
    )
    if not svg._missing("\U00012000", "Proto", svg._stand_in()):
        pytest.skip("a cuneiform font is installed")
    with pytest.raises(InputError, match="Proto to draw '\U00012000'"):
        read_rgba(tmp_path / "a.svg")


@given(st.integers(1, 300), st.integers(1, 300), st.data())
def test_any_box_in_a_flat_frame_gives_a_flat_crop(width, height, data):
    x1, y1 = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
    box = Box(x1, y1, data.draw(st.integers(x1 + 1, width)), data.draw(st.integers(y1 + 1, height)))
    crop = CropRule(48).cut(np.full((height, width, 3), 77, np.uint8), box)
    assert crop.shape == (48, 48, 3)
    assert np.abs(crop.astype(int) - 77).max() <= 1


@given(st.integers(140, 900))
def test_shrinking_is_antialiased(side):
    stripes = np.zeros((side, side, 3), np.uint8)
    stripes[:, ::2] = 255
    assert np.abs(stretch(stripes, 48).astype(int) - 128).max() < 50
