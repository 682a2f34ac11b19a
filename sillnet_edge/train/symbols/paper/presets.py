"""Builds the parts in which the default and the published method differ."""

from sillnet_edge.train.symbols.network import CompactNet, SillNet
from sillnet_edge.train.symbols.paper.network import PublishedNet
from sillnet_edge.train.symbols.paper.templates import TemplateProcessing
from sillnet_edge.train.symbols.pretrain.recipe import Architecture
from sillnet_edge.train.symbols.render.renderer import Renderer, SymbolAugmenter


def make_network(architecture: Architecture, size: int) -> SillNet:
    return PublishedNet(size, architecture.width) if architecture.published else CompactNet(size)


def make_augmenter(architecture: Architecture, size: int) -> SymbolAugmenter:
    return TemplateProcessing(size) if architecture.published else Renderer(size)
