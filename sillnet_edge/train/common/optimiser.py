"""Muon for the hidden weight matrices and AdamW for the rest, behind one step."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn

from sillnet_edge.support.progress import track
from sillnet_edge.train.common.device import mixed_precision

logger = logging.getLogger(__name__)

_REPORT_STEPS = 500
_MUON_RATE, _ADAM_RATE = 2.5e-3, 3e-3
_MOMENTUM, _DECAY, _ADAM_RMS = 0.95, 0.05, 0.2
_SMALLEST_MATRIX = 9000  # input and output layers are smaller, and do better with AdamW


def _as_matrix(weight: Tensor) -> Tensor:
    """A view of a channels-last weight: Muon takes only matrices."""
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)


class _Muon(torch.optim.Optimizer):
    """As torch's, which insists on bfloat16 and so is a hundred times slower on an older CPU."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        [group] = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            nesterov = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
            with mixed_precision(matrix.device):
                update = _orthogonalised(nesterov)
            matrix.mul_(1 - group["lr"] * _DECAY)
            matrix.sub_(update, alpha=group["lr"] * _ADAM_RMS * max(matrix.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """By five steps of the quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        terms = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, terms, matrix, beta=3.4445)
    return matrix


class Optimiser:
    def __init__(
        self, model: nn.Module, network: nn.Module, plain_rate: float | None = None
    ) -> None:
        """With `plain_rate` it is Adam alone, as in the paper."""
        self._model = model
        self._hidden = [
            p for p in network.parameters() if p.numel() >= _SMALLEST_MATRIX and not plain_rate
        ]
        self._matrices = [_as_matrix(weight.detach()) for weight in self._hidden]
        hidden = set(self._hidden)
        rest = [p for p in model.parameters() if p not in hidden]
        groups = [
            {
                "params": [p for p in rest if p.ndim > 1],
                "weight_decay": 0.0 if plain_rate else _DECAY,
            },
            {"params": [p for p in rest if p.ndim == 1], "weight_decay": 0.0},
        ]
        rate = plain_rate or _ADAM_RATE
        self._parts: dict[str, tuple[torch.optim.Optimizer, float]] = {
            "adam": (torch.optim.AdamW(groups, rate, fused=True), rate)
        }
        if self._matrices:
            self._parts["muon"] = _Muon(self._matrices, {"lr": _MUON_RATE}), _MUON_RATE

    def step(self, loss: Tensor, rate_scale: float) -> None:
        self._model.zero_grad()
        torch.autograd.backward(loss)
        for weight, matrix in zip(self._hidden, self._matrices, strict=True):
            assert weight.grad is not None
            matrix.grad = _as_matrix(weight.grad)
        for optimiser, rate in self._parts.values():
            for group in optimiser.param_groups:
                group["lr"] = rate * rate_scale
            optimiser.step()

    def tensors(self) -> dict[str, Tensor]:
        """The running averages, flat, as safetensors wants them."""
        return {
            f"{name}.{index}.{key}": value
            for name, (optimiser, _) in self._parts.items()
            for index, state in optimiser.state_dict()["state"].items()
            for key, value in state.items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name, (optimiser, _) in self._parts.items():
            state: dict[int, dict[str, Tensor]] = {}
            parameters = [p for group in optimiser.param_groups for p in group["params"]]
            for path, value in tensors.items():
                owner, index, key = path.split(".")
                if owner == name:
                    # Fused AdamW needs each average laid out as its parameter is.
                    like = parameters[int(index)] if value.ndim else value
                    state.setdefault(int(index), {})[key] = torch.empty_like(like).copy_(value)
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


def minimise(network: nn.Module, loss_of_batch: Callable[[], Tensor], steps: int, job: str) -> None:
    """A short warm-up, a hold, and a linear decay to nothing."""
    optimiser, losses = Optimiser(network, network), []
    for step in track(range(1, steps + 1), job):
        loss = loss_of_batch()
        optimiser.step(loss, min(step / 100, (steps + 1 - step) / (0.8 * steps), 1))
        losses.append(loss.detach())
        if step % _REPORT_STEPS == 0:
            logger.info("Step %d of %d: loss %.3f", step, steps, torch.stack(losses).mean())
            losses.clear()
