"""The kind `objects`."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.data.examples import Example
from sillnet_edge.runtime.backends.interface import OUTPUT, Backend
from sillnet_edge.runtime.backends.onnx_runtime import OnnxBackend, cpu_session
from sillnet_edge.runtime.finding.interface import Finder
from sillnet_edge.runtime.finding.learned import probe_scene
from sillnet_edge.runtime.kinds.interface import Enroller, Int8Plan, Kind
from sillnet_edge.runtime.kinds.objects.augmenter import ObjectAugmenter
from sillnet_edge.runtime.kinds.objects.enrolment import THRESHOLD_SHARE, ObjectEnroller
from sillnet_edge.runtime.kinds.objects.finder import ThingFinder
from sillnet_edge.runtime.kinds.objects.shipped import finder_graph
from sillnet_edge.runtime.kinds.objects.subject import CROP_SHARE, find_subject
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import Manifest
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.crop import BenchRule, ThingRule
from sillnet_edge.vision.foreground import SIDE_FOR_MANY, Foreground
from sillnet_edge.vision.geometry import around, whole

if TYPE_CHECKING:
    import onnx

_SURFACE_KEPT, _CLUTTER_KEPT = 0.3, 0.15  # on each side of a part, as shares of its length
_BENCH_THRESHOLD_SHARE = 0.66  # a model from before the finder scores everything higher


def _has_finder(manifest: Manifest) -> bool:
    return "finder-fp32" in manifest.files


class Objects(Kind):
    name, extra, from_drawings = "objects", "photos", False

    def crop_rule(self, manifest: Manifest) -> ThingRule:
        rule = ThingRule if _has_finder(manifest) else BenchRule
        return rule(manifest.crop.size, manifest.crop.margin)

    def trim(self, photo: Pixels) -> Pixels:
        if part := Foreground(photo, SIDE_FOR_MANY).lone_part():
            return around(photo, part.box, _SURFACE_KEPT)
        subject = find_subject(photo)
        if subject and subject.is_alone and subject.box.area < CROP_SHARE * whole(photo).area:
            return around(photo, subject.box, _CLUTTER_KEPT)
        return photo

    def finder(self, model: Model, backends: Sequence[str]) -> Finder:
        return ThingFinder(model, backends, None if _has_finder(model.manifest) else finder_graph())

    def auxiliary_probes(self, model: Model) -> dict[str, Pixels]:
        scene = probe_scene(model.read_arrays("probes")["pixels"], 384, 384)
        return {"finder": scene} if _has_finder(model.manifest) else {}

    def enroller(self, model: Model, lighting: Lighting) -> Enroller:
        @cache  # it is large, and removing a picture does not need it
        def backend() -> Backend:
            return OnnxBackend("cpu", "fp32", cpu_session(model.read_graph("fp32")))

        repository = model.read_arrays("repository")["illumination"]
        return ObjectEnroller(
            lambda pixels: backend().run(pixels)[OUTPUT],
            ObjectAugmenter(self.crop_rule(model.manifest), repository, lighting),
            model.read_arrays("backgrounds")["embeddings"],
            THRESHOLD_SHARE if _has_finder(model.manifest) else _BENCH_THRESHOLD_SHARE,
        )

    def int8_plan(self, graph: "onnx.GraphProto") -> Int8Plan:
        weights = {tensor.name for tensor in graph.initializer}
        layers = [
            node
            for node in graph.node
            if node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in weights
        ][1:-1]  # the last is the whitening, which magnifies errors
        names = [node.name for node in layers]
        if normalised := {n.output[0] for n in graph.node if n.op_type == "LayerNormalization"}:
            # A transformer's other activations have outliers that one fixed scale cannot hold.
            return Int8Plan([n.name for n in layers if n.input[0] in normalised], "dynamic", names)
        # Residual sums are quantised too, or each would break the chain of integer kernels.
        after_stem = graph.node[[node.name for node in graph.node].index(names[0]) :]
        joints = [node.name for node in after_stem if node.op_type in ("Add", "Relu")]
        return Int8Plan(names, "static", names + joints)

    def panels(self, model: Model, photo: Pixels, example: Example) -> dict[str, Pixels]:
        """A solid thing has no separated features, so this shows its crop and its class's views."""
        views = self.enroller_on_site(model).sample([example], 4, seed=0)
        panels = {"Photo": photo, "As it is framed": self.crop_rule(model.manifest).cut(photo)}
        return panels | {f"Its class, view {number}": view for number, view in enumerate(views, 1)}


KIND = Objects()
