"""Turns a class's pictures into bank vectors with the model's own graphs, and no torch."""

from collections.abc import Callable, Sequence

import numpy as np

from sillnet_edge.arrays import Floats, Pixels, unit
from sillnet_edge.crop import Box, CropRule, stretch
from sillnet_edge.drawings import prepare_drawing
from sillnet_edge.examples import Example
from sillnet_edge.model import Model
from sillnet_edge.runtime.backends.onnx_runtime import cpu_session
from sillnet_edge.runtime.bank.repository import features_from_bytes, interpolate
from sillnet_edge.runtime.bank.scoring import ClassVectors
from sillnet_edge.runtime.bank.thresholds import fit_class

_COPIES = 96  # of a drawing; more gain nothing measurable
_BATCH = 32
_PHOTO_VIEWS = ((0.0, 0.0), (0.0, 0.08), (0.05, 0.0), (0.0, 0.16))  # trimmed by, then padded by
_PHOTO_WEIGHT, _DRAWING_WEIGHT = 1.0, 2.0
_SAME_LOOK, _SAME_UNKNOWN = 0.5, 0.8  # cosines
_MOST_LOOKS = 8


class Teacher:
    def __init__(
        self,
        read_graph: Callable[[str], bytes],
        size: int,
        repository: Pixels,
        backgrounds: Floats,
    ) -> None:
        self._size = size
        self._renderer, self._extractor, self._classifier = (
            cpu_session(read_graph(role)) for role in ("renderer", "extractor", "classifier")
        )
        self._backgrounds = backgrounds
        self._dice = self._renderer.get_inputs()[2].shape[1]
        # Every class meets the same poses and lights, so chance favours none of two look-alikes.
        random = np.random.default_rng(0)
        self._numbers = random.random((_COPIES, self._dice), np.float32)
        side = self._classifier.get_inputs()[0].shape[-1]
        self._lights = interpolate(features_from_bytes(repository, side), _BATCH // 2, random)

    @classmethod
    def of(cls, model: Model) -> "Teacher":
        repository = model.read_arrays("repository")["illumination"]
        return cls(
            model.read_role,
            model.manifest.crop.size,
            repository,
            model.read_arrays("backgrounds")["embeddings"],
        )

    def learn(self, examples: Sequence[Example]) -> ClassVectors:
        return fit_class(self._looks(examples, _SAME_LOOK, _MOST_LOOKS), self._backgrounds)

    def learn_unknown(self, examples: Sequence[Example]) -> Floats:
        return unit(self._looks(examples, _SAME_UNKNOWN, len(examples)))

    def sample(self, examples: Sequence[Example], count: int, seed: int) -> Pixels:
        """Fresh crops of these pictures, taken in turn."""
        random = np.random.default_rng(seed)
        shares = np.diff(np.linspace(0, count, len(examples) + 1).round().astype(int))
        crops = [
            self._render(example, random.random((share, self._dice), np.float32))
            if example.drawn
            else np.resize(self._views(example), (share, self._size, self._size, 3))
            for example, share in zip(examples, shares, strict=True)
            if share
        ]
        return np.concatenate(crops)

    def _looks(self, examples: Sequence[Example], same: float, most: int) -> Floats:
        """Mean embeddings. Photos that agree share one; a drawing or an odd photo starts its own."""
        sums = np.zeros((len(examples), self._backgrounds.shape[1]), np.float32)
        weights = np.zeros((len(examples), 1), np.float32)
        looks = 0
        for example in sorted(examples, key=lambda example: not example.drawn):
            crops = self._render(example, self._numbers) if example.drawn else self._views(example)
            mean = self.embed(crops).mean(0)
            cosines = unit(sums[:looks]) @ unit(mean)
            if example.drawn or not looks or (cosines.max() < same and looks < most):
                look, looks = looks, looks + 1
            else:
                look = int(cosines.argmax())
            weight = _DRAWING_WEIGHT if example.drawn else _PHOTO_WEIGHT
            sums[look] += weight * mean
            weights[look] += weight
        return sums[:looks] / weights[:looks]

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
