"""HFMCA's head and loss."""

from itertools import pairwise

from torch import Tensor, nn

from augaudit.hfmca.cost import FMCALoss


def mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths[:-1]):
        layers += [nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1], bias=False))


class HFMCALoss(nn.Module):
    """Equation 10 for features (N, L, K) of L views of N images. It holds the head, so optimise its parameters too.

    The head is three layers over the concatenated views, which is what the paper's CNN on a 3×3 grid amounts to.
    With `skip` it starts as the views' mean and learns a correction. Both sides are standardised, because what λ does
    depends on their scale.
    """

    def __init__(
        self, features: int, views: int, lam: float = 0.1, beta: float = 0.0, hidden: int = 256, skip: bool = True
    ) -> None:
        super().__init__()
        self.views, self.skip = views, skip
        self.head = mlp(views * features, hidden, hidden, features)
        self.scale_f, self.scale_g = (nn.BatchNorm1d(features, affine=False) for _ in range(2))
        self.fmca = FMCALoss(features, lam=lam, beta=beta)
        if skip:
            nn.init.zeros_(self.head.get_parameter("6.weight"))

    def low(self, features: Tensor) -> Tensor:
        """Z⁽¹⁾, in the shape of `features`."""
        return self.scale_f(features.float().flatten(0, -2)).view(features.shape)

    def high(self, low: Tensor) -> Tensor:
        """Z⁽²⁾ (N, K) from Z⁽¹⁾ (N, L, K)."""
        high = self.head(low.flatten(1)).float()
        return self.scale_g(high + low.mean(1) if self.skip else high)

    def forward(self, features: Tensor) -> Tensor:
        low = self.low(features)
        return self.fmca(low, self.high(low))
