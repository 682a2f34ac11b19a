"""What each kind supplies. No other code asks which kind a model is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from sillnet_edge.calibration.profiles import site_vectors
from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.bank.prototypes import Look
from sillnet_edge.runtime.bank.scoring import Bank, ClassVectors
from sillnet_edge.runtime.finding.interface import Detection, Finder, Verification
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import KindName, Manifest
from sillnet_edge.support.arrays import Floats, Pixels
from sillnet_edge.support.resources import Resource
from sillnet_edge.vision.crop import CropRule
from sillnet_edge.vision.registration import Pattern

if TYPE_CHECKING:
    import onnx


class Enroller(ABC):
    """Turns a class's pictures into bank vectors with the model's own graphs, and no torch."""

    def __init__(self, backgrounds: Floats) -> None:
        """`backgrounds` are embeddings of crops with nothing in them."""
        self.backgrounds = backgrounds

    @abstractmethod
    def embed_picture(self, example: Example, among: int) -> Floats:
        """The mean over varied copies of it. `among` is how many pictures its class has."""

    @abstractmethod
    def fit(
        self, looks: Sequence[Look], load: Callable[[Sequence[int]], list[Example]]
    ) -> ClassVectors:
        """`load` gives the class's pictures by their places, which is what a look lists."""

    @abstractmethod
    def copies(self, example: Example, count: int, random: np.random.Generator) -> Pixels:
        """Crops that the camera might give of it."""

    @abstractmethod
    def trial_crops(self, examples: Sequence[Example], seed: int) -> Pixels:
        """For checking a graph. Some are very dark, and some blown out."""

    def sample(self, examples: Sequence[Example], count: int, seed: int) -> Pixels:
        """Fresh crops of these pictures, taken in turn."""
        random = np.random.default_rng(seed)
        shares = np.diff(np.linspace(0, count, len(examples) + 1).round().astype(int))
        pairs = zip(examples, shares.tolist(), strict=True)
        return np.concatenate([self.copies(e, share, random) for e, share in pairs if share])


class Context(NamedTuple):
    """What a verifier borrows for one call."""

    model: Model
    bank: Bank
    embed: Callable[[Pixels], Floats]
    correct: Callable[[Pixels], Pixels]  # the light of a batch
    memo: dict[Hashable, Any] | None = None  # for work that the same pictures will need again


class Verifier(Resource, ABC):
    """Takes a second, closer look at detections. Each comes with the picture that it is in."""

    @abstractmethod
    def verify(
        self, found: Sequence[tuple[Pixels, Detection]], context: Context
    ) -> list[Detection]:
        """Each gets a verification, and the match that follows from it, unless it is like no class."""

    @abstractmethod
    def follow(
        self, found: Sequence[tuple[Pixels, Detection]], context: Context
    ) -> list[Detection]:
        """Bring the corners of verifications from an earlier frame up to date."""

    @abstractmethod
    def pattern(self, verification: Verification, context: Context) -> Pattern | None:
        """The drawing whose corners a verification has."""


class Int8Plan(NamedTuple):
    layers: list[str]  # the nodes that get Q/DQ for TensorRT
    # For a CPU: that graph with unsigned activations, or these nodes quantised afresh.
    cpu_method: Literal["unsigned", "dynamic", "static"]
    cpu_layers: Sequence[str] = ()


class Kind(ABC):
    name: KindName
    extra: str  # what pip must install to train it
    from_drawings: bool  # as a rule; if not, it is learnt from photos and validated on others

    @abstractmethod
    def crop_rule(self, manifest: Manifest) -> CropRule: ...

    @abstractmethod
    def trim(self, photo: Pixels) -> Pixels:
        """What is worth storing of a photo."""

    @abstractmethod
    def finder(self, model: Model, backends: Sequence[str]) -> Finder: ...

    def verifier(self, model: Model, backends: Sequence[str]) -> Verifier | None:
        return None

    def auxiliary_probes(self, model: Model) -> dict[str, Pixels]:
        """A trial input for each live graph but the recogniser's, by its purpose."""
        return {}

    @abstractmethod
    def enroller(self, model: Model, lighting: Lighting) -> Enroller: ...

    @abstractmethod
    def int8_plan(self, graph: "onnx.GraphProto") -> Int8Plan: ...

    @abstractmethod
    def panels(self, model: Model, photo: Pixels, example: Example) -> dict[str, Pixels]:
        """What `inspect` shows, by caption."""

    def enroller_on_site(self, model: Model) -> Enroller:
        """With the light profiles of the model's folder."""
        return self.enroller(model, Lighting(site_vectors(model.folder), model.manifest.jitter))
