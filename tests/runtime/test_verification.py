import numpy as np
import pytest
from PIL import Image
from scenes import SIGNS, photo, placard, save, scene

from sillnet_edge import InputError, Recognizer, enroll
from sillnet_edge.runtime.kinds.symbols.comparison import Comparer


def turned(sign, degrees):
    drawing = SIGNS[sign] if isinstance(sign, str) else sign
    return drawing.rotate(-degrees, Image.Resampling.BICUBIC, expand=True)


def only(recognizer, frame, **options):
    [found] = recognizer.process(frame, **{"track": False} | options).objects
    return found


@pytest.fixture
def docks(model, tmp_path):
    enroll("dock-3", [save(tmp_path / "3.png", placard("DOCK 3", "#1450b0", "white"))], model)
    return model


@pytest.mark.parametrize(
    ("stranger", "where"),
    [
        (placard("DOCK 7", "#1450b0", "white"), "right"),
        (placard("GATE 3", "#1450b0", "white"), "differs"),
        (placard("DOCK 3", "#c01820", "white"), "but"),
    ],
    ids=["digit", "word", "colour"],
)
def test_a_look_alike_stays_unknown_and_gets_a_reason(docks, stranger, where):
    true = placard("DOCK 3", "#1450b0", "white")
    with Recognizer(docks) as recognizer:
        assert only(recognizer, scene((true, 200, 100, 130))).label == "dock-3"
        found = only(recognizer, scene((stranger, 200, 100, 130)))
        assert (found.label, found.corners, where in found.reason) == (None, None, True), found
        assert recognizer.classify(photo(stranger)).label is None


def test_corners_are_those_of_the_drawing(docks):
    with Recognizer(docks) as recognizer:
        found = only(recognizer, scene((placard("DOCK 3", "#1450b0", "white"), 200, 100, 130)))
    expected = np.array([(200, 100), (330, 100), (330, 200), (200, 200)]) - 0.5
    assert np.abs(found.corners - expected).max() < 3
    assert (found.angle, found.reason) == (pytest.approx(0, abs=2), None)


@pytest.mark.parametrize("degrees", [75, 130, 180, -100])
def test_a_turned_symbol_is_unknown_until_its_class_may_turn(model, degrees):
    frame = scene((turned("limit-30", degrees), 200, 100, 130))
    with Recognizer(model) as recognizer:
        found = only(recognizer, frame)
        assert (found.label, "turned by" in found.reason) == (None, True), found
        enroll("limit-30", [], model, any_rotation=True)
        found = only(recognizer, frame)
        assert found.label == "limit-30"
        assert (found.angle - degrees + 180) % 360 - 180 == pytest.approx(0, abs=4)
        enroll("limit-30", [], model, any_rotation=False)
        assert only(recognizer, frame).label is None


def test_classes_that_are_turns_of_each_other_are_named(model, caplog):
    enroll("turn-left", [], model, any_rotation=True)
    assert "'turn-left' turned by 180° is 'turn-right'" in caplog.text
    with pytest.raises(InputError, match="no class"):
        enroll("nothing", [], model, any_rotation=True)


def test_a_steady_track_is_seldom_verified_and_its_corners_follow_it(recognizer, monkeypatch):
    calls, verify = [], Comparer.verify
    monkeypatch.setattr(Comparer, "verify", lambda *a: calls.append(1) or verify(*a))
    for step in range(15):
        objects = recognizer.process(scene(("first-aid", 100 + 6 * step, 90, 80))).objects
        [found] = [reading for reading in objects if reading.label]
        assert found.label == "first-aid"
        assert found.corners[0] == pytest.approx((99.5 + 6 * step, 89.5), abs=3)
    assert len(calls) <= 4


def test_a_look_alike_in_a_tracks_place_does_not_keep_its_name(docks):
    with Recognizer(docks) as recognizer:
        for text, label in (("DOCK 3", "dock-3"), ("DOCK 7", None)):
            frame = scene((placard(text, "#1450b0", "white"), 200, 100, 130))
            assert [only(recognizer, frame, track=True).label for _ in range(8)][-1] == label


def test_a_class_whose_drawing_has_gone_is_unknown_and_stops_nothing(model, caplog):
    with Recognizer(model) as recognizer:
        (model / recognizer.model.manifest.classes[0].pictures[0].file.name).unlink()
        assert [recognizer.classify(photo(n)).label for n in ("stop", "caution")] == [
            None,
            "caution",
        ]
    assert "'stop' cannot be verified" in caplog.text


def test_a_name_is_withheld_when_tape_hides_what_tells_two_classes_apart(docks, tmp_path):
    enroll(
        "dock-7",
        [save(tmp_path / "7.png", placard("DOCK 7", "#1450b0", "white"))],
        docks,
        force=True,
    )
    taped = placard("DOCK 3", "#1450b0", "white")
    taped.paste("#a07840", (195, 0, 245, taped.height))
    with Recognizer(docks) as recognizer:
        found = recognizer.process(scene((taped, 200, 100, 130)), track=False).objects
    assert found
    assert not [reading.label for reading in found if reading.label]
