"""Two small networks that know no classes. Each takes pairs as `vision.pairs` lays them out."""

from pathlib import Path

import torch
from torch import Tensor, nn

from sillnet_edge.train.common.layers import conv_block
from sillnet_edge.train.common.weights import read_tensors
from sillnet_edge.train.symbols.network import standardise

SHIPPED = Path(__file__).with_name("verifier.safetensors")


def _drawing(view: Tensor) -> tuple[Tensor, Tensor]:
    """Its colours on gray, on about a standardised photo's scale; then its alpha and bareness."""
    planes = view.permute(0, 3, 1, 2) / 255
    return 2.5 * (planes[:, :3] - 0.5 * planes[:, 3:4]), planes[:, 3:]


class Aligner(nn.Module):
    """Says where the drawing's corners lie in the photo's view."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv_block(8, 48, 4, 4),
            conv_block(48, 48),
            conv_block(48, 80, stride=2),
            conv_block(80, 80),
            conv_block(80, 112, stride=2),
            conv_block(112, 64),
            nn.Flatten(),
            nn.Linear(1024, 192),
            nn.ReLU(),
            nn.Linear(192, 8),
        )

    def forward(self, pairs: Tensor) -> Tensor:
        photo, drawing = pairs.float().split([3, 5], 3)
        offsets: Tensor = self.layers(torch.cat([standardise(photo), *_drawing(drawing)], 1))
        return 0.2 * offsets.float()


class Verifier(nn.Module):
    """Gives the log odds that an aligned photo shows the drawing, and that each place differs."""

    def __init__(self) -> None:
        super().__init__()
        self.describe = nn.Sequential(
            conv_block(3, 16, stride=2), conv_block(16, 32), conv_block(32, 48, stride=2)
        )
        self.outline = nn.AvgPool2d(4)
        self.compare = nn.Sequential(
            conv_block(3 * 48 + 2, 64, 1),
            conv_block(64, 64),
            conv_block(64, 96, stride=2),
            conv_block(96, 96),
        )
        # How much the other places differ, and how much the photo can show at all.
        self.context = nn.Sequential(nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 96))
        self.weigh = conv_block(96, 96)
        self.places = nn.Conv2d(96, 1, 1)
        self.decide = nn.Sequential(nn.Linear(2 * 96, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        photo, drawing = pairs.float().split([3, 5], 3)
        return self.judge(photo, drawing, 1)

    def judge(self, photos: Tensor, drawings: Tensor, repeats: int) -> tuple[Tensor, Tensor]:
        """In training each photo meets `repeats` drawings, and is described only once."""
        colours, outline = _drawing(drawings)
        both = self.describe(torch.cat([standardise(photos), colours]))
        seen, drawn = both[: photos.shape[0]], both[photos.shape[0] :]
        seen = torch.cat([seen] * repeats)
        outline = self.outline(outline).to(seen.dtype)
        cells = self.compare(torch.cat([(seen - drawn).abs(), seen, drawn, outline], 1))
        cells = self.weigh(cells + self.context(cells.mean((2, 3)))[..., None, None])
        odds = self.decide(torch.cat([cells.mean((2, 3)), cells.amax((2, 3))], 1))
        return odds.float(), self.places(cells).float().flatten(1)


class PairNets(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.aligner, self.verifier = Aligner(), Verifier()

    @classmethod
    def load(cls, path: Path = SHIPPED) -> "PairNets":
        networks = cls().eval()
        networks.load_state_dict(read_tensors(path)[0])
        return networks
