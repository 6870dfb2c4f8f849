"""The cost, its floor and the two spectra, from the features of views."""

from dataclasses import dataclass

import torch
from torch import Tensor

from augaudit.hfmca import HFMCALoss, cost, decompose, joint_moment, leak_free_spectrum


@dataclass(frozen=True)
class Dependence:
    cost: float
    floor: float
    spectrum: list[float]  # leak-free; its sum is `dependence`
    paper_spectrum: list[float]  # by algorithm 2, without λ


@torch.no_grad()
def measure_dependence(low: Tensor, loss: HFMCALoss, views: int, alike: Tensor | None = None) -> Dependence:
    """From Z⁽¹⁾ (N, a multiple of `views`, K), with the loss in eval mode.

    `alike` are features of identically distributed views, if those in `low` are of several kinds.
    """
    k, lam = low.shape[-1], loss.fmca.lam
    true = low.reshape(-1, views, k)
    # Each place in the head's input keeps its kind of view, but takes it from a random image.
    order = torch.rand(true.shape[:2], generator=torch.Generator().manual_seed(0)).argsort(0)
    dealt = true.gather(0, order.to(low.device)[..., None].expand_as(true))
    joint, unrelated = (joint_moment(each, loss.high(each)) for each in (true, dealt))
    return Dependence(
        cost=cost(joint, k, lam).item(),
        floor=cost(unrelated, k, lam).item(),
        spectrum=leak_free_spectrum(low if alike is None else alike).tolist(),
        paper_spectrum=decompose(joint, k).spectrum.tolist(),
    )
