"""Kernels that replace Kornia's where `benchmarks/kernels.py` shows a gain. The tests hold them to Kornia's results."""

import math

import torch
import torch.nn.functional as F
from kornia.color import rgb_to_grayscale
from torch import Tensor


def _transposed(images: Tensor) -> Tensor:
    """A contiguous copy with height and width swapped."""
    if not images.is_cpu:
        return images.mT.contiguous()
    # Shuffling channels is the one transposition that torch vectorises on a CPU, which makes it 3 to 6 times as fast.
    n, channels, height, width = images.shape
    shuffled = F.channel_shuffle(images.view(1, -1, 1, height * width).permute(0, 3, 1, 2), height)
    return shuffled.permute(0, 2, 3, 1).reshape(n, channels, width, height)


def _mix_rows(images: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Output row o of image n is Σ_t weights[n, o, t] · row rows[n, o, t]. Returns the transpose, ready for columns."""
    n, channels, height, width = images.shape
    planes = torch.arange(0, n * channels * height, height, device=images.device, dtype=torch.int32)
    rows = rows.int().unsqueeze(-3) + planes.view(n, channels, 1, 1)
    weights = weights.unsqueeze(1).expand_as(rows)
    mixed = F.embedding_bag(
        rows.flatten(0, 2), images.reshape(-1, width), per_sample_weights=weights.flatten(0, 2), mode="sum"
    )
    return _transposed(mixed.view(n, channels, -1, width))


def resized_crop(images: Tensor, boxes: Tensor, size: int) -> Tensor:
    """Each image's box (top, left, height, width) as a square, bilinear and antialiased like torchvision's."""
    centres = (torch.arange(size, device=images.device) + 0.5) / size
    for axis in (0, 1):
        start, length = boxes[:, axis, None], boxes[:, axis + 2, None]
        # Taps come first while the weights are computed: a short last axis would not vectorise.
        taps = torch.arange(math.ceil(2 * max(images.shape[2] / size, 1)), device=images.device).view(-1, 1, 1)
        reach = (length / size).clamp_(min=1)
        middle = centres * length - 0.5
        rows = (middle - reach).floor_().add_(1).clamp_(min=0) + taps
        weights = (reach - (rows - middle).abs_()).clamp_(min=0).mul_((length - rows).clamp_(0, 1))
        weights /= weights.sum(0)
        rows = rows.add_(start).clamp_(max=images.shape[2] - 1)
        rows, weights = (
            _transposed(each.view(1, 1, len(taps), -1)).view(-1, size, len(taps)) for each in (rows, weights)
        )
        images = _mix_rows(images, rows, weights)
    return images.clamp_(0, 1)


def resize(images: Tensor, size: int) -> Tensor:
    """Whole images as squares. This is what "unaugmented" means everywhere."""
    if images.shape[-2:] == (size, size):
        return images
    return F.interpolate(images, (size, size), mode="bilinear", antialias=True).clamp_(0, 1)


def gaussian_blur(images: Tensor, sigma: Tensor, radius: int) -> Tensor:
    """Each image blurred with its own sigma, edges reflected."""
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    # Far taps are cut to zero: denormal weights would slow a CPU many times over.
    weights = F.threshold(torch.softmax(-0.5 * (offsets / sigma.clamp(min=1e-3)[:, None]) ** 2, dim=1), 1e-12, 0)
    for _ in range(2):
        last = images.shape[2] - 1
        rows = (torch.arange(last + 1, device=images.device)[:, None] + offsets).abs()
        images = _mix_rows(images, (last - (last - rows).abs()).clamp_(min=0), weights[:, None])
    return images.clamp_(0, 1)


def grey(images: Tensor) -> Tensor:
    return images if images.shape[1] == 1 else rgb_to_grayscale(images)


def blend_(images: Tensor, other: Tensor, factor: Tensor) -> Tensor:
    """factor · images + (1 − factor) · other, in place: contrast and saturation."""
    other = other * (1 - factor)
    return images.mul_(factor).add_(other).clamp_(0, 1)


def solarize_(images: Tensor, threshold: float) -> Tensor:
    """|1 − x| from the threshold up and |0 − x| below, in place. A CPU is slow to choose between two tensors."""
    return images.sub_(torch.ge(images, threshold, out=torch.empty_like(images))).abs_()


def shift_hue_(images: Tensor, turns: Tensor) -> Tensor:
    """The exact HSV hue shift, in place. It has no comparisons, which are what makes a round trip through HSV slow."""
    red, green, blue = images.split(1, dim=1)
    top, bottom = torch.maximum(torch.maximum(red, green), blue), torch.minimum(torch.minimum(red, green), blue)
    chroma = top - bottom
    # The way round the colour hexagon from red, which is 6 · chroma long.
    way = (green + blue).sub_(red).add_(chroma).sub_(bottom).copysign_(green - blue)
    hue = way.div_(chroma.mul(6).clamp_(min=1e-12)).add_(turns)
    # A channel is at the top within 1/6 turn of its own hue, and at the bottom beyond 1/3.
    offsets = 2.5 - torch.arange(3, device=images.device).view(3, 1, 1) / 3
    distance = torch.add(hue, offsets, out=images).frac_().sub_(0.5).abs_().clamp_(1 / 6, 1 / 3)
    return torch.addcmul(top.add_(chroma), distance, chroma, value=-6, out=images).clamp_(0, 1)
