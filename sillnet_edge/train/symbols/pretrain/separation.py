"""The separation phase: one model that holds everything pretraining learns, and its loss."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.train.common import losses
from sillnet_edge.train.symbols.network import (
    EMBEDDING_SIZE,
    VIEW_SPAN,
    Reconstructors,
    mix,
    standardise,
)
from sillnet_edge.train.symbols.paper.presets import make_network
from sillnet_edge.train.symbols.pretrain.corpus import Batch, Corpus
from sillnet_edge.train.symbols.pretrain.recipe import Recipe
from sillnet_edge.train.symbols.render.renderer import planar

_WEIGHTS = {
    "default": {"placement": 8.0, "matching": 1.0, "template": 2.0, "photo": 0.5, "pida": -1.0},
    # Those of the authors' code. Equation 7 has them all at 1.
    "paper": {"placement": 0.0, "matching": 0.01, "template": 0.1, "photo": 1.0, "pida": -1.0},
}
_EXCHANGED_SHARE = 0.5  # the rest keep their own light, as they do at inference
_RECONSTRUCTED_SHARE = 1 / 12  # enough for two small decoders, at little cost


class Separation(nn.Module):
    def __init__(self, classes: int, recipe: Recipe) -> None:
        super().__init__()
        architecture = recipe.architecture
        self.network = make_network(architecture, architecture.size)
        self.reconstructors = Reconstructors()
        self.class_vectors = nn.Parameter(F.normalize(torch.randn(classes, EMBEDDING_SIZE)) * 0.1)
        self._published = architecture.published
        self._exchanged = 1.0 if self._published else _EXCHANGED_SHARE
        self._exchanged *= "exchange" not in recipe.without
        self.weights = {"exchange": 1.0} | {
            name: weight * (name not in recipe.without)
            for name, weight in _WEIGHTS[architecture.preset].items()
        }

    def forward(self, batch: Batch, corpus: Corpus) -> dict[str, Tensor]:
        """The terms named in `weights`."""
        semantic, illumination, placement = self.network.separate(batch.pixels)
        count, photos, rendered = len(semantic), batch.photo_count, len(batch.placements)
        # The exchange mechanism: a label must survive the light of another photo.
        donors = torch.where(
            torch.rand(count, device=corpus.device) < self._exchanged,
            corpus.pick(photos, count),
            torch.arange(count, device=corpus.device),
        )
        embeddings = self.network.embed(mix(semantic, illumination.index_select(0, donors)))

        half = min(photos, max(1, round(count * _RECONSTRUCTED_SHARE / 2))) if rendered else photos
        few = slice(photos - half, photos + half)  # as many photos as rendered symbols, if any
        with torch.no_grad():
            template, mask, template_semantic = self._templates(
                corpus.drawings[batch.templates[few]]
            )
            photo = self.network.transformer.warp(
                standardise(batch.pixels[few]), placement[few].flatten(1)
            )
        # Given the template's content, the photo's light can come only from its illumination half.
        # The paper fits this decoder afterwards, so there it must not shape the features.
        light = illumination[few].detach() if self._published else illumination[few]
        redrawn = self.reconstructors.photo(torch.cat([template_semantic, light], 1))
        misplaced = F.smooth_l1_loss(
            placement[photos : photos + rendered], batch.placements, beta=0.03, reduction="sum"
        )
        return {
            "exchange": losses.classification_loss(embeddings, self.class_vectors, batch.labels),
            "placement": misplaced / max(1, batch.placements.numel()),
            "matching": losses.matching_loss(semantic[few], template_semantic, mask),
            "template": losses.reconstruction_loss(
                self.reconstructors.template(semantic[few]), template, mask
            ),
            "photo": F.mse_loss(redrawn.float(), photo),
            "pida": losses.pida(illumination[:photos], batch.labels[:photos]),
        }

    def _templates(self, rgba: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each drawing, its outline and its semantic features, all in the straightened view."""
        size = self.network.input_size
        drawing = F.interpolate(planar(rgba), size, mode="bilinear", antialias=True)
        on_gray = drawing[:, :3] + 0.5 * (1 - drawing[:, 3:])
        semantic, _ = self.network.extractor(on_gray.permute(0, 2, 3, 1) * 255)
        upright = (VIEW_SPAN * torch.eye(2, 3, device=rgba.device)).view(1, 6).expand(len(rgba), 6)
        stacked = torch.cat([on_gray, drawing[:, 3:], semantic], 1)
        template, mask, semantic = self.network.transformer.warp(stacked, upright).split(
            [3, 1, 3], 1
        )
        return template, mask, semantic
