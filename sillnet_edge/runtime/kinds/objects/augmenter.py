"""Stages one photo of a part as many: turned, on other surfaces, and under other lights."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.data.examples import Example, even_spread
from sillnet_edge.runtime.bank.repository import features_from_bytes, interpolate
from sillnet_edge.runtime.kinds.objects.cutout import Cutout
from sillnet_edge.runtime.kinds.objects.sensor import is_legible, photograph
from sillnet_edge.runtime.kinds.objects.surfaces import empty_surface
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.vision.crop import PartRule
from sillnet_edge.vision.resize import resize

Pose = np.typing.NDArray[np.float64]  # a 2 x 3 affine map

MIX_RATIO = 0.9  # Sill-Net's r for natural pictures
_MIXED_SHARE = 0.5
_MOVED_SHARE = 0.65  # to another surface
_TIGHT_SHARE = 0.15  # cut with hardly any surface, and so harder to frame
_UNFRAMED_SHARE = 0.08
_SHADOW_SHARE = 0.5
_FEWEST_VIEWS = 3
_SCENE_OVER_INPUT = 1.6


def _blend(top: Floats, bottom: Floats, cover: Floats) -> Floats:
    return cast(Floats, cv2.blendLinear(top, bottom, cover, 1 - cover))


class ObjectAugmenter:
    def __init__(self, rule: PartRule, repository: Pixels, lighting: Lighting) -> None:
        self.rule, self.repository, self._lighting = rule, repository, lighting
        self._lights = features_from_bytes(repository, repository.shape[-1])
        self._side = round(rule.size * _SCENE_OVER_INPUT)

    def views(
        self,
        example: Example,
        count: int,
        random: np.random.Generator,
        beside: Example | None = None,
    ) -> Pixels:
        """`count` inputs, and a few more if the site has light profiles. `beside` pokes into them."""
        cutout, ratios = Cutout(example), self._lighting.ratios(count, random)
        neighbour = Cutout(beside) if beside else None
        # Evenly spaced turns cover the circle with the fewest views.
        turns = random.uniform(0, 360) + np.arange(len(ratios)) * 360 / count
        scenes = (self._scene(cutout, turn, neighbour, random) for turn in turns)
        return np.stack([self._shoot(s, r, random) for s, r in zip(scenes, ratios, strict=True)])

    def class_views(
        self, examples: Sequence[Example], count: int, random: np.random.Generator
    ) -> tuple[list[Example], list[Pixels]]:
        """About `count` views in all: the examples that were chosen, and the views of each."""
        chosen = even_spread(examples, count // _FEWEST_VIEWS)
        return chosen, [self.views(example, count // len(chosen), random) for example in chosen]

    def empty_views(self, count: int, random: np.random.Generator) -> Pixels:
        ratios = self._lighting.ratios(count, random)
        return np.stack([self._shoot(empty_surface(self._side, random), r, random) for r in ratios])

    def _pose(self, cutout: Cutout, turn: float, random: np.random.Generator) -> Pose:
        side = self._side
        share = random.uniform(0.9, 1.3) if cutout.cover is None else random.uniform(0.4, 0.85)
        pose = cv2.getRotationMatrix2D((0, 0), turn, share * side / cutout.extent)
        pose = (np.eye(2) + random.normal(0, 0.06, (2, 2))) @ pose  # seen a little aslant
        pose[:, 2] = side * random.normal(0.5, 0.02, 2) - pose[:, :2] @ cutout.centre
        return np.asarray(pose, np.float64)

    def _place(self, layer: Floats, pose: Pose, outside: list[float] | None) -> Floats:
        border = cv2.BORDER_CONSTANT if outside else cv2.BORDER_REPLICATE
        size, fill = (self._side, self._side), outside or [0]
        return cast(Floats, cv2.warpAffine(layer, pose, size, borderMode=border, borderValue=fill))

    def _scene(
        self, cutout: Cutout, turn: float, neighbour: Cutout | None, random: np.random.Generator
    ) -> Floats:
        pose = self._pose(cutout, turn, random)
        if cutout.cover is None:
            return self._place(cutout.colours, pose, None)
        scene = self._place(cutout.colours, pose, cutout.surface)
        surface, weights = scene, self._place(cutout.cover, pose, [0.0])
        if cutout.drawn or random.random() < _MOVED_SHARE:
            surface = empty_surface(self._side, random) * self._place(cutout.shade, pose, [1.0] * 3)
        if neighbour and neighbour.cover is not None:
            aside = self._pose(neighbour, random.uniform(0, 360), random)
            bearing = random.uniform(0, 2 * np.pi)
            aside[:, 2] += 0.5 * self._side * np.array([np.cos(bearing), np.sin(bearing)])
            cover = self._place(neighbour.cover, aside, [0.0])
            surface = _blend(self._place(neighbour.colours, aside, None), surface, cover)
        if random.random() < _SHADOW_SHARE:
            shift = np.hstack([np.eye(2), random.normal(0, 0.025 * self._side, (2, 1))])
            softness = 1 + round(0.1 * self._side * random.random())
            shadow = cv2.blur(self._place(weights, shift, [0.0]), (softness, softness))
            surface = _blend(
                surface * np.float32(random.uniform(0.35, 0.9)), surface, cast(Floats, shadow)
            )
        # A light from another side changes how bright the part is against its surface.
        scene = _blend(scene * np.float32(np.exp(random.normal(0, 0.2))), surface, weights)
        x, y, across, down = cv2.boundingRect((weights > 0.5).astype(np.uint8))
        if random.random() < _TIGHT_SHARE and min(across, down) > 4:
            edge = random.integers(3)
            return scene[max(0, y - edge) : y + down + edge, max(0, x - edge) : x + across + edge]
        return scene

    def _shoot(self, scene: Floats, ratio: Floats, random: np.random.Generator) -> Pixels:
        plain = cast(Pixels, cv2.convertScaleAbs(scene))
        shot = photograph(self._lighting.relight(plain, ratio, random), random)
        if not is_legible(shot):  # two extremes have met
            shot = photograph(plain, random)
        # On a busy surface the part may not be found, and then the whole picture is the input.
        crop = self.rule.fit(shot) if random.random() < _UNFRAMED_SHARE else self.rule.cut(shot)
        if random.random() < _MIXED_SHARE:
            light = interpolate(self._lights, 1, random)[0].transpose(1, 2, 0) * 255
            light = resize(np.ascontiguousarray(light, np.uint8), *crop.shape[:2])
            # Features know nothing of exposure, and at full strength would drown a dark crop.
            share = (1 - MIX_RATIO) * min(1, float(crop.mean()) / 128)
            crop = cast(Pixels, cv2.addWeighted(crop, 1 - share, light, share, 0))
        return crop
