"""How far colour alone tells which image a view comes from."""

import torch
from torch import Tensor

from augaudit.hfmca.cost import precise
from augaudit.hfmca.spectrum import inverse_root

CANDIDATES = 10
IMAGES = 512
GREY_LEVEL = 1 / 255


def colour_statistics(views: Tensor) -> Tensor:
    """Each channel's mean and deviation: (..., 2 C) from (..., C, H, W)."""
    return torch.cat([views.mean((-2, -1)), views.std((-2, -1))], dim=-1)


def colour_match(statistics: Tensor) -> float:
    """The percentage of views that are nearer to another view of their image than to views of nine other images.

    `statistics` are (images, views, numbers). Distances count in units of what augmentation does to them.
    """
    x = precise(statistics[:IMAGES, :4])
    within = (x - x.mean(1, keepdim=True)).flatten(0, 1)
    x = (x @ inverse_root(within.T.cov(), GREY_LEVEL**2)).transpose(0, 1)
    distances = torch.cdist(x, x.roll(1, 0), compute_mode="donot_use_mm_for_euclid_dist")
    farther = (distances > distances.diagonal(0, 1, 2)[..., None]).sum(2) / (x.shape[1] - 1)
    return 100 * float((farther ** (CANDIDATES - 1)).mean())
