"""Each public call takes what a caller would try, or says what it wants."""

import numpy as np
import pytest
from PIL import Image
from scenes import photo, placard, scene, with_card

import sillnet_edge as api
from sillnet_edge import InputError, Recognizer
from sillnet_edge.runtime.finding.interface import MOST_THINGS
from sillnet_edge.train.commands import train


def test_numbers_for_boxes_one_array_for_a_list_and_a_model_for_its_folder(model):
    changed = api.enroll("d7", photo(placard("D7")), model)
    frame = with_card(scene(("stop", 60, 60, 90)))
    with Recognizer(
        changed, card=(270, 190, 100, 100), region=np.array([55.0, 55, 100, 100])
    ) as recognizer:
        assert (
            recognizer.process(frame, intrinsics=np.diag([600, 600, 1])).objects[0].label == "stop"
        )
        assert [r.label for r in recognizer.classify_many(photo(n) for n in ["stop"])] == ["stop"]
    assert api.undo(changed).id == changed.manifest.id


def test_anything_else_is_an_input_error(recognizer, model):
    frame = scene(size=(64, 48))
    calls = [
        lambda: Recognizer(None),
        lambda: Recognizer(model, card=(1, 2, 3)),
        lambda: Recognizer(model, card=5),
        lambda: Recognizer(model, region=None),
        lambda: Recognizer(model, threshold="high"),
        lambda: Recognizer(model, light=5),
        lambda: Recognizer(model, backend=None),
        lambda: Recognizer(model, intrinsics={"fx": 600}),
        lambda: Recognizer(model, lines=5),
        lambda: Recognizer(model, expect=["stop"]),
        lambda: recognizer.classify("stop.png"),
        lambda: recognizer.classify(Image.fromarray(frame)),
        lambda: recognizer.classify_many("crops"),
        lambda: recognizer.classify_many(frame),
        lambda: recognizer.process(frame, np.zeros((48, 64), np.uint16)),
        lambda: recognizer.process(frame, time="noon"),
        lambda: api.enroll(7, [frame], model),
        lambda: api.enroll("a", Image.fromarray(frame), model),
        lambda: api.enroll("a", None, model),
        lambda: api.enroll("a", frame[:1], model),
        lambda: api.rename_class("stop", None, model),
        lambda: api.remove_picture(3, model),
        lambda: api.update(None, model),
        lambda: api.history(5),
        lambda: api.evaluate("photos", model),
        lambda: api.evaluate([frame], recognizer),
        lambda: api.calibrate("day", model, source=frame),
        lambda: api.calibrate("day", model, source=model, frames="many"),
        lambda: train([frame], model),
        lambda: train(None, model, steps="10"),
    ]
    for call in calls:
        with pytest.raises(InputError):
            call()


@pytest.mark.parametrize(("rows", "truncated"), [(5, False), (14, True)])
def test_a_full_tray_is_read_whole_and_a_fuller_one_says_so(trained, rows, truncated):
    tray = [("first-aid", 8 + 40 * x, 8 + 40 * y, 28) for x in range(20) for y in range(rows)]
    with Recognizer(trained, verify=False) as recognizer:
        result = recognizer.process(scene(*tray, size=(820, 580)), track=False)
    assert result.truncated == truncated
    assert sum(r.label == "first-aid" for r in result.objects) >= 0.95 * min(len(tray), MOST_THINGS)
