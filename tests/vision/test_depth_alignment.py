import cv2
import numpy as np
import pytest

from sillnet_edge.vision.depth_alignment import CameraPair, LazyDepth
from sillnet_edge.vision.lens import Intrinsics

COLOUR, DEPTH = Intrinsics(1380, 1380, 960, 540), Intrinsics(425, 425, 424, 240)
ROTATION, TRANSLATION = cv2.Rodrigues(np.array([0.004, -0.01, 0.006]))[0], np.array([0.015, 0, 0])


@pytest.fixture(scope="module")
def depth():
    """A card 0.3 m away before a wall at 2 m. In colour it spans 760 to 1160, and 440 to 640."""
    corners = COLOUR.rays(np.array([[760, 440], [1160, 440], [1160, 640], [760, 640]])) * 0.3
    seen = (corners @ ROTATION.T + TRANSLATION) @ DEPTH.matrix.T
    raw = np.full((480, 848), 2000, np.uint16)
    cv2.fillConvexPoly(raw, (seen[:, :2] / seen[:, 2:]).round().astype(np.int32), 300)
    raw[:100] = 0
    return LazyDepth(raw, 0.001, CameraPair(COLOUR, (1080, 1920), DEPTH, ROTATION, TRANSLATION))


def test_a_near_thing_lies_where_the_colour_camera_sees_it(depth):
    assert depth[450:630:9, 772:1150:9] == pytest.approx(0.3, rel=0.01)
    rows, columns = np.array([420, 660, 540, 540]), np.array([960, 960, 680, 1240])
    assert depth[rows, columns] == pytest.approx(2, rel=0.01)


def test_no_reading_is_zero_and_the_whole_frame_agrees(depth):
    assert not depth[:40, :40].any()
    assert depth[5:5, :].size == 0
    whole = np.asarray(depth)
    assert (whole.shape, whole.dtype) == ((1080, 1920), np.float32)
    assert whole[[10, 540, 900], 960] == pytest.approx([0, 0.3, 2], rel=0.01)
