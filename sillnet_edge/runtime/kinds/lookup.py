"""The teacher that suits a model's kind."""

from sillnet_edge.calibration.profiles import site_vectors
from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.runtime.backends.interface import OUTPUT
from sillnet_edge.runtime.backends.onnx_runtime import OnnxBackend, cpu_session
from sillnet_edge.runtime.kinds.interface import Enroller
from sillnet_edge.runtime.kinds.objects.augmenter import ObjectAugmenter
from sillnet_edge.runtime.kinds.objects.enrolment import ObjectEnroller
from sillnet_edge.runtime.kinds.symbols.enrolment import SymbolEnroller
from sillnet_edge.store.folder import Model
from sillnet_edge.vision.crop import PartRule


def enroller_of(model: Model) -> Enroller:
    manifest = model.manifest
    repository = model.read_arrays("repository")["illumination"]
    backgrounds = model.read_arrays("backgrounds")["embeddings"]
    lighting = Lighting(site_vectors(model.folder), manifest.jitter)
    if manifest.kind == "objects":
        backend = OnnxBackend("cpu", "fp32", cpu_session(model.read_role("fp32")))
        rule = PartRule(manifest.crop.size, manifest.crop.margin)
        return ObjectEnroller(
            lambda pixels: backend.run(pixels)[OUTPUT],
            ObjectAugmenter(rule, repository, lighting),
            backgrounds,
        )
    return SymbolEnroller(model.read_role, manifest.crop.size, repository, backgrounds, lighting)
