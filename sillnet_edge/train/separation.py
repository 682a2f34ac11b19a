"""The separation phase: one model that holds everything pretraining learns, and its loss."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.train import losses
from sillnet_edge.train.corpus import Batch, Corpus
from sillnet_edge.train.network import (
    BASE_SIZE,
    EMBEDDING_SIZE,
    VIEW_SPAN,
    Reconstructors,
    SillNet,
    mix,
    standardise,
)
from sillnet_edge.train.renderer import planar

LOSS_WEIGHTS = {
    "exchange": 1.0,
    "placement": 8.0,
    "matching": 1.0,
    "template": 2.0,
    "photo": 0.5,
    "pida": -1.0,
}
_EXCHANGED_SHARE = 0.5  # the rest keep their own light, as they do at inference
_RECONSTRUCTED_SHARE = 1 / 12  # enough for two small decoders, at little cost


class Separation(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.network = SillNet()
        self.reconstructors = Reconstructors()
        self.class_vectors = nn.Parameter(F.normalize(torch.randn(classes, EMBEDDING_SIZE)) * 0.1)

    def forward(self, batch: Batch, corpus: Corpus) -> dict[str, Tensor]:
        """The terms named in `LOSS_WEIGHTS`."""
        semantic, illumination, placement = self.network.separate(batch.pixels)
        count, photos = len(semantic), batch.photo_count
        # The exchange mechanism: a label must survive the light of another photo.
        donors = torch.where(
            torch.rand(count, device=corpus.device) < _EXCHANGED_SHARE,
            corpus.pick(photos, count),
            torch.arange(count, device=corpus.device),
        )
        embeddings = self.network.embed(mix(semantic, illumination.index_select(0, donors)))

        half = min(photos, max(1, round(count * _RECONSTRUCTED_SHARE / 2)))
        few = slice(photos - half, photos + half)  # as many photos as rendered symbols
        with torch.no_grad():
            template, mask, template_semantic = self._templates(
                corpus.drawings[batch.templates[few]]
            )
            photo = self.network.transformer.warp(
                standardise(batch.pixels[few]), placement[few].flatten(1)
            )
        # Given the template's content, the photo's light can come only from its illumination half.
        redrawn = self.reconstructors.photo(torch.cat([template_semantic, illumination[few]], 1))
        rendered = slice(photos, photos + len(batch.placements))
        return {
            "exchange": losses.classification_loss(embeddings, self.class_vectors, batch.labels),
            "placement": F.smooth_l1_loss(placement[rendered], batch.placements, beta=0.03),
            "matching": losses.matching_loss(semantic[few], template_semantic, mask),
            "template": losses.reconstruction_loss(
                self.reconstructors.template(semantic[few]), template, mask
            ),
            "photo": F.mse_loss(redrawn.float(), photo),
            "pida": losses.pida(illumination[:photos], batch.labels[:photos]),
        }

    def _templates(self, rgba: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each drawing, its outline and its semantic features, all in the straightened view."""
        drawing = F.interpolate(planar(rgba), BASE_SIZE, mode="bilinear", antialias=True)
        on_gray = drawing[:, :3] + 0.5 * (1 - drawing[:, 3:])
        semantic, _ = self.network.extractor(on_gray.permute(0, 2, 3, 1) * 255)
        upright = (VIEW_SPAN * torch.eye(2, 3, device=rgba.device)).view(1, 6).expand(len(rgba), 6)
        stacked = torch.cat([on_gray, drawing[:, 3:], semantic], 1)
        template, mask, semantic = self.network.transformer.warp(stacked, upright).split(
            [3, 1, 3], 1
        )
        return template, mask, semantic
