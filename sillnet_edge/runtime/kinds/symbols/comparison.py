"""Aligns part of a frame to a drawing, and compares the two place by place."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import starmap
from math import cos, radians, sin
from typing import NamedTuple

import cv2
import numpy as np

from sillnet_edge.data.drawings import prepare_drawing
from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.backends.choice import Graphs, open_backend
from sillnet_edge.runtime.backends.interface import OUTPUT, Backend
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import Shape
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.pairs import (
    CHANNELS,
    COARSE,
    FINE,
    SQUARE,
    TEMPLATE_INPUT,
    drawing_view,
    moved,
    photo_view,
)
from sillnet_edge.vision.registration import Pattern
from sillnet_edge.vision.resize import stretch

SIDES = {"aligner": COARSE, "verifier": FINE}
PAIR_BATCHES = (1, 8, 64)
_PROBES = 16


class Template(NamedTuple):
    """A drawing, as the two networks take it."""

    views: dict[int, Pixels]  # by their side
    aspect: float
    outline: Floats  # of its ink, in a square from -1 to 1
    is_bare: bool  # a mark with no plate of its own
    pattern: Pattern

    @classmethod
    def of(cls, drawing: Example) -> "Template":
        rgba = drawing.pixels
        shape = drawing.shape or Shape(rgba.shape[1] / len(rgba))
        square, (aspect, is_bare) = prepare_drawing(rgba, TEMPLATE_INPUT)
        ink = cv2.findNonZero((square[..., 3] > square[..., 3].max() // 4).astype(np.uint8))
        outline = cv2.convexHull(ink).reshape(-1, 2) * 2 / (len(square) - 1) - 1
        return cls(
            {side: drawing_view(square, bool(is_bare), side) for side in SIDES.values()},
            float(aspect),
            outline.astype(np.float32),
            bool(is_bare),
            Pattern(rgba, shape.aspect, shape.rim),
        )

    def filling(self, box: Box, turn: float, share: float = 1.0) -> Floats:
        """Its corners when it is turned clockwise, and its ink spans that share of the box."""
        x, y = cos(radians(turn)), sin(radians(turn))
        pose = np.array([[self.aspect * x, self.aspect * y], [-y, x]])
        outline = self.outline @ pose
        low, high = outline.min(0), outline.max(0)
        scale = share * np.array([box.x2 - box.x1, box.y2 - box.y1]) / np.maximum(high - low, 1e-3)
        corners = (SQUARE @ pose - (low + high) / 2) * scale + box.centre - 0.5
        return np.asarray(corners, np.float32)

    def box_at(self, corners: Floats, width: int, height: int) -> Box:
        """The box of its ink, within a frame."""
        ink = cv2.perspectiveTransform(
            self.outline[None], cv2.getPerspectiveTransform(SQUARE, corners)
        )[0]
        edges = np.hstack([ink.min(0), ink.max(0)]) + 0.5
        return Box(*edges.round().clip(0, [width, height] * 2).astype(int).tolist())


class Pair(NamedTuple):
    rgb: Pixels
    template: Template
    corners: Floats


def probe_pairs(crops: Pixels, side: int) -> Pixels:
    """For checking a graph: each crop against itself, shifted, and against the next."""
    views = np.stack([stretch(crop, side) for crop in crops[:_PROBES]])
    drawings = np.concatenate([np.roll(views, 2, 1), np.roll(views, 1, 0)])
    plate = np.broadcast_to(np.array([255, 0], np.uint8), (*drawings.shape[:3], 2))
    return np.concatenate([np.concatenate([views, views]), drawings, plate], 3)


class Comparer(Resource):
    def __init__(self, aligner: Backend, verifier: Backend) -> None:
        self._aligner, self._verifier = aligner, verifier

    @classmethod
    def open(cls, model: Model, backends: Sequence[str]) -> "Comparer":
        def graphs_of(purpose: str, side: int) -> Graphs:
            shapes = [(count, side, side, CHANNELS) for count in PAIR_BATCHES]
            return Graphs.auxiliary(
                model,
                purpose,
                shapes,
                lambda: probe_pairs(model.read_arrays("probes")["pixels"], side),
            )

        with ExitStack() as on_failure:
            graphs = starmap(graphs_of, SIDES.items())
            comparer = cls(*(on_failure.enter_context(open_backend(backends, g)) for g in graphs))
            on_failure.pop_all()
        return comparer

    def align(self, pairs: Sequence[Pair], correct: Callable[[Pixels], Pixels]) -> list[Pair]:
        """One round. Each starts from the full-size frame, so a second is finer."""
        offsets = self._aligner.run(self.inputs(pairs, correct, COARSE))[OUTPUT]
        return [
            pair._replace(corners=corners)
            if _is_plausible(corners := moved(pair.corners, offset))
            else pair
            for pair, offset in zip(pairs, offsets, strict=True)
        ]

    def verify(self, inputs: Pixels) -> tuple[Floats, Floats]:
        """For each pair, the log odds that it is one symbol, and that each cell of a grid differs."""
        outputs = self._verifier.run(inputs)
        return outputs[OUTPUT][:, 0], outputs["places"]

    @staticmethod
    def inputs(
        pairs: Sequence[Pair], correct: Callable[[Pixels], Pixels], side: int = FINE
    ) -> Pixels:
        photos = correct(np.stack([photo_view(pair.rgb, pair.corners, side) for pair in pairs]))
        drawings = (pair.template.views[side] for pair in pairs)
        # numpy is slow to join so few channels.
        return np.array(list(map(cv2.merge, zip(photos, drawings, strict=True))), np.uint8)

    def close(self) -> None:
        self._aligner.close()
        self._verifier.close()


def _is_plausible(corners: Floats) -> bool:
    """Not folded, mirrored or collapsed."""
    return bool(
        np.isfinite(corners).all()
        and cv2.contourArea(corners, oriented=True) > 4
        and cv2.isContourConvex(corners)
    )
