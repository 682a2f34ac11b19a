"""What is saved on video, and what must not be lost by it."""

import numpy as np
import pytest
from scenes import scene

from sillnet_edge import Recognizer


def counted(owner, method, monkeypatch):
    """The list gains the arguments of each call."""
    calls, real = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *given: calls.append(given) or real(*given))
    return calls


def labels(result):
    return sorted(reading.label for reading in result.objects if reading.label)


@pytest.mark.parametrize("verify", [True, False])
def test_a_slow_pan_is_seldom_searched_and_not_embedded_again(trained, monkeypatch, verify):
    wide = scene(("stop", 200, 60, 90), ("limit-30", 380, 200, 60))
    frames = [np.ascontiguousarray(wide[:, 3 * n : 3 * n + 560]) for n in range(13)]
    with Recognizer(trained, backend="cpu", verify=verify) as recognizer:
        for frame in frames[:5]:
            before = recognizer.process(frame)
        searches = counted(recognizer.engine.networks.finder, "find", monkeypatch)
        cuts = counted(recognizer.stream, "cut", monkeypatch)
        results = [recognizer.process(frame) for frame in frames[5:]]
    assert all(labels(result) == ["limit-30", "stop"] for result in results)
    assert len(searches) == 2
    embedded = [proposal.box for _, proposals in cuts for proposal in proposals]
    named = [r.box for result in results for r in result.objects if r.label]
    assert not [box for box in embedded if any(box.iou(other) > 0.7 for other in named)]
    first, last = (next(r for r in x.objects if r.label == "stop") for x in (before, results[-1]))
    assert last.track == first.track
    assert np.subtract(last.box, first.box) == pytest.approx([-24, 0, -24, 0], abs=1)
    if verify:
        assert np.abs(np.subtract(last.corners, first.corners) - (-24, 0)).max() < 1


def test_a_new_thing_is_found_within_three_frames_in_a_moving_view(recognizer):
    frames = [
        np.roll(scene(*[("stop", 200, 200, 40)] * (n >= 6)), 9 * n, axis=1) for n in range(10)
    ]
    assert labels([recognizer.process(frame) for frame in frames][-1]) == ["stop"]


def test_a_name_does_not_outlast_its_thing_between_searches(recognizer):
    for _ in range(5):
        assert labels(recognizer.process(scene(("limit-30", 200, 200, 60)))) == ["limit-30"]
    recognizer.process(scene(("limit-80", 200, 200, 60)))
    assert "limit-30" not in [d.match.label for d in recognizer.stream.detections]
    assert not labels(recognizer.process(scene()))


def test_a_kit_is_searched_in_every_frame(trained, monkeypatch):
    frame = scene(("stop", 200, 60, 90))
    with Recognizer(trained, backend="cpu", expect={"stop": 1}) as recognizer:
        searches = counted(recognizer.engine.networks.finder, "find", monkeypatch)
        verdicts = [recognizer.process(frame).kit for _ in range(7)]
    assert (verdicts[-1], len(searches)) == ("complete", 7)
