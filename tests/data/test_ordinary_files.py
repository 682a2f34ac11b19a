"""Files as people save them, through each command that reads pictures."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageCms
from scenes import SIGNS, photo, save

from sillnet_edge import InputError, Recognizer, enroll, evaluate
from sillnet_edge.data.examples import load_examples
from sillnet_edge.data.folders import splits
from sillnet_edge.runtime import kinds
from sillnet_edge.train import dataset
from sillnet_edge.vision.io import read_rgb
from sillnet_edge.vision.resize import stretch

CLEAN = Image.fromarray(photo("turn-left")).resize((152, 152))
GRAY = np.asarray(CLEAN.convert("L"))


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    CLEAN.rotate(90).save(path, exif=exif, quality=95)


def heic(path):
    pillow_heif = pytest.importorskip("pillow_heif")
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(CLEAN.rotate(90)).save(path, exif=exif.tobytes(), quality=90)


def other_primaries(path):
    """A profile with red and blue exchanged stands in for a phone's Display P3."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"****").replace(b"bXYZ", b"rXYZ").replace(b"****", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))
    Image.fromarray(np.asarray(CLEAN)[..., ::-1]).save(path, icc_profile=profile, quality=95)


def sixteen_bit_ppm(path):
    path.write_bytes(
        b"P6 152 152 65535\n" + (np.asarray(CLEAN).astype(np.uint16) * 257).astype(">u2").tobytes()
    )


FORMS = {
    "turned.jpg": turned,
    "turned.tif": turned,
    "phone.HEIC": heic,
    "wide gamut.jpg": other_primaries,
    "cmyk.jpg": lambda path: CLEAN.convert("CMYK").save(path, quality=95),
    "palette.png": lambda path: CLEAN.quantize().save(path),
    "alpha.png": lambda path: CLEAN.convert("RGBA").save(path),
    "gray.png": lambda path: Image.fromarray(GRAY).save(path),
    "gray-16.png": lambda path: Image.fromarray(GRAY.astype(np.uint16) * 257).save(path),
    "16.ppm": sixteen_bit_ppm,
    "знак 左.WEBP": lambda path: CLEAN.save(path, quality=95),
    "A.TIFF": CLEAN.save,
    "a.ppm": CLEAN.save,
    "48 megapixels.JPG": lambda path: CLEAN.resize((8000, 6000), Image.Resampling.NEAREST).save(
        path
    ),
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("фото 1") / "turn-left"
    folder.mkdir()
    for name, write in FORMS.items():
        write(folder / name)
    for junk in (".hidden.jpg", "._a.ppm", "Thumbs.db", "notes.txt", "desktop.ini"):
        (folder / junk).write_text("junk")
    return folder.parent


def assert_all_clean(examples):
    assert len(examples) == len(FORMS)
    for name, example in zip(sorted(FORMS), examples, strict=True):
        clean = CLEAN.convert("L").convert("RGB") if "gray" in name else CLEAN
        assert not example.drawn, name
        assert (
            np.abs(stretch(example.pixels, 48).astype(int) - stretch(np.asarray(clean), 48)).mean()
            < 3
        ), name


def test_train_reads_them_alike(photos):
    assert_all_clean(dataset.from_folder(photos, kinds.named("symbols")).classes["turn-left"])


def test_enroll_reads_them_alike(photos, model):
    changed = enroll("new", [photos], model, force=True)
    stored = load_examples(changed, changed.manifest.classes[-1].pictures)
    assert 8 <= len(stored) <= len(FORMS)  # those that come out the same are kept once
    with Recognizer(model) as recognizer:
        nearest = {r.nearest for r in recognizer.classify_many([e.pixels for e in stored])}
    assert nearest <= {"new", "turn-left"}


def test_eval_and_run_name_them_alike(cli, photos, trained):
    with Recognizer(trained, region="full") as recognizer:
        scores = evaluate(photos, recognizer).as_json()
    assert (scores["images"], scores["recall"]) == (len(FORMS), 1)
    lines = cli("run", "-m", trained, "--source", photos, "--json").stdout.splitlines()
    assert [json.loads(line)["objects"][0]["label"] for line in lines] == ["turn-left"] * len(FORMS)


def test_a_truncated_picture_is_named_before_torch_is_loaded(cli, tmp_path):
    whole = save(tmp_path / "data/stop/1.jpg", photo("stop")).read_bytes()
    (tmp_path / "data/stop/2.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    has_torch = "import sillnet_edge.support.extras as e; e.require = lambda extra: None"
    done = cli("train", "data", cwd=tmp_path, without=["torch"], setup=has_torch)
    assert (done.returncode, "stop/2.jpg" in done.stderr) == (2, True)
    assert not (tmp_path / "model").exists()


def test_only_picture_formats_are_decoded(tmp_path):
    CLEAN.save(postscript := io.BytesIO(), "EPS")
    (tmp_path / "a.png").write_bytes(postscript.getvalue())
    with pytest.raises(InputError, match="not a readable picture"):
        read_rgb(tmp_path / "a.png")


@pytest.mark.parametrize(
    "names", [("train", "val"), ("train", "valid", "test"), ("Training", "Testing")]
)
def test_splits_are_never_classes(tmp_path, trained, names):
    for seed, split in enumerate(names):
        for sign in ("stop", "turn-left")[seed > 0 :]:
            save(tmp_path / split / sign / "1.jpg", photo(sign, seed=seed))
    save(tmp_path / "stop.png", SIGNS["stop"])
    save(tmp_path / "runs/classify/results.png", photo("caution"))
    found = dataset.from_folder(tmp_path, None)
    assert {name: [e.drawn for e in examples] for name, examples in found.classes.items()} == {
        "stop": [True, False],
        "turn-left": [False],
    }
    with Recognizer(trained, region="full") as recognizer:
        scores = evaluate(tmp_path, recognizer).as_json()
    assert (scores["images"], scores["accuracy"], list(scores["per_class"])) == (
        1,
        1,
        ["turn-left"],
    )


def test_drawings_beside_the_splits_are_classes(tmp_path):
    for name in ("stop", "caution"):
        save(tmp_path / f"{name}.png", SIGNS[name])
    save(tmp_path / "test/stop/1.jpg", photo("stop"))
    assert [len(c) for c in dataset.from_folder(tmp_path, None).classes.values()] == [1, 1]
    save(tmp_path / "train/stop/1.jpg", photo("stop", seed=1))
    assert [len(c) for c in dataset.from_folder(tmp_path, None).classes.values()] == [1, 2]


def test_a_class_may_be_a_train(tmp_path):
    for folder in ("train/by day", "bus"):
        save(tmp_path / folder / "1.jpg", photo("stop"))
    assert splits(tmp_path) == {}


def test_a_detection_layout_with_no_class_names_is_refused(tmp_path):
    save(tmp_path / "images/train/1.jpg", photo("stop"))
    (tmp_path / "labels/train").mkdir(parents=True)
    (tmp_path / "labels/train/1.txt").write_text("0 0.5 0.5 0.1 0.1")
    with pytest.raises(InputError, match="no class names"):
        dataset.from_folder(tmp_path, None)
