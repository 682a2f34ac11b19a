import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import placard, scene, with_hand

from sillnet_edge import InputError, Recognizer
from sillnet_edge.runtime.counting.lines import LineCounter
from sillnet_edge.runtime.counting.places import Plan
from sillnet_edge.runtime.results import Reading
from sillnet_edge.vision.geometry import Box

KIT = (("stop", 120, 150, 80), ("caution", 260, 150, 80), ("stop", 400, 160, 80))
TRAY = {"zones": "tray=80,100,480,260", "expect": {"stop": 2, "caution": 1}}


def crossings(steps, line=(100, 0, 100, 200), label="a"):
    """Each step is a frame's one (track, x), or None."""
    counter, events = LineCounter("gate", line), []
    for number, step in enumerate(steps):
        seen = (
            [Reading(label, "a", 1, Box(step[1] - 20, 80, step[1] + 20, 120), step[0])]
            if step
            else []
        )
        events += counter.update(seen, number / 30)
    return [(event.label, event.direction) for event in events + counter.finish()]


def along(*xs, track=1):
    return [(track, x) for x in xs]


@given(st.lists(st.integers(93, 107), max_size=40), st.booleans(), st.integers(0, 60))
def test_wavering_on_the_line_and_being_lost_there_count_once(wavering, goes_on, hidden):
    onward = range(100, 200, 20) if goes_on else range(100, 0, -20)
    steps = along(40, 60, 80, *wavering, 100) + [None] * hidden + along(*onward, track=2)
    assert crossings(steps) == [("a", "right")] * goes_on


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (along(160, 140, 120, 60), ["left"]),
        (along(40, 50, 60, 70) + [None] * 6 + along(140, 150, track=2), ["right"]),
        (along(60, 80, 120, 140, 120, 80, 60, 120), ["right"]),
        (along(60, 80, 95, 104), ["right"]),
        (along(120, 140, 160), []),
    ],
    ids=["dropped frames", "covered while crossing", "to and fro", "last seen just past", "never"],
)
def test_crossings(steps, expected):
    assert crossings(steps) == [("a", direction) for direction in expected]


def test_passing_the_lines_end_is_no_crossing_and_an_unknown_thing_is_one():
    assert crossings(along(40, 70, 130, 160), (100, 0, 100, 50)) == []
    assert crossings(along(40, 70, 130, 160), label=None) == [(None, "right")]


def test_twins_on_a_belt_are_counted_through_dropped_frames(trained):
    with Recognizer(trained, lines=(320, 0, 320, 480)) as recognizer:
        events = []
        for step in (0, 1, 2, 3, 4, 11, 12, 13, 19, 20):
            belt = [("stop", 10 + 110 * place + 16 * step, 200, 64) for place in range(3)]
            result = recognizer.process(scene(*belt), time=step / 30)
            events += [event.track for event in result.events if event.type == "crossed"]
    assert len(set(events)) == len(events) == 3
    assert result.crossings == {"line": {"right": {"stop": 3}}}


def test_a_hand_obscures_the_kit_and_only_what_it_takes_goes(trained):
    whole, lacking = scene(*KIT), scene(KIT[0], KIT[2])
    visit = [with_hand(whole, reach) for reach in (60, 150, 220, *[290] * 8, 150)]
    theft = [with_hand(lacking, reach) for reach in (290, 290, 150)]
    with Recognizer(trained, **TRAY) as recognizer:
        times = iter(np.arange(99) / 5)
        before, during, after, taking, end = (
            [recognizer.process(frame, time=next(times)) for frame in frames]
            for frames in ([whole] * 6, visit, [whole] * 6, theft, [lacking] * 7)
        )
    assert (before[-1].kit, after[-1].kit, end[-1].kit) == ("complete", "complete", "missing")
    assert {result.kit for result in during + taking} == {"obscured"}
    assert all(result.counts == {"tray": TRAY["expect"]} for result in during)
    assert not any(result.events for result in during + after + taking)
    assert "complete" not in {result.kit for result in end}
    assert [(e.type, e.label) for result in end for e in result.events] == [("gone", "caution")]
    assert end[-1].missing == {"caution": 1}


@pytest.mark.parametrize(
    ("things", "verdict"),
    [
        ((*KIT, ("first-aid", 560, 390, 70)), "complete"),
        (KIT[:2], "missing"),
        ((*KIT, ("caution", 260, 260, 80)), "extra"),
        ((*KIT, (placard("ZQ"), 250, 260, 100)), "extra"),
        ((*KIT[:2], (placard("ZQ"), 400, 160, 100)), "extra"),
    ],
)
def test_the_verdict_on_one_picture(trained, things, verdict):
    with Recognizer(trained, **TRAY) as recognizer:
        assert recognizer.process(scene(*things), track=False).kit == verdict


def test_places_as_text_or_numbers_and_the_options_that_repeat_them():
    plan = Plan.of(["1,2,3,4", "b=5,6,7,8"], {"a=b": (1, 2, 30, 40)}, "bolt, m6=4, nut=2")
    assert plan == (
        {"line": (1, 2, 3, 4), "b": (5, 6, 7, 8)},
        {"a=b": (1, 2, 31, 42)},
        {"bolt, m6": 4, "nut": 2},
    )
    *lines, zone, kit = (option.split("=", 1)[1] for option in plan.as_options())
    assert Plan.of(lines, zone, kit) == plan


@pytest.mark.parametrize(
    "options",
    [{"lines": "1,2,1,2"}, {"lines": "1,2,x"}, {"zones": ["a=0,0,9,9"] * 2}, {"zones": "a=0,0,0,9"},
     {"expect": "stop"}, {"expect": {"stop": -1}}, {"expect": "stop=1,stop=2"}, {"expect": "stpo=1"}],
)  # fmt: skip
def test_mistaken_places_are_refused(trained, options):
    with pytest.raises(InputError):
        Recognizer(trained, **options)
