"""The label-free score: how much the features of one half of an image tell of the content of the other half.

Content is what colour and texture have in common. A class tends to decide both; lighting and staining change only
colour, and a tilt only texture. Halves share no pixel, and nothing here is augmented or depends on a protocol.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from augaudit.hfmca.spectrum import inverse_root

SIDE = 32  # of the images whose content is described
FITTED = 4096  # training images that say what colour and texture have in common
RIDGE = 0.1  # of the mean variance
LEAST_WEIGHT = 0.05  # of a mode of texture, for data whose colours have nothing to do with it


def halves(images: Tensor) -> list[Tensor]:
    """Left and right, each completed by its mirror image. Stretching them would favour encoders trained on crops."""
    columns = torch.arange(images.shape[3], device=images.device)
    return [images.index_select(3, pick(columns, columns.flip(0))) for pick in (torch.minimum, torch.maximum)]


def _white(x: Tensor, ridge: float, fitted: int | None = None) -> Tensor:
    """Centred and whitened by the moments of the first rows."""
    covariance = x[:fitted].T.cov().reshape(x.shape[1], -1)
    return (x - x[:fitted].mean(0)) @ inverse_root(covariance, ridge * covariance.trace() / len(covariance))


def _texture(images: Tensor) -> Tensor:
    """In the top and the bottom, at two scales, the energy of 15 cosine patterns. Brightness and contrast drop out."""
    grey = images.mean(1, keepdim=True)
    grey = (grey - grey.mean((2, 3), keepdim=True)) / (grey.std((2, 3), keepdim=True) + 0.01)
    steps = torch.arange(4.0)
    waves = torch.cos(torch.pi * steps[:, None] * (steps + 0.5) / 4)
    patterns = (waves[:, None, :, None] * waves[None, :, None, :]).view(16, 1, 4, 4)[1:]
    energies = (F.conv2d(F.avg_pool2d(grey, scale), patterns).abs_() for scale in (1, 2))
    return (torch.cat([F.adaptive_avg_pool2d(each, (2, 1)).flatten(1) for each in energies], dim=1) + 1e-3).sqrt()


def _describe(images: Tensor) -> tuple[Tensor, Tensor]:
    """Texture (N, 60), and the mean colours of eight cells (N, 8, C)."""
    texture = torch.cat([*map(_texture, images.split(128))])
    return texture.double(), F.adaptive_avg_pool2d(images, (4, 2)).flatten(2).mT.double()


def content(fitted: Tensor, images: Tensor) -> Tensor:
    """The probe (N, modes) for halves of images: the canonical variates of their texture and colour.

    They are fitted on other halves. Texture's count by their correlation with colour, and colour's by its square.
    """
    n = len(fitted)
    texture, cells = _describe(torch.cat([fitted, images]))
    colour = torch.cat([_white(cell, 1e-3, n) for cell in cells.unbind(1)], dim=1)
    colour = _white(torch.cat([colour, 2 * colour.tanh() ** 2], dim=1), RIDGE, n)
    texture = _white(texture / (texture[:n].std(0) + 1e-3), RIDGE, n)
    u, found, vt = torch.linalg.svd(colour[:n].T @ texture[:n] / n, full_matrices=False)
    # Pairing each half's colour with another's texture shows how much of that correlation is chance.
    chance = torch.linalg.svdvals(colour[:n].roll(1, 0).T @ texture[:n] / n)
    sigma = (found**2 - chance**2).clamp(min=0)
    return torch.cat([texture[n:] @ vt.T * sigma.sqrt().clamp(min=LEAST_WEIGHT), colour[n:] @ u * sigma], dim=1)


def probes(fitted: Tensor, images: Tensor) -> list[Tensor]:
    """For each of `halves`, the content of the other half. Images are (N, C, SIDE, SIDE) in [0, 1]."""
    return [*map(content, fitted.cpu().chunk(2, dim=3), images.cpu().chunk(2, dim=3))][::-1]


def explained(features: Tensor, probe: Tensor) -> Tensor:
    """The percentage of the probe's variance that is linear in the features: a weighted sum of their spectrum.

    It comes as a value for each image. Their mean is the figure, and their spread is its sampling error.
    Each image is predicted from the others alone, so unrelated features give 0 however few the images are.
    """
    n, k = features.shape
    f, probe = _white(features.cpu().double(), RIDGE * max(1, 2 * k / n)), probe - probe.mean(0)
    leverage = 1 / n + f.square().sum(1, keepdim=True) / (n - 1)
    missed = (probe - f @ (f.T @ probe) / (n - 1)) / (1 - leverage)  # by a ridge regression that leaves the image out
    probe = probe * n / (n - 1)  # from the others' mean
    predicted, sizes = probe - missed, probe.square().sum(1)
    agreement, variance = (predicted * probe).sum(1), sizes.mean().clamp(min=1e-12)
    share = agreement.mean() / variance
    influence = (2 * agreement - predicted.square().sum(1) - share * sizes) / variance
    return 100 * (share + influence - influence.mean())
