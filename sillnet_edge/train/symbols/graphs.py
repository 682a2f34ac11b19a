"""The ONNX graphs of a trained model."""

from functools import cache

import torch
from torch import Tensor

from sillnet_edge.data.drawings import drawing_size
from sillnet_edge.export.from_torch import to_onnx
from sillnet_edge.train.finder.network import FinderNet
from sillnet_edge.train.symbols.network import Reconstructors, SillNet, mix
from sillnet_edge.train.symbols.render.renderer import SymbolAugmenter
from sillnet_edge.train.verifier.networks import PairNets
from sillnet_edge.vision.pairs import CHANNELS, VIEW

_EXAMPLES = 2


def export_graphs(
    network: SillNet, reconstructors: Reconstructors, renderer: SymbolAugmenter
) -> dict[str, bytes]:
    """By role. `fp32` is the live graph."""
    size, drawn = network.input_size, drawing_size(network.input_size)
    pixels = {"pixels": torch.zeros(_EXAMPLES, size, size, 3, dtype=torch.uint8)}
    shape = (_EXAMPLES, 3, network.view_size, network.view_size)
    features = {"semantic": torch.zeros(shape), "illumination": torch.zeros(shape)}
    drawings = {
        "rgba": torch.zeros(_EXAMPLES, drawn, drawn, 4, dtype=torch.uint8),
        "traits": torch.ones(_EXAMPLES, 2),
        "numbers": renderer.roll(_EXAMPLES),
    }

    def reconstruct(semantic: Tensor, illumination: Tensor) -> tuple[Tensor, Tensor]:
        photo = reconstructors.photo(torch.cat([semantic, illumination], 1))
        return reconstructors.template(semantic).sigmoid(), photo

    return {
        "fp32": to_onnx(network, network, pixels, ["output"]),
        "extractor": to_onnx(network, lambda x: network.separate(x)[:2], pixels, list(features)),
        "classifier": to_onnx(network, lambda *f: network.embed(mix(*f)), features, ["embedding"]),
        "reconstructor": to_onnx(reconstructors, reconstruct, features, ["template", "photo"]),
        "renderer": to_onnx(renderer, lambda *d: renderer(*d)[0].byte(), drawings, ["pixels"]),
    }


@cache
def shipped_graphs() -> dict[str, bytes]:
    """Those that know no classes, and so are the same in every model."""
    return {"finder-fp32": export_finder(FinderNet.load()), **export_comparers(PairNets.load())}


def export_comparers(networks: PairNets) -> dict[str, bytes]:
    pairs = {"pixels": torch.zeros(_EXAMPLES, VIEW, VIEW, CHANNELS, dtype=torch.uint8)}
    return {
        "aligner-fp32": to_onnx(networks.aligner, networks.aligner, pairs, ["output"]),
        "verifier-fp32": to_onnx(networks.verifier, networks.verifier, pairs, ["output", "places"]),
    }


def export_finder(finder: FinderNet) -> bytes:
    pixels = {"pixels": torch.zeros(_EXAMPLES, 64, 96, 3, dtype=torch.uint8)}
    return to_onnx(finder, finder, pixels, ["output"], free_axes=(0, 1, 2))
