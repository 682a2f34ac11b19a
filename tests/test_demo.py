from sillnet_edge import Recognizer, enroll
from sillnet_edge.demo import Aisle


def test_the_aisle_shows_a_turned_sign_a_look_alike_and_a_pose(model):
    enroll("caution", [], model, any_rotation=True, width=0.3)
    with Recognizer(model, backend="cpu") as recognizer:
        early, late = (
            recognizer.process(frame.rgb, intrinsics=frame.intrinsics, track=False).objects
            for frame in map(Aisle().frame, (39, 159))
        )
    limits = [reading.label for reading in early if reading.label not in (None, "no-entry")]
    assert sorted(limits) == ["limit-30", "limit-80"]  # the no-entry sign is just coming into view
    assert any("limit-80, but differs" in (reading.reason or "") for reading in early)
    [turned] = (reading for reading in late if reading.label == "caution")
    assert -80 < turned.angle < -50
    assert 1.9 < turned.position[2] < 2.1
