"""Crops of invented things and empty surfaces, from which a class must stand apart."""

from random import Random

import cv2
import numpy as np

from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.kinds.objects.augmenter import ObjectAugmenter
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.train.finder.backdrops import Scene
from sillnet_edge.train.finder.solids import invent_solid

_THINGS, _SURFACES = 160, 32


def stranger_views(augmenter: ObjectAugmenter, seed: int) -> Pixels:
    random = np.random.default_rng(seed)
    surfaces = augmenter.empty_views(_SURFACES, random)
    prints = [Scene(surface, []) for surface in surfaces]
    solids = (invent_solid(prints, Random(f"{seed} {number}")) for number in range(_THINGS))
    things = (Example(np.asarray(cv2.cvtColor(s, cv2.COLOR_mRGBA2RGBA), np.uint8)) for s in solids)
    return np.concatenate([surfaces, *(augmenter.views(thing, 1, random)[:1] for thing in things)])
