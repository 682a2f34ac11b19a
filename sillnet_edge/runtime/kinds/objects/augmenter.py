"""Stages one photo of a part as many: turned, on other surfaces, and under other lights."""

from typing import cast

import cv2
import numpy as np

from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.bank.repository import features_from_bytes, interpolate
from sillnet_edge.runtime.kinds.objects.cutout import Cutout
from sillnet_edge.runtime.kinds.objects.sensor import from_afar, is_legible, photograph
from sillnet_edge.runtime.kinds.objects.surfaces import any_surface
from sillnet_edge.support.arrays import Doubles, Floats, Pixels
from sillnet_edge.vision.crop import ThingRule
from sillnet_edge.vision.geometry import Box, whole
from sillnet_edge.vision.resize import resize

Pose = np.typing.NDArray[np.float64]  # a 2 x 3 affine map

MIX_RATIO = 0.9  # Sill-Net's r for natural pictures
_MIXED_SHARE = 0.5
_MOVED_SHARE = 0.6  # to another surface
_CROWDED_SHARE, _SHADOW_SHARE = 0.4, 0.5  # of those
_MILD_SHARE, _MILD_POWER = 0.4, 0.35  # in good light, with this power of the cast
_TILT = 7  # degrees
_BOX_ERROR, _GROSS_ERROR = 0.05, 0.13  # of a side
_SCENE_OVER_INPUT, _THING_SHARE = 1.6, 0.6


def _blend(top: Floats, bottom: Floats, cover: Floats) -> Floats:
    return cast(Floats, cv2.blendLinear(top, bottom, cover, 1 - cover))


class ObjectAugmenter:
    def __init__(self, rule: ThingRule, repository: Pixels, lighting: Lighting) -> None:
        self.rule, self.repository, self._lighting = rule, repository, lighting
        self._lights = features_from_bytes(repository, repository.shape[-1])
        self._side = round(rule.size * _SCENE_OVER_INPUT)

    def views(self, example: Example, count: int, random: np.random.Generator) -> Pixels:
        """`count` inputs, and a few more if the site has light profiles."""
        cutout, ratios = Cutout(example), self._lighting.ratios(count, random)
        # Things mostly stand as they did in the photo. Even steps cover the other turns.
        turns = random.uniform(0, 360) + np.arange(len(ratios)) * 360 / count
        turns[1::2] = random.normal(0, _TILT, len(ratios) // 2)
        # A long thing that lies square to the frame fills its box, and so looks quite different.
        turns[2::6] = cutout.slant + 90 * random.integers(4, size=len(turns[2::6]))
        errors = random.normal(0, _BOX_ERROR, (len(ratios), 4))
        staged = zip(turns, errors, ratios, strict=True)
        return np.stack([self._view(cutout, *one, random)[0] for one in staged])

    def ill_framed(
        self, example: Example, count: int, random: np.random.Generator
    ) -> tuple[Pixels, Floats]:
        """Views of too little or too much, and how each edge should move, in shares of a side."""
        cutout, ratios = Cutout(example), self._lighting.ratios(count, random)[:count]
        turns = np.where(random.random(count) < 0.5, random.uniform(0, 360, count), 0)
        errors = random.laplace(0, _GROSS_ERROR, (count, 4)).clip(-0.45, 0.35)
        errors[np.tile(errors[:, :2] + errors[:, 2:] < -0.6, 2)] = -0.3
        staged = zip(turns + random.normal(0, _TILT, count), errors, ratios, strict=True)
        views, moves = zip(*(self._view(cutout, *one, random) for one in staged), strict=True)
        return np.stack(views), np.stack(moves)

    def empty_views(self, count: int, random: np.random.Generator) -> Pixels:
        ratios = self._lighting.ratios(count, random)
        empty = (cast(Pixels, cv2.convertScaleAbs(any_surface(self._side, random))) for _ in ratios)
        return np.stack([self._shoot(e, r, random) for e, r in zip(empty, ratios, strict=True)])

    def _pose(self, cutout: Cutout, turn: float, random: np.random.Generator) -> Pose:
        pose = cv2.getRotationMatrix2D((0, 0), turn, _THING_SHARE * self._side / cutout.extent)
        pose = (np.eye(2) + random.normal(0, 0.07, (2, 2))) @ pose  # seen a little aslant
        pose[:, 2] = self._side / 2 - pose[:, :2] @ cutout.centre
        return np.asarray(pose, np.float64)

    def _place(self, layer: Floats, pose: Pose, outside: list[float] | None) -> Floats:
        border = cv2.BORDER_CONSTANT if outside else cv2.BORDER_REPLICATE
        size, fill = (self._side, self._side), outside or [0]
        return cast(Floats, cv2.warpAffine(layer, pose, size, borderMode=border, borderValue=fill))

    def _view(
        self,
        cutout: Cutout,
        turn: float,
        errors: Doubles,
        ratio: Floats,
        random: np.random.Generator,
    ) -> tuple[Pixels, Floats]:
        """Each edge of its box is too far out by its error. Also the moves that would mend them."""
        pose = self._pose(cutout, turn, random)
        scene = self._place(cutout.colours, pose, cutout.surface)
        weights = self._place(cutout.cover, pose, [0.0])
        if cutout.drawn or (cutout.is_outlined and random.random() < _MOVED_SHARE):
            # A light from another side changes how bright the part is against its surface.
            scene *= np.float32(np.exp(random.normal(0, 0.2)))
            scene = _blend(scene, self._surroundings(cutout, pose, weights, random), weights)
        x, y, across, down = cv2.boundingRect((weights > 0.5 * weights.max()).view(np.uint8))
        true = np.array([x, y, x + across, y + down])
        edges = (true + errors * (-across, -down, across, down)).round().clip(0, self._side - 2)
        edges[2:] = np.maximum(edges[2:], edges[:2] + 2)
        patch = self.rule.patch(cast(Pixels, cv2.convertScaleAbs(scene)), Box(*map(int, edges)))
        moves = (true - edges) / np.tile(edges[2:] - edges[:2], 2)
        return self._shoot(patch, ratio, random), moves.astype(np.float32)

    def _surroundings(
        self, cutout: Cutout, pose: Pose, weights: Floats, random: np.random.Generator
    ) -> Floats:
        surface = any_surface(self._side, random) * self._place(cutout.shade, pose, [1.0] * 3)
        if random.random() < _CROWDED_SHARE:  # the part itself, repainted, serves as a neighbour
            aside = self._pose(cutout, random.uniform(0, 360), random)
            bearing = random.uniform(0, 2 * np.pi)
            aside[:, 2] += 0.45 * self._side * np.array([np.cos(bearing), np.sin(bearing)])
            colours = cutout.colours * random.uniform(0.3, 1.7, 3).astype(np.float32)
            cover = self._place(cutout.cover, aside, [0.0])
            surface = _blend(self._place(colours, aside, None), surface, cover)
        if random.random() < _SHADOW_SHARE:
            shift = np.hstack([np.eye(2), random.normal(0, 0.025 * self._side, (2, 1))])
            softness = 1 + round(0.1 * self._side * random.random())
            shadow = cv2.blur(self._place(weights, shift, [0.0]), (softness, softness))
            surface = _blend(
                surface * np.float32(random.uniform(0.35, 0.9)), surface, cast(Floats, shadow)
            )
        return surface

    def _shoot(self, plain: Pixels, ratio: Floats, random: np.random.Generator) -> Pixels:
        if random.random() < _MILD_SHARE:  # or colour would count for nothing
            shot = from_afar(self._lighting.relight(plain, ratio**_MILD_POWER, random), random)
        else:
            shot = photograph(self._lighting.relight(plain, ratio, random), random)
            if not is_legible(shot):  # two extremes have met
                shot = photograph(plain, random)
        crop = self.rule.cut(shot, whole(shot))
        if random.random() < _MIXED_SHARE:
            light = interpolate(self._lights, 1, random)[0].transpose(1, 2, 0) * 255
            light = resize(np.ascontiguousarray(light, np.uint8), *crop.shape[:2])
            # Features know nothing of exposure, and at full strength would drown a dark crop.
            share = (1 - MIX_RATIO) * min(1, float(crop.mean()) / 128)
            crop = cast(Pixels, cv2.addWeighted(crop, 1 - share, light, share, 0))
        return crop
