"""The kind `symbols`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.finding.interface import Finder
from sillnet_edge.runtime.finding.learned import LearnedFinder, probe_scene
from sillnet_edge.runtime.kinds.interface import Enroller, Int8Plan, Kind, Verifier
from sillnet_edge.runtime.kinds.symbols.comparison import SIDES, Comparer, probe_pairs
from sillnet_edge.runtime.kinds.symbols.enrolment import SymbolEnroller
from sillnet_edge.runtime.kinds.symbols.panels import separation_panels
from sillnet_edge.runtime.kinds.symbols.verifier import SymbolVerifier
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import Manifest
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.crop import CropRule

if TYPE_CHECKING:
    import onnx


def _verifies(model: Model) -> bool:
    return "verifier-fp32" in model.manifest.files


class Symbols(Kind):
    name, extra, from_drawings = "symbols", "train", True

    def crop_rule(self, manifest: Manifest) -> CropRule:
        return manifest.crop

    def trim(self, photo: Pixels) -> Pixels:
        return photo

    def finder(self, model: Model, backends: Sequence[str]) -> Finder:
        return LearnedFinder(model, backends)

    def verifier(self, model: Model, backends: Sequence[str]) -> Verifier | None:
        return SymbolVerifier(Comparer.open(model, backends)) if _verifies(model) else None

    def auxiliary_probes(self, model: Model) -> dict[str, Pixels]:
        crops = model.read_arrays("probes")["pixels"]
        pairs = {name: probe_pairs(crops, side) for name, side in SIDES.items() if _verifies(model)}
        return {"finder": probe_scene(crops, 384, 384)} | pairs

    def enroller(self, model: Model, lighting: Lighting) -> Enroller:
        return SymbolEnroller(
            model.read_graph,
            model.manifest.crop.size,
            model.read_arrays("repository")["illumination"],
            model.read_arrays("backgrounds")["embeddings"],
            lighting,
            _verifies(model),
        )

    def int8_plan(self, graph: "onnx.GraphProto") -> Int8Plan:
        """The classifier after its first layer. Dark pictures and geometry need floats before that."""
        classifier = graph.node[[node.op_type for node in graph.node].index("GridSample") :]
        layers = [node.name for node in classifier if node.op_type in ("Conv", "Gemm")]
        return Int8Plan(layers[1:], "unsigned")

    def panels(self, model: Model, photo: Pixels, example: Example) -> dict[str, Pixels]:
        return separation_panels(model, photo, example)


KIND = Symbols()
