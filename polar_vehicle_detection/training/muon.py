"""Muon (Jordan et al., 2024): momentum whose step is made orthogonal, so every direction learns."""

from collections.abc import Iterable

import torch

# x <- a x + (b G + c G G) x, with G = x xT, takes all singular values to about 1 in five steps.
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.7750, 2.0315), 5
MOMENTUM = 0.9
# This times the root of the longer side gives AdamW's size of step (Liu et al., 2025).
ADAM_STEP_RMS = 0.2


def suits_muon(weight: torch.Tensor) -> bool:
    """Biases, gains, depthwise kernels and the first and last layers are left to AdamW."""
    return weight.ndim >= 2 and min(weight.shape[:2]) >= 32


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    state["momentum"] = torch.zeros_like(weight)
                state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                step = weight.grad.lerp(state["momentum"], MOMENTUM).to(self._dtype).flatten(1)
                step = _orthogonal(step) if len(step) <= step.shape[1] else _orthogonal(step.T).T
                size = group["lr"] * ADAM_STEP_RMS * max(step.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(step.reshape(weight.shape), alpha=size)


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
