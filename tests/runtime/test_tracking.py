import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sillnet_edge.runtime.bank.scoring import Bank, ClassVectors
from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.runtime.recognition.tracking import Tracker
from sillnet_edge.support.arrays import unit
from sillnet_edge.vision.geometry import Box

A, B, BLUR = np.eye(3, dtype=np.float32)
BANK = Bank(
    {"a": ClassVectors(A[None], [0.5]), "b": ClassVectors(B[None], [0.5])},
    np.zeros((0, 3), np.float32),
)


def follow(frames, threshold_margin=0):
    """Each frame is a list of (left edge, embedding)."""
    tracker, readings, events = Tracker(), [], []
    for number, things in enumerate(frames):
        detections = [
            Detection(
                Box(x, 0, x + 40, 40),
                1,
                threshold_margin,
                unit(e),
                BANK.judge(unit(e)).with_margin(threshold_margin),
            )
            for x, e in things
        ]
        seen, happened = tracker.update(detections, BANK, number / 30)
        readings.append([(reading.track, reading.label) for reading in seen])
        events += happened
    return readings, [tuple(event) for event in events + tracker.finish()]


def test_a_label_holds_through_doubt_blur_and_a_gap():
    frames = [[(0, A)]] * 4 + [[(2, A + 1.2 * B)], [(3, BLUR)], [], [], [(5, A)]]
    readings, events = follow(frames)
    assert {reading for frame in readings for reading in frame} == {(1, "a")}
    assert events == [("appeared", 1, "a"), ("gone", 1, "a")]


def test_ids_survive_a_crossing():
    readings, _ = follow([[(20 * step, A), (200 - 20 * step, B)] for step in range(11)])
    assert all(frame == [(1, "a"), (2, "b")] for frame in readings)


def test_a_flash_is_no_event_and_a_return_is_a_new_one():
    assert follow([[(0, A)]] * 2 + [[]] * 30)[1] == []
    _, events = follow([[(0, A)]] * 3 + [[]] * 30 + [[(0, A)]] * 3)
    assert [event[:2] for event in events] == [
        ("appeared", 1),
        ("gone", 1),
        ("appeared", 2),
        ("gone", 2),
    ]


def test_a_fixed_region_follows_what_is_put_in_it():
    readings, events = follow([[(0, A)]] * 5 + [[(0, B)]] * 5 + [[(0, BLUR)]] * 40)
    assert [readings[index][0][1] for index in (4, 5, -1)] == ["a", "b", None]
    assert sorted((kind, label) for kind, _, label in events) == [
        ("appeared", "a"),
        ("appeared", "b"),
        ("gone", "a"),
        ("gone", "b"),
    ]


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 90), st.sampled_from([A, B, BLUR, A + B])), max_size=3),
        max_size=60,
    )
)
def test_every_appearance_has_one_departure_after_it(frames):
    readings, events = follow(frames)
    assert all(len({track for track, _ in frame}) == len(frame) for frame in readings)
    present = {}
    for kind, track, label in events:
        if kind == "appeared":
            assert track not in present
            present[track] = label
        else:
            assert present.pop(track) == label
    assert not present


def test_a_faint_find_must_match_better_and_nonsense_is_unknown():
    assert follow([[(0, A + BLUR)]] * 5, threshold_margin=0.3)[0][-1] == [(1, None)]
    assert follow([[(0, A * np.nan)], [(0, A)]])[0] == [[(1, None)], [(2, "a")]]
