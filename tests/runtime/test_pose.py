import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scenes import PARTS, SIGNS, placard, save, surface
from staging import LENS, degrees_from, photographed

from sillnet_edge import InputError, Recognizer, enroll, undo, update
from sillnet_edge.runtime.recognition import stream
from sillnet_edge.runtime.recognition.pose import Poser, View, as_solid, with_depth
from sillnet_edge.runtime.results import Reading
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.lens import Intrinsics, parse_lens
from sillnet_edge.vision.registration import Fit

DOCK = placard("DOCK 3", "#1450b0", "white", 1.5).crop((9, 9, 291, 191))
RIMMED = ImageOps.expand(DOCK, 7, "white")
TURN, CENTRE = (0.25, -0.5, 0.1), (0.12, -0.08, 1.0)


@pytest.fixture(scope="module")
def docking(trained, tmp_path_factory):
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("dock") / "model")
    enroll("dock", [save(folder.parent / "dock.png", RIMMED)], folder, width=0.3)
    with Recognizer(folder) as recognizer:
        yield recognizer


def only(recognizer, *view):
    [found] = [r for r in recognizer.process(*view, track=False).objects if r.label]
    return found


@pytest.mark.parametrize(
    "distortion", [(), (-0.25, 0.08, 0.002, -0.001, 0)], ids=["pinhole", "barrel"]
)
def test_a_width_gives_the_pose_and_the_corners_include_the_signs_white_rim(docking, distortion):
    rgb, _, corners = photographed(RIMMED, 0.3, TURN, (0.3, -0.15, 1.0), distortion)
    found = only(docking, rgb, None, (*LENS, *distortion))
    assert np.abs(found.corners - corners).max() < 0.4
    assert found.position == pytest.approx((0.3, -0.15, 1.0), abs=0.002)
    assert degrees_from(found.orientation, TURN) < 0.4
    assert found.size == pytest.approx((0.3, 0.3 * RIMMED.height / RIMMED.width), abs=0.001)


def test_depth_alone_gives_the_pose_of_a_round_sign_and_neither_gives_none(docking):
    sign = SIGNS["limit-30"].crop(SIGNS["limit-30"].getbbox())
    rgb, depth, _ = photographed(sign, 0.2, TURN, CENTRE)
    found = only(docking, rgb, depth, LENS)
    assert (*found.position, found.size[0]) == pytest.approx((*CENTRE, 0.2), abs=0.003)
    assert degrees_from(found.orientation, TURN) < 1
    assert only(docking, rgb, None, LENS)[5::4] == (None, None)


def test_depth_overrules_a_width_that_the_print_does_not_have(docking):
    rgb, depth, _ = photographed(RIMMED, 0.2, TURN, CENTRE)
    found = only(docking, rgb, depth, LENS)
    assert (*found.position, found.size[0]) == pytest.approx((*CENTRE, 0.2), abs=0.003)


def test_a_track_is_refined_only_if_it_can_be_posed(docking, monkeypatch):
    calls, register = [], stream.register
    monkeypatch.setattr(stream, "register", lambda *a: calls.append(1) or register(*a))
    rgb = photographed(RIMMED, 0.3, TURN, CENTRE)[0]
    for lens, expected in ((None, 1), (LENS, 6)):
        calls.clear()
        for _ in range(6):
            docking.process(rgb, intrinsics=lens)
        assert len(calls) == expected


def posed(poser, turn, distance, noise, time=0.0, depth=None, seed=0):
    lens = Intrinsics(*LENS)
    outline = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * 0.05
    corners = cv2.projectPoints(
        outline, np.array(turn), np.array([0, 0, distance]), lens.matrix, None
    )[0][:, 0]
    fit = Fit(
        corners + np.random.default_rng(seed).normal(0, noise, (4, 2)), np.eye(8) * noise**2, 1
    )
    return poser.as_flat(
        Reading("a", "a", 1, Box(0, 0, 1, 1), 1), fit, 0.1, View(None, depth, lens, time)
    )


@given(st.floats(-0.7, 0.7), st.floats(-0.7, 0.7), st.floats(0.4, 3), st.integers(0, 999))
def test_an_orientation_is_null_sooner_than_flipped(x, y, distance, seed):
    found = posed(Poser(), (x, y, 0.0), distance, 0.15, seed=seed)
    assert found.position[2] == pytest.approx(distance, rel=0.06)
    assert found.orientation is None or degrees_from(found.orientation, (x, y, 0)) < 12


def test_the_track_or_depth_settles_what_one_picture_cannot():
    turn, poser = (0.0, 0.5, 0.0), Poser()
    assert posed(poser, turn, 2.0, 0.4).orientation is None
    depth = 2.0 / (1 + np.tan(0.5) * (np.tile(np.arange(640), (480, 1)) - 320) / 600)
    assert degrees_from(posed(Poser(), turn, 2.0, 0.4, depth=depth).orientation, turn) < 4
    assert posed(poser, turn, 0.5, 0.15).orientation
    assert degrees_from(posed(poser, turn, 2.0, 0.4, 0.1).orientation, turn) < 4
    assert posed(poser, turn, 2.0, 0.4, 5.0).orientation is None


def test_widths_are_checked_kept_and_undone(model, trained):
    for wrong in (0, -1, 300, float("nan"), "wide"):
        with pytest.raises(InputError, match="metres"):
            enroll("stop", [], model, width=wrong)
    assert enroll("stop", [], model, width=0.6).describe()["widths"] == {"stop": 0.6}
    assert update(trained, model).describe()["widths"] == {"stop": 0.6}
    undo(model), undo(model)
    with Recognizer(model) as recognizer:
        assert recognizer.model.describe()["widths"] == {}


@pytest.mark.parametrize(
    "form", ["cv.yml", "cv.xml", "cv.json", "ros.yaml", "echo.yaml", "plain.json"]
)
def test_calibration_files_as_their_tools_write_them(tmp_path, form):
    k, d, path = [600, 0, 320, 0, 610, 240, 0, 0, 1], [-0.1, 0.02, 0, 0, 0.003], tmp_path / form
    if form.startswith("cv"):
        storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
        for key, value in {
            "image_width": 640,
            "image_height": 480,
            "calibration_time": "today",
        }.items():
            storage.write(key, value)
        storage.write("camera_matrix", np.reshape(k, (3, 3)).astype(float))
        storage.write("distortion_coefficients", np.array([d]).T)
        storage.release()
    else:
        texts = {
            "ros.yaml": f"image_width: 640\nimage_height: 480\ncamera_matrix:\n  rows: 3\n  data: {k}\n"
            f"distortion_model: plumb_bob\ndistortion_coefficients:\n  data: {d}\n",
            "echo.yaml": f"height: 480\nwidth: 640\nd: {d}\nk: {k}\n---\nheight: 480\n",
            "plain.json": json.dumps(
                {"mtx": np.reshape(k, (3, 3)).tolist(), "dist": [d], "width": 640, "height": 480}
            ),
        }
        path.write_text(texts[form], "utf-8-sig")
    lens = parse_lens(str(path))
    assert lens == (600, 610, 320, 240, tuple(d), False, (640, 480))
    assert lens.for_frame(1280, 960)[:4] == (1200, 1220, 640.5, 480.5)
    with pytest.raises(InputError, match="calibrated at 640x480"):
        lens.for_frame(1280, 720)


@pytest.mark.parametrize("text", ["", "a: [", "- 1", "k: [1, 2]", "k: !!opencv-matrix x", "\0\1"])
def test_a_file_that_is_no_calibration_is_named(tmp_path, text):
    (tmp_path / "lens.yaml").write_text(text)
    with pytest.raises(InputError, match=r"lens\.yaml is not an OpenCV or ROS"):
        parse_lens(tmp_path / "lens.yaml")


@given(st.floats(0, 639), st.floats(0, 479), st.booleans())
def test_undistorting_and_distorting_cancel(x, y, fisheye):
    lens = Intrinsics(*LENS, (-0.2, 0.05, 0.001, 0.002), fisheye)
    assert lens.to_pixels(lens.to_ideal([x, y]))[0] == pytest.approx((x, y), abs=0.01)


@pytest.mark.parametrize(
    ("part", "turn", "angle"), [("bolt", 30, 60), ("bolt", 100, -10), ("washer", 0, None)]
)
def test_a_solid_thing_has_an_angle_and_with_depth_a_size(part, turn, angle):
    view = View(
        surface((part, 200, 150, 200, turn)),
        np.full((480, 640), 0.6, np.float32),
        Intrinsics(*LENS),
    )
    box = Box(
        *np.add(
            PARTS[part].rotate(turn, Image.Resampling.BICUBIC).getbbox(), (200, 150) * 2
        ).tolist()
    )
    found = as_solid(with_depth(Reading(part, part, 1, box), view), view)
    assert found.angle == (angle and pytest.approx(angle, abs=3))
    assert found.size == pytest.approx((0.18, 0.08) if angle else (0.14, 0.14), abs=0.01)
