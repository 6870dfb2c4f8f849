"""3×3 convolutions of 4×4 maps by Winograd's F(4, 3), which takes a quarter of the multiplications.

The narrow network spends most of its time on such maps. Only for float32 on a CPU: the transforms would magnify
bfloat16's rounding, and a GPU's library chooses its own algorithm.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock

SIDE = 4


def _transforms() -> list[Tensor]:
    """Evaluate a row and a reversed kernel as polynomials at six points; interpolate the middle of their product."""
    points = torch.tensor([0, 0.7, -0.7, 1.5, -1.5, 0], dtype=torch.float64, device="cpu")

    def powers(count: int) -> Tensor:
        matrix = torch.linalg.vander(points, N=count)
        matrix[-1] = matrix[-1].flip(0)  # the last point is infinity
        return matrix

    rows = powers(SIDE), powers(3).flip(1), powers(SIDE + 2).inverse()[1:-1]
    return [torch.kron(each.contiguous(), each.contiguous()).float() for each in rows]


MAPS, KERNELS, BACK = _transforms()


def _convolve(rows: Tensor, conv: nn.Conv2d) -> Tensor:
    maps = (MAPS @ rows.view(SIDE**2, -1)).view(len(MAPS), -1, conv.in_channels)
    kernels = (KERNELS @ conv.weight.permute(2, 3, 0, 1).reshape(9, -1)).view(len(MAPS), -1, conv.in_channels)
    return (BACK @ (maps @ kernels.mT).flatten(1)).view(len(rows), -1, 1, 1)


def suits(x: Tensor, blocks: Sequence[BasicBlock]) -> bool:
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return plain and x.shape[2:] == (SIDE, SIDE) and all(block.stride == 1 for block in blocks)


def through(x: Tensor, blocks: Sequence[BasicBlock]) -> Tensor:
    """The blocks' output. Between them maps are held position by position, so that nothing is transposed."""
    rows = x.permute(2, 3, 0, 1).reshape(-1, x.shape[1], 1, 1).contiguous()
    for block in blocks:
        residual = block.bn2(_convolve(block.bn1(_convolve(rows, block.conv1)).relu_(), block.conv2))
        if block.downsample:
            conv, norm = block.downsample
            rows = norm((rows.flatten(1) @ conv.weight.flatten(1).T)[..., None, None])
        rows = residual.add_(rows).relu_()
    return rows.view(SIDE, SIDE, len(x), -1).permute(2, 3, 0, 1)
