"""The outlines that the finder of solid things gives beside its boxes."""

import numpy as np

from sillnet_edge.support.arrays import Floats

MASK_DETAIL = 4  # points across a cell. Each is a plane of the maps, after the boxes' five.


def read_mask(maps: Floats) -> Floats:
    """The log odds that each point is on a thing."""
    _, rows, columns = maps.shape
    blocks = maps[5:].reshape(MASK_DETAIL, MASK_DETAIL, rows, columns)
    return np.reshape(blocks.transpose(2, 0, 3, 1), (rows * MASK_DETAIL, -1))
