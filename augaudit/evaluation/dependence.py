"""The cost, its floor and the two spectra, from the features of views."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from augaudit.hfmca import HFMCALoss, cost, decompose, joint_moment, leak_free_spectrum


@dataclass(frozen=True)
class Dependence:
    spectrum: list[float]  # leak-free; its sum is `dependence`
    cost: float | None = None
    floor: float | None = None
    paper_spectrum: list[float] = field(default_factory=list)  # by algorithm 2, without λ


def _dealt(features: Tensor) -> Tensor:
    """Each place among an image's views keeps its kind of view, but takes it from a random image."""
    order = torch.rand(features.shape[:2], generator=torch.Generator().manual_seed(0)).argsort(0)
    return features.gather(0, order.to(features.device)[..., None].expand_as(features))


def modes_above_noise(features: Tensor, spectrum: list[float]) -> int:
    """How many of the features' leak-free eigenvalues exceed the largest one that unrelated views give."""
    noise = leak_free_spectrum(_dealt(features))[0].item()
    return sum(value > noise for value in spectrum)


@torch.no_grad()
def measure_dependence(low: Tensor, loss: HFMCALoss | None, alike: Tensor | None = None) -> Dependence:
    """From Z⁽¹⁾ (N, a multiple of L, K), with the loss in eval mode. Without a loss there is only the spectrum.

    `alike` are features of identically distributed views, if those in `low` are of several kinds.
    """
    spectrum = leak_free_spectrum(low if alike is None else alike).tolist()
    if loss is None:
        return Dependence(spectrum)
    k, lam = low.shape[-1], loss.fmca.lam
    true = low.reshape(-1, loss.views, k)
    joint, unrelated = (joint_moment(each, loss.high(each)) for each in (true, _dealt(true)))
    return Dependence(
        cost=cost(joint, k, lam).item(),
        floor=cost(unrelated, k, lam).item(),
        spectrum=spectrum,
        paper_spectrum=decompose(joint, k).spectrum.tolist(),
    )
