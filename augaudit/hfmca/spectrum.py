"""What is read off trained networks: the spectrum, the eigenfunctions and the density ratio."""

from dataclasses import dataclass

import torch
from torch import Tensor

from augaudit.hfmca.cost import precise, ridged

RIDGE = 1e-4  # of the mean variance: dead features count as 0


def inverse_root(matrix: Tensor, lam: float | Tensor = 0.0) -> Tensor:
    """Equation 4: R^(−1/2). Directions with no variance map to 0."""
    values, vectors = torch.linalg.eigh(ridged(matrix, lam))
    return vectors * torch.where(values > values[-1].abs() * 1e-12, values.rsqrt(), 0) @ vectors.T


@dataclass(frozen=True)
class Decomposition:
    """The spectrum σ, largest first, and the linear maps from network outputs to eigenfunctions."""

    spectrum: Tensor
    f_basis: Tensor
    g_basis: Tensor

    def phi(self, f: Tensor) -> Tensor:
        """Equations 6 and 11: Uᵀ R1^(−1/2) f. (Equation 11 prints U for Uᵀ.)"""
        return precise(f) @ precise(self.f_basis)

    def psi(self, g: Tensor) -> Tensor:
        """Equations 6 and 11: Vᵀ R2^(−1/2) g."""
        return precise(g) @ precise(self.g_basis)

    def density_ratio(self, f: Tensor, g: Tensor) -> Tensor:
        """Equation 12: p(x, y) / (p(x) p(y)) for every row of f with every row of g."""
        return self.phi(f) * precise(self.spectrum).sqrt() @ self.psi(g).T


def decompose(joint: Tensor, k: int, lam: float = 0.0) -> Decomposition:
    """Equations 4 to 6 and 11, algorithm 2: whiten both sides, then take the cross-moment's singular vectors."""
    white_f, white_g = inverse_root(joint[:k, :k], lam), inverse_root(joint[k:, k:], lam)
    u, roots, vt = torch.linalg.svd(white_f @ joint[:k, k:] @ white_g, full_matrices=False)
    return Decomposition(roots**2, white_f @ u, white_g @ vt.T)


def leak_free_spectrum(f: Tensor) -> Tensor:
    """The eigenvalues of R1⁻¹ C for features (N, L, K), where C pairs two different views of one image.

    No view is compared with itself, so unrelated views give 0, give or take noise of either sign.
    """
    n, views, k = f.shape
    f = precise(f)
    f = f - f.mean((0, 1))
    flat, means = f.flatten(0, 1), f.mean(1)
    # The two mean squares of an analysis of variance: centring then biases neither moment, however few the images.
    between = views * means.T @ means
    within = (flat.T @ flat - between) / (n * (views - 1))
    shared = (between / (n - 1) - within) / views
    total = shared + within
    white = inverse_root(total, RIDGE * total.trace() / k)
    return torch.linalg.eigvalsh(white @ shared @ white).flip(0)
