import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scenes import SIGNS, photo, placard, save, scene

from sillnet_edge import InputError, Recognizer, enroll, remove_class
from sillnet_edge.runtime.finding import heatmap
from sillnet_edge.store.folder import Model
from sillnet_edge.vision.geometry import Box

LIGHTS = [(1, 1, 1), (0.1, 0.1, 0.1), (1.7, 1.7, 1.7), (1, 0.7, 0.35), (0.3, 0.45, 0.9)]


@pytest.mark.parametrize("gains", LIGHTS)
@pytest.mark.parametrize("margin", [0, 16])
def test_tight_and_loose_crops_in_any_light(recognizer, gains, margin):
    crops = [photo(name, gains, margin, seed) for seed, name in enumerate(SIGNS)]
    assert [recognizer.classify(crop).label for crop in crops] == list(SIGNS)
    assert [reading.label for reading in recognizer.classify_many(crops)] == list(SIGNS)


def test_empty_frames_are_unknown(recognizer):
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    for frame in [
        noise,
        noise[:48, :48],
        noise // 60,
        scene(),
        *(np.full_like(noise, v) for v in (0, 128, 255)),
    ]:
        assert recognizer.classify(frame).label is None
        assert not any(reading.label for reading in recognizer.process(frame, track=False).objects)


def test_a_score_that_is_not_finite_is_unknown(trained):
    with Recognizer(trained, threshold=-1) as recognizer:
        broken = np.full((1, 192), np.nan, np.float32)
        for match in (
            recognizer.engine.bank.judge(broken[0]),
            *recognizer.engine.bank.judge_all(broken),
        ):
            assert (match.label, match.score) == (None, 0)


@pytest.mark.parametrize(
    "array",
    [
        np.zeros((0, 9, 3), np.uint8),
        np.zeros((9, 9), np.uint8),
        np.zeros((9, 9, 4), np.uint8),
        np.zeros((9, 9, 3)),
        None,
    ],
)
def test_only_uint8_rgb_is_taken(recognizer, array):
    for call in (recognizer.classify, recognizer.process, lambda a: recognizer.classify_many([a])):
        with pytest.raises(InputError, match="a picture must be"):
            call(array)


def test_views_and_read_only_arrays_are_taken_and_left_alone(recognizer):
    bgr = photo("no-entry")[..., ::-1].copy()
    bgr.flags.writeable = False
    assert recognizer.classify(bgr[..., ::-1]).label == "no-entry"
    assert recognizer.process(bgr[..., ::-1]).objects[0].label == "no-entry"
    assert recognizer.classify_many([]) == []


@pytest.mark.parametrize("width", [20, 45, 110, 330])
def test_the_finder_covers_every_size(recognizer, width):
    [found] = recognizer.process(scene(("no-entry", 200, 70, width)), track=False).objects
    assert found.label == "no-entry"
    assert found.box.iou(Box(200, 70, 200 + width, 70 + width)) > 0.6


def test_touching_signs_are_told_apart(recognizer):
    frame = scene(
        ("limit-30", 200, 100, 56), ("limit-80", 256, 100, 56), ("first-aid", 200, 156, 56)
    )
    assert {r.label for r in recognizer.process(frame).objects} == {
        "limit-30",
        "limit-80",
        "first-aid",
    }


def test_a_class_enrolled_today_is_found_by_a_running_recognizer(model, tmp_path):
    dock, graphs = placard("D7"), Model.open(model).describe()["graphs"]
    frame = scene((dock, 300, 200, 90))
    with Recognizer(model) as recognizer:
        assert recognizer.classify(photo(dock)).label is None
        enroll("dock", [save(tmp_path / "dock.png", dock)], model)
        assert [reading.label for reading in recognizer.process(frame).objects] == ["dock"]
        remove_class("dock", model)
        assert [reading.label for reading in recognizer.process(frame).objects] == [None]
    assert Model.open(model).describe()["graphs"] == graphs


def test_photos_teach_a_look_that_the_drawing_lacks(model):
    variant = placard("HALT", "white", "red")
    with Recognizer(model) as recognizer:
        assert recognizer.classify(photo(variant, seed=9)).label is None
        enroll("stop", [photo(variant, seed=seed) for seed in range(2)], model)
        assert [recognizer.classify(photo(look, seed=9)).label for look in (variant, "stop")] == [
            "stop",
            "stop",
        ]


def test_a_look_alike_can_be_taught_as_unknown(model):
    stranger = SIGNS["first-aid"].copy()
    ImageDraw.Draw(stranger).ellipse((15, 15, 60, 60), "white")
    with Recognizer(model) as recognizer:
        assert recognizer.classify(photo(stranger, seed=5)).label == "first-aid"
        enroll("_unknown", [photo(stranger, seed=seed) for seed in range(3)], model)
        assert recognizer.classify(photo(stranger, seed=5))[:2] == (None, "first-aid")
        assert recognizer.classify(photo("stop")).label == "stop"
        remove_class("_unknown", model)
        assert recognizer.classify(photo(stranger, seed=5)).label == "first-aid"


def test_one_class_still_rejects_and_cannot_be_removed(model):
    for name in list(SIGNS)[1:]:
        remove_class(name, model)
    with Recognizer(model) as recognizer:
        assert [recognizer.classify(photo(name)).label for name in ("stop", "turn-left")] == [
            "stop",
            None,
        ]
    with pytest.raises(InputError, match="only class"):
        remove_class("stop", model)


def test_twins_are_pointed_out(model, tmp_path, caplog):
    twin = SIGNS["stop"].resize((100, 100), Image.Resampling.LANCZOS)
    enroll("halt", [save(tmp_path / "halt.png", twin)], model, force=True)
    assert "'halt' and 'stop' have the same" in caplog.text


def test_depth_finds_what_stands_out_and_says_where(trained):
    rows = np.arange(480, dtype=np.float32)[:, None].repeat(640, 1)
    depth = 1 / (0.8 + rows / 900)  # a bench that slopes away
    depth[200:280, 400:480] = 0.7
    depth[::7, ::5] = 0
    with Recognizer(trained, region="depth") as recognizer:
        [found] = recognizer.process(
            scene(("first-aid", 400, 200, 80)), depth, (600, 600, 319.5, 239.5)
        ).objects
        assert found.label == "first-aid"
        assert found.position == pytest.approx((0.14, 0, 0.7), abs=0.005)
        assert recognizer.process(scene(), depth * 0).objects == []
        with pytest.raises(InputError, match="metres"):
            recognizer.process(scene(), depth.astype(np.uint16))


def test_a_bench_above_a_larger_floor_is_not_an_object(trained):
    depth = np.full((480, 640), 1.5, np.float32)
    depth[100:400, 100:500] = 0.8
    with Recognizer(trained, region="depth") as recognizer:
        [sheet] = recognizer.process(scene(), depth, track=False).objects
        depth[200:280, 300:380] = 0.75
        [part] = recognizer.process(scene(), depth, track=False).objects
    assert list(sheet.box) == pytest.approx([100, 100, 500, 400], abs=4)
    assert list(part.box) == pytest.approx([300, 200, 380, 280], abs=4)


def test_a_large_frame_has_no_seams(recognizer, monkeypatch):
    frame = scene(*[("stop", 20 + 90 * i, 300 + 23 * i, 60) for i in range(20)], size=(1920, 1080))
    in_bands = recognizer.find(frame)
    monkeypatch.setattr(heatmap, "_BAND_PIXELS", 10**9)
    assert len(in_bands) >= 20
    assert {p.box for p in in_bands} == {p.box for p in recognizer.find(frame)}


@given(
    st.integers(1, 2500), st.integers(1, 1400), st.sampled_from([None, (480, 640), (1080, 1920)])
)
def test_any_frame_fits_its_canvas(width, height, room):
    canvas, levels = heatmap.pyramid(np.zeros((height, width, 3), np.uint8), room)
    assert canvas.shape[0] % 16 == canvas.shape[1] % 16 == 0
    assert all(level.top + level.height <= len(canvas) for level in levels)
