"""The ONNX graphs of a trained model."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from sillnet_edge.data.drawings import drawing_size
from sillnet_edge.export.from_torch import to_onnx
from sillnet_edge.train.finder.network import FinderNet
from sillnet_edge.train.symbols.base import Base
from sillnet_edge.train.symbols.network import SillNet, mix
from sillnet_edge.train.symbols.paper.templates import TemplateProcessing
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES
from sillnet_edge.train.symbols.render.renderer import Renderer, SymbolAugmenter
from sillnet_edge.train.verifier.networks import PairNets
from sillnet_edge.vision.pairs import CHANNELS, COARSE, FINE

_EXAMPLES = 2


def export_graphs(network: SillNet, base: Base) -> dict[str, bytes]:
    """By role. `fp32` is the live graph."""
    size, reconstructors = network.input_size, base.reconstructors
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
        "renderer": export_renderer(TemplateProcessing(size))
        if base.architecture.published
        else renderer_file(size).read_bytes(),
    }


def export_renderer(renderer: SymbolAugmenter) -> bytes:
    drawn = drawing_size(renderer.size)
    drawings = {
        "rgba": torch.zeros(_EXAMPLES, drawn, drawn, 4, dtype=torch.uint8),
        "traits": torch.ones(_EXAMPLES, 2),
        "numbers": renderer.roll(_EXAMPLES),
    }
    return to_onnx(renderer, lambda *d: renderer(*d)[0].byte(), drawings, ["pixels"])


def renderer_file(size: int) -> Path:
    """It has no weights, and exporting it takes longer than tuning, so `make renderers` does that."""
    return Path(__file__).with_name("render") / f"renderer-{size}.onnx"


@cache
def shipped_graphs() -> dict[str, bytes]:
    """Those that know no classes, and so are the same in every model."""
    return {
        "finder-fp32": export_finder(FinderNet.load("symbols")),
        **export_comparers(PairNets.load()),
    }


def export_comparers(networks: PairNets) -> dict[str, bytes]:
    coarse, fine = (
        {"pixels": torch.zeros(_EXAMPLES, side, side, CHANNELS, dtype=torch.uint8)}
        for side in (COARSE, FINE)
    )
    return {
        "aligner-fp32": to_onnx(networks.aligner, networks.aligner, coarse, ["output"]),
        "verifier-fp32": to_onnx(networks.verifier, networks.verifier, fine, ["output", "places"]),
    }


def export_finder(finder: FinderNet) -> bytes:
    pixels = {"pixels": torch.zeros(_EXAMPLES, 64, 96, 3, dtype=torch.uint8)}
    return to_onnx(finder, finder, pixels, ["output"], free_axes=(0, 1, 2))


if __name__ == "__main__":
    for size in INPUT_SIZES:
        renderer_file(size).write_bytes(export_renderer(Renderer(size)))
