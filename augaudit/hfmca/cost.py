"""The log-determinant cost. Equation numbers are those of Hu, Bu and Príncipe.

Plain FMCA has one f for each g. HFMCA has L of them, one for each view; nothing else differs.
"""

import torch
from torch import Tensor, nn


def precise(tensor: Tensor) -> Tensor:
    """In float64, which autocast leaves alone. Apple's mps has none, so there the CPU does it."""
    return (tensor.cpu() if tensor.is_mps else tensor).double()


def joint_moment(f: Tensor, g: Tensor) -> Tensor:
    """Equations 2 and 10: the uncentred [[R1, P], [Pᵀ, R2]] of f (N, K) or (N, L, K), and g (N, K')."""
    f, g = precise(f).reshape(len(f), -1, f.shape[-1]), precise(g)
    views = f.flatten(0, 1)
    r1, r2, p = views.T @ views / len(views), g.T @ g / len(g), f.mean(1).T @ g / len(g)
    return torch.cat([torch.cat([r1, p], dim=1), torch.cat([p.T, r2], dim=1)])


def ridged(matrix: Tensor, lam: float | Tensor) -> Tensor:
    return matrix + lam * torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)


def _factor(matrix: Tensor, lam: float) -> Tensor:
    """Cholesky's factor, or NaN where there is none: raising would make the host wait for the device."""
    factor, failed = torch.linalg.cholesky_ex(ridged(matrix, lam))
    return factor + torch.where(failed == 0, 0.0, torch.nan)


def cost(joint: Tensor, k: int, lam: float = 0.0) -> Tensor:
    """Equations 3 and 10: log det R12 − log det R1 − log det R2, where R1 is the first k rows and columns."""
    # The factor of R1 is the corner of R12's, so its log-determinant cancels.
    return 2 * (_factor(joint, lam).diagonal()[k:].log().sum() - _factor(joint[k:, k:], lam).diagonal().log().sum())


def cost_gradient(joint: Tensor, k: int, lam: float = 0.0) -> Tensor:
    """Equation 13: the cost's derivative by the joint moment, R12⁻¹ − diag(R1⁻¹, R2⁻¹)."""

    def inverse(matrix: Tensor) -> Tensor:
        root = torch.linalg.solve_triangular(_factor(matrix, lam), ridged(torch.zeros_like(matrix), 1.0), upper=False)
        return root.T @ root

    return inverse(joint) - torch.block_diag(inverse(joint[:k, :k]), inverse(joint[k:, k:]))


class FMCALoss(nn.Module):
    """The cost of two networks' outputs f (N, K) and g (N, K'), with the adaptive filter.

    Its value is this batch's cost. Its gradient is equation 13 with the inverses taken of a bias-corrected moving
    average of the joint moment, which forgets at rate `beta`; at 0 that is the plain gradient.
    """

    average: Tensor
    weight: Tensor

    def __init__(self, features: int, other: int | None = None, lam: float = 0.1, beta: float = 0.0) -> None:
        super().__init__()
        self.k, self.lam, self.beta = features, lam, beta
        side = features + (other or features)
        self.register_buffer("average", torch.zeros(side, side))
        self.register_buffer("weight", torch.zeros(()))

    def forward(self, f: Tensor, g: Tensor) -> Tensor:
        joint = joint_moment(f, g)
        with torch.no_grad():
            estimate = joint
            if self.beta and self.training:
                self.average.lerp_(joint.float().to(self.average.device), 1 - self.beta)
                self.weight.mul_(self.beta).add_(1 - self.beta)
                estimate = precise(self.average / self.weight)
            value, gradient = cost(joint, self.k, self.lam), cost_gradient(estimate, self.k, self.lam)
        surrogate = (gradient * joint).sum()
        return (value + (surrogate - surrogate.detach())).float().to(f.device)
