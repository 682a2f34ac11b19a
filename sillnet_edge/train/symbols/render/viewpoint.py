"""Where a flat drawing lands in a crop: turn, perspective, and a tight or loose box."""

from math import radians

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sillnet_edge.train.symbols.network import VIEW_SPAN, pixel_centres
from sillnet_edge.train.symbols.render.random_inputs import RandomInputs

_OUTLINE_CELLS = 16
_ONE = (1,)


def inverse(matrix: Tensor) -> Tensor:
    """Up to scale, which is all that a homography needs. ONNX has no matrix inverse."""
    after, before = matrix.roll(-1, 1), matrix.roll(1, 1)
    cofactors = after.roll(-1, 2) * before.roll(1, 2) - after.roll(1, 2) * before.roll(-1, 2)
    return cofactors.transpose(1, 2)


def project(homography: Tensor, points: Tensor) -> Tensor:
    moved = homography @ points
    return moved[:, :2] / moved[:, 2:]


class Viewpoint(nn.Module):
    crop_points: Tensor
    outline_points: Tensor
    disc: Tensor
    corners: Tensor

    def __init__(self, size: int, cut_share: float = 0) -> None:
        """`cut_share` of the crops miss part of their symbol."""
        super().__init__()
        self.size, self._cut_share = size, cut_share
        outline = pixel_centres(_OUTLINE_CELLS).T.contiguous()
        self.register_buffer("disc", (outline[:2].norm(dim=0) < 1).float().view(1, 1, -1))
        outline[:2] *= _OUTLINE_CELLS / (_OUTLINE_CELLS - 1)
        self.register_buffer("outline_points", outline)
        self.register_buffer("crop_points", pixel_centres(size).T.contiguous())
        self.register_buffer("corners", torch.tensor([[-1.0, 1, -1, 1], [-1, -1, 1, 1], [1] * 4]))

    def forward(self, alpha: Tensor, aspect: Tensor, random: RandomInputs) -> tuple[Tensor, Tensor]:
        """The sampling grid into the drawing, and the affine placement that undoes it best."""
        to_crop = self.homography(alpha, aspect, random)
        grid = project(inverse(to_crop), self.crop_points).view(-1, 2, self.size, self.size)
        grid = grid + random.field(6, self.size, 2) * random.uniform(0, 0.025)  # bends and redraws
        placement = project(to_crop, self.corners) @ self.corners.T / 4
        placement = torch.cat([placement[:, :, :2] * VIEW_SPAN, placement[:, :, 2:]], 2)
        return grid.permute(0, 2, 3, 1), placement

    def homography(self, alpha: Tensor, aspect: Tensor, random: RandomInputs) -> Tensor:
        """From the drawing to the crop, each spanning -1 to 1."""
        cover = F.avg_pool2d(alpha, alpha.shape[-1] // _OUTLINE_CELLS).flatten(2)
        is_disc = ((cover - self.disc).abs().mean(2) < 0.08).float()
        camera = self._camera(aspect, is_disc, random)
        return self._frame(camera, cover, random)

    def _camera(self, aspect: Tensor, is_disc: Tensor, random: RandomInputs) -> Tensor:
        def angle(usual: float, rare: float, share: float) -> Tensor:
            far = random.chance(share, _ONE)
            turn = far * random.uniform(-rare, rare, _ONE) + (1 - far) * random.around(usual, _ONE)
            return turn * radians(1)

        # A disc has no up but its content: turned far, one arrow would become another.
        roll = angle(14, 50, 0.2)
        roll = roll * (1 - 0.55 * is_disc * (roll.abs() > radians(14)).float())
        yaw, pitch = angle(35, 58, 0.25), angle(20, 50, 0.15)
        diagonal = (1 + aspect**2).sqrt()
        half_width, half_height = aspect / diagonal, 1 / diagonal
        zero = torch.zeros_like(aspect)
        x = torch.cat([yaw.cos() * half_width, yaw.sin() * pitch.sin() * half_height, zero], 1)
        y = torch.cat([zero, pitch.cos() * half_height, zero], 1)
        distance = 1 / random.uniform(0.02, 0.22, _ONE)
        z = torch.cat([-yaw.sin() * half_width, yaw.cos() * pitch.sin() * half_height, distance], 1)
        rolled = [x * roll.cos() - y * roll.sin(), x * roll.sin() + y * roll.cos()]
        return torch.stack([*rolled, z / distance], 1)

    def _frame(self, camera: Tensor, cover: Tensor, random: RandomInputs) -> Tensor:
        """Follow the camera with the crop that a person or a finder might cut."""
        seen = project(camera, self.outline_points)
        ignore = (cover < 0.2 * cover.amax(2, keepdim=True)).float() * 100
        low, high = (seen + ignore).amin(2, keepdim=True), (seen - ignore).amax(2, keepdim=True)
        if self._cut_share:
            lost = random.chance(self._cut_share / 2, (2, 1)) * random.uniform(-0.5, 0.5, (2, 1))
            lost = lost * (high - low)
            low, high = low + lost.clamp(min=0), high + lost.clamp(max=0)
        half = ((high - low) / 2).clamp(min=0.02)
        squarer = random.chance(0.15, (1, 1)) * random.uniform(0, 1, (1, 1))
        reach = half + squarer * (torch.minimum(half.amax(1, keepdim=True), 2.5 * half) - half)
        loose = random.chance(0.2, (1, 1)) * random.uniform(0, 0.55, (1, 1))
        reach = reach * (random.uniform(0.98, 1.36, (1, 1)) + loose + random.around(0.1, (2, 1)))
        slack = (reach - half).clamp(min=0) * 0.7 + 0.1 * half
        centre = (low + high) / 2 + random.around(1, (2, 1)) * slack
        depth = camera[:, 2:]
        return torch.cat([(camera[:, :2] - centre * depth) / reach, depth], 1)
