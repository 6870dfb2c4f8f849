"""Optimisers, and the learning rate's course."""

import math
from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from augaudit.trial.profiles import Profile

NEWTON_STEPS = 3  # the usual five train no better here


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push all singular values of (n, rows, columns) towards 1, by Jordan et al.'s Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(NEWTON_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def _as_matrix(weight: Tensor) -> Tensor:
    """A view of a channels-last kernel, with one row a filter."""
    return weight.permute(0, 2, 3, 1).view(len(weight), -1) if weight.ndim == 4 else weight


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalised updates. torch's own takes no convolutions, and no batches of layers."""

    def __init__(self, weights: Iterable[Tensor], lr: float, decay: float, dtype: torch.dtype) -> None:
        alike = defaultdict(list)
        for weight in weights:
            alike[weight.shape].append(weight)
        super().__init__([{"params": group} for group in alike.values()], {"lr": lr, "decay": decay, "momentum": 0.7})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights, lr, momentum = group["params"], group["lr"], group["momentum"]
            gradients = torch.stack([w.grad.movedim(1, -1) for w in weights]).flatten(2)
            state = self.state[weights[0]]
            velocity = state["velocity"] = gradients.add(state.get("velocity", 0), alpha=momentum)
            updates = orthogonalise(gradients.add_(velocity, alpha=momentum).to(self.dtype)).float()
            matrices = [_as_matrix(weight) for weight in weights]
            torch._foreach_mul_(matrices, 1 - lr * group["decay"])
            torch._foreach_add_(
                matrices, updates.unbind(), alpha=-lr * max(1, updates.shape[1] / updates.shape[2]) ** 0.5
            )


class Optimiser:
    """The profile's optimisers as one, with the learning rate as a function of the step."""

    def __init__(self, network: nn.Module, method: nn.Module, profile: Profile, dtype: torch.dtype) -> None:
        self.profile = profile
        weights, heads = ([each for each in part.parameters() if each.requires_grad] for part in (network, method))
        self.parts: list[torch.optim.Optimizer]
        if profile.optimiser == "sgd":
            self.parts = [torch.optim.SGD([*weights, *heads], profile.lr, 0.9, weight_decay=profile.decay)]
        else:
            rest = [*(weight for weight in weights if weight.ndim == 1), *heads]
            self.parts = [
                Muon((weight for weight in weights if weight.ndim > 1), profile.lr, profile.decay, dtype),
                torch.optim.AdamW(rest, profile.other_lr, weight_decay=0, fused=not rest[0].is_meta),
            ]

    def step(self, step: int) -> None:
        done = step / self.profile.steps
        if self.profile.optimiser == "sgd":
            rate = (1 + math.cos(math.pi * done)) / 2
        else:
            rate = min(0.02 + done / 0.05, (1 - done) / 0.95)
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = part.defaults["lr"] * rate
            part.step()
            part.zero_grad()

    def state_dict(self) -> list[dict]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, states: list[dict]) -> None:
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)
