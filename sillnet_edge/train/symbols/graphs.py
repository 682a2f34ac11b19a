"""Exports the symbols' networks to ONNX. Run as a program, it remakes the shipped graphs."""

import torch
from torch import Tensor

from sillnet_edge.data.drawings import drawing_size
from sillnet_edge.export.from_torch import hollowed, to_onnx
from sillnet_edge.runtime.kinds.objects.shipped import FINDER_GRAPH
from sillnet_edge.train.common.weights import as_arrays
from sillnet_edge.train.finder.network import FinderNet
from sillnet_edge.train.symbols import shipped
from sillnet_edge.train.symbols.base import Base
from sillnet_edge.train.symbols.network import Reconstructors, SillNet, mix
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES
from sillnet_edge.train.symbols.render.renderer import Renderer, SymbolAugmenter
from sillnet_edge.train.verifier.networks import PairNets
from sillnet_edge.vision.pairs import CHANNELS, COARSE, FINE

_EXAMPLES = 2


def export_graphs(network: SillNet, reconstructors: Reconstructors) -> dict[str, bytes]:
    """By role. `fp32` is the live graph."""
    size = network.input_size
    pixels = {"pixels": torch.zeros(_EXAMPLES, size, size, 3, dtype=torch.uint8)}
    shape = (_EXAMPLES, 3, network.view_size, network.view_size)
    features = {"semantic": torch.zeros(shape), "illumination": torch.zeros(shape)}

    def reconstruct(semantic: Tensor, illumination: Tensor) -> tuple[Tensor, Tensor]:
        photo = reconstructors.photo(torch.cat([semantic, illumination], 1))
        return reconstructors.template(semantic).sigmoid(), photo

    return {
        "fp32": to_onnx(network, network, pixels, ["output"]),
        "extractor": to_onnx(network, lambda x: network.separate(x)[:2], pixels, list(features)),
        "classifier": to_onnx(network, lambda *f: network.embed(mix(*f)), features, ["embedding"]),
        "reconstructor": to_onnx(reconstructors, reconstruct, features, ["template", "photo"]),
    }


def export_renderer(renderer: SymbolAugmenter) -> bytes:
    drawn = drawing_size(renderer.size)
    drawings = {
        "rgba": torch.zeros(_EXAMPLES, drawn, drawn, 4, dtype=torch.uint8),
        "traits": torch.ones(_EXAMPLES, 2),
        "numbers": renderer.roll(_EXAMPLES),
    }
    return to_onnx(renderer, lambda *d: renderer(*d)[0].byte(), drawings, ["pixels"])


def export_comparers(networks: PairNets) -> dict[str, bytes]:
    coarse, fine = (
        {"pixels": torch.zeros(_EXAMPLES, side, side, CHANNELS, dtype=torch.uint8)}
        for side in (COARSE, FINE)
    )
    return {
        "aligner-fp32": to_onnx(networks.aligner, networks.aligner, coarse, ["output"]),
        "verifier-fp32": to_onnx(networks.verifier, networks.verifier, fine, ["output", "places"]),
    }


def _remake_shipped() -> None:
    base, finder, pair = Base.load(shipped.BASE), FinderNet.load("symbols"), PairNets.load()
    graphs = {f"renderer-{size}": export_renderer(Renderer(size)) for size in INPUT_SIZES}
    graphs["finder-fp32"] = hollowed(finder.to_onnx(), "", as_arrays(finder))
    for role, graph in export_comparers(pair).items():
        graphs[role] = hollowed(graph, role.replace("-fp32", "."), as_arrays(pair))
    for role, graph in export_graphs(base.network, base.reconstructors).items():
        owner = "reconstructors." if role == "reconstructor" else "network."
        graphs[role] = hollowed(graph, owner, as_arrays(base.modules()))
    for name, graph in graphs.items():
        shipped.graph_file(name).write_bytes(graph)
    of_things = FinderNet.load("objects")
    FINDER_GRAPH.write_bytes(hollowed(of_things.to_onnx(), "", as_arrays(of_things)))


if __name__ == "__main__":
    _remake_shipped()
