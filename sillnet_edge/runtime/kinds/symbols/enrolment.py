"""Learns a symbol from rendered copies, mixing features with the illumination repository."""

from collections.abc import Callable, Sequence
from zlib import crc32

import numpy as np

from sillnet_edge.calibration.colour import apply_gains
from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.data.drawings import prepare_drawing
from sillnet_edge.data.examples import Example, even_spread
from sillnet_edge.runtime.backends.onnx_runtime import OnnxBackend, cpu_session
from sillnet_edge.runtime.bank.prototypes import Look
from sillnet_edge.runtime.bank.repository import features_from_bytes, interpolate
from sillnet_edge.runtime.bank.scoring import TURNS, ClassVectors
from sillnet_edge.runtime.bank.thresholds import fit_symbol, legible_part
from sillnet_edge.runtime.kinds.interface import Enroller
from sillnet_edge.runtime.kinds.symbols.comparison import SIDES, Comparer, Pair, Template
from sillnet_edge.support.arrays import Floats, Pixels, unit
from sillnet_edge.vision.crop import CropRule
from sillnet_edge.vision.geometry import Box, whole
from sillnet_edge.vision.pairs import SPAN
from sillnet_edge.vision.resize import stretch
from sillnet_edge.vision.rotation import rotated

_COPIES = 96  # of a drawing; more gain nothing measurable
_CAST_SHARE = 0.25  # as many again are coloured by illumination vectors
_BATCH = 32
_TURNED_COPIES, _FEW_PHOTOS = 8, 7
_BORNE_OUT = 0.6  # the share of photos
_PHOTO_VIEWS = ((0.0, 0.0), (0.0, 0.08), (0.05, 0.0), (0.0, 0.16))  # trimmed by, then padded by
_TRIAL_CROPS = 768
_TRIAL_GAINS = np.array([1, 1, 0.08, 1, 1, 3], np.float32)


def _bears_out(comparer: Comparer, drawing: Example, *photos: Example) -> bool:
    """Photos are often taught because the real thing differs. Then its drawing cannot be the test."""
    if not photos:
        return True
    template = Template.of(drawing)
    pairs = [
        Pair(p.pixels, template, template.filling(whole(p.pixels), 0, 1 / SPAN)) for p in photos
    ]
    for _ in range(2):
        pairs = comparer.align(pairs, np.asarray)
    return bool(np.mean(comparer.verify(comparer.inputs(pairs, np.asarray))[0] > 0) > _BORNE_OUT)


class SymbolEnroller(Enroller):
    def __init__(
        self,
        read_graph: Callable[[str], bytes],
        size: int,
        repository: Pixels,
        backgrounds: Floats,
        lighting: Lighting,
        verifies: bool,
    ) -> None:
        """Models of formats 1 and 2 have no verifier, and no turned prototypes."""
        super().__init__(backgrounds)
        self._size, self._lighting = size, lighting
        self._renderer, self._extractor, self._classifier = (
            cpu_session(read_graph(role)) for role in ("renderer", "extractor", "classifier")
        )
        self._comparer = None
        if verifies:
            sessions = (cpu_session(read_graph(f"{purpose}-fp32")) for purpose in SIDES)
            self._comparer = Comparer(*(OnnxBackend("cpu", "fp32", one) for one in sessions))
        self._random_count = self._renderer.get_inputs()[2].shape[1]
        # Every class meets the same poses and lights, so chance favours none of two look-alikes.
        random = np.random.default_rng(0)
        self._numbers = random.random((_COPIES, self._random_count), np.float32)
        side = self._classifier.get_inputs()[0].shape[-1]
        self._lights = interpolate(features_from_bytes(repository, side), _BATCH // 2, random)

    def embed_picture(self, example: Example, among: int) -> Floats:
        crops = self._render(example, self._numbers) if example.drawn else self._views(example)
        random = np.random.default_rng(0 if example.drawn else crc32(example.pixels.tobytes()))
        casts = self._lighting.casts(round(len(crops) * _CAST_SHARE), random)
        coloured = np.stack(list(map(apply_gains, crops, casts)))
        return np.asarray(self.embed(np.concatenate([crops, coloured])).mean(0))

    def fit(
        self, looks: Sequence[Look], load: Callable[[Sequence[int]], list[Example]]
    ) -> ClassVectors:
        fitted = fit_symbol(np.stack([look.mean for look in looks]), self.backgrounds)
        if self._comparer is None:
            return fitted
        # A look's drawing, if it has one, and a few of its photos.
        shown = [
            load(look.members[:1] + even_spread(look.members[1:], _FEW_PHOTOS)) for look in looks
        ]
        turned = np.stack([self._turned(own[:1] if own[0].drawn else own) for own in shown])
        return fitted._replace(
            turned=unit(legible_part(turned, self.backgrounds)),
            verified=[_bears_out(self._comparer, *own) for own in shown if own[0].drawn],
        )

    def _turned(self, examples: Sequence[Example]) -> Floats:
        """The mean embedding at each turn but the first."""
        crops = []
        for turn in np.arange(1, TURNS) * 360 / TURNS:
            for example in examples:
                copy = example._replace(pixels=rotated(example.pixels, turn))
                crops.append(
                    self._render(copy, self._numbers[:_TURNED_COPIES])
                    if copy.drawn
                    else self._views(copy)[:2]
                )
        embeddings = self.embed(np.concatenate(crops))
        return np.asarray(embeddings.reshape(TURNS - 1, -1, embeddings.shape[1]).mean(1))

    def trial_crops(self, examples: Sequence[Example], seed: int) -> Pixels:
        gains = np.resize(_TRIAL_GAINS, _TRIAL_CROPS)[:, None, None, None]
        crops = self.sample(examples, _TRIAL_CROPS, seed) * gains
        return np.asarray(crops.clip(0, 255).round(), np.uint8)

    def copies(self, example: Example, count: int, random: np.random.Generator) -> Pixels:
        if example.drawn:
            return self._render(example, random.random((count, self._random_count), np.float32))
        return np.resize(self._views(example), (count, self._size, self._size, 3))

    def _render(self, example: Example, numbers: Floats) -> Pixels:
        drawing = prepare_drawing(example.pixels, self._size)
        batches = []
        for start in range(0, len(numbers), _BATCH):
            rolls = numbers[start : start + _BATCH]
            inputs = {k: np.repeat(v[None], len(rolls), 0) for k, v in drawing._asdict().items()}
            batches.append(self._renderer.run(None, {**inputs, "numbers": rolls})[0])
        return np.concatenate(batches)

    def _views(self, example: Example) -> Pixels:
        """A photo cut a little tighter and a little looser."""
        photo = stretch(example.pixels, 2 * self._size)
        views = []
        for trim, margin in _PHOTO_VIEWS:
            edge = 1 + round(trim * len(photo))
            box = Box(edge, edge, len(photo) - edge, len(photo) - edge)
            views.append(CropRule(self._size, margin).cut(photo, box))
        return np.stack(views)

    def embed(self, crops: Pixels) -> Floats:
        """Half of the crops keep their own light; half take one from the repository."""
        embeddings = []
        for start in range(0, len(crops), _BATCH):
            semantic, illumination = self._extractor.run(
                None, {"pixels": crops[start : start + _BATCH]}
            )
            illumination[1::2] = self._lights[: len(illumination) // 2]
            features = {"semantic": semantic, "illumination": illumination}
            embeddings.append(self._classifier.run(None, features)[0])
        return np.concatenate(embeddings)
