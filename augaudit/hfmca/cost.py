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


def _factors(joint: Tensor, k: int, lam: float) -> list[Tensor]:
    """Cholesky's factors of R12 and R2. That of R1 is the corner of R12's, so R1's terms cancel below.

    Where there is no factor it is NaN: raising would make the host wait for the device.
    """
    found = (torch.linalg.cholesky_ex(ridged(matrix, lam)) for matrix in (joint, joint[k:, k:]))
    return [factor + torch.where(failed == 0, 0.0, torch.nan) for factor, failed in found]


def _cost(whole: Tensor, second: Tensor) -> Tensor:
    return 2 * (whole.diagonal()[-len(second) :] / second.diagonal()).log().sum()


def _gradient(whole: Tensor, second: Tensor) -> Tensor:
    k, eye = len(whole) - len(second), torch.eye(len(whole), dtype=whole.dtype, device=whole.device)
    both = torch.linalg.solve_triangular(whole.T, eye[:, k:], upper=True)
    own = torch.linalg.solve_triangular(second.T, eye[k:, k:], upper=True)
    gradient = both @ both.T
    gradient[k:, k:] -= own @ own.T
    return gradient


def cost(joint: Tensor, k: int, lam: float = 0.0) -> Tensor:
    """Equations 3 and 10: log det R12 − log det R1 − log det R2, where R1 is the first k rows and columns."""
    return _cost(*_factors(joint, k, lam))


def cost_gradient(joint: Tensor, k: int, lam: float = 0.0) -> Tensor:
    """Equation 13: the cost's derivative by the joint moment, R12⁻¹ − diag(R1⁻¹, R2⁻¹)."""
    return _gradient(*_factors(joint, k, lam))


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
            factors = _factors(joint, self.k, self.lam)
            value = _cost(*factors)
            if self.beta and self.training:
                self.average.lerp_(joint.float().to(self.average.device), 1 - self.beta)
                self.weight.mul_(self.beta).add_(1 - self.beta)
                factors = _factors(precise(self.average / self.weight), self.k, self.lam)
            gradient = _gradient(*factors)
        surrogate = (gradient * joint).sum()
        return (value + (surrogate - surrogate.detach())).float().to(f.device)
