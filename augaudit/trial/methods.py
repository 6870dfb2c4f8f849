"""What is minimised. The rivals of HFMCA take their losses and heads from lightly, and share our training loop."""

import copy
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from augaudit.errors import InputError
from augaudit.hfmca import HFMCALoss
from augaudit.trial.network import Network
from augaudit.trial.profiles import Profile


class Method(nn.Module):
    """Takes the network and views (N · V, C, H, W). Returns the loss, and the measured features (N, V, K).

    It holds whatever else is trained. No encoder keeps that, so reading one never needs lightly.
    """

    def __init__(self, profile: Profile) -> None:
        super().__init__()
        self.views = profile.views

    def forward(self, network: Network, views: Tensor, *places: Tensor) -> tuple[Tensor, Tensor]:
        features = network(views).unflatten(0, (-1, self.views))
        return self.loss(features.unbind(1)), features

    def loss(self, features: tuple[Tensor, ...]) -> Tensor:
        raise NotImplementedError


class HFMCA(Method):
    def __init__(self, profile: Profile, criterion: HFMCALoss) -> None:
        super().__init__(profile)
        self.criterion = criterion

    def forward(self, network: Network, views: Tensor, *places: Tensor) -> tuple[Tensor, Tensor]:
        low = self.criterion.low(network(views).unflatten(0, (-1, self.views)))
        return self.criterion.fmca(low, self.criterion.high(low)), low


class Joint(Method):
    """One head for both views, and a loss between them: SimCLR, Barlow Twins and VICReg."""

    def __init__(self, profile: Profile, head: nn.Module, criterion: nn.Module) -> None:
        super().__init__(profile)
        self.head, self.criterion = head, criterion

    def loss(self, features: tuple[Tensor, ...]) -> Tensor:
        return self.criterion(*map(self.head, features))


class Siamese(Method):
    """Each view predicts the mean of the others: SimSiam with two views, FastSiam with four."""

    def __init__(self, profile: Profile, head: nn.Module, predictor: nn.Module, criterion: nn.Module) -> None:
        super().__init__(profile)
        self.head, self.predictor, self.criterion = head, predictor, criterion

    def loss(self, features: tuple[Tensor, ...]) -> Tensor:
        z = torch.stack([*map(self.head, features)])
        others = (z.sum(0) - z).detach() / (self.views - 1)
        return self.criterion(torch.cat([*map(self.predictor, z)]), others.flatten(0, 1))


class MoCo(Joint):
    """One view is the query; a slowly following copy of the network makes the other's key."""

    def __init__(self, profile: Profile, head: nn.Module, criterion: Any, network: Network) -> None:
        super().__init__(profile, head, criterion)
        self.follower = copy.deepcopy(nn.Sequential(network, head)).requires_grad_(False)
        self.momentum = 1 - max(0.001, min(1, 3 / profile.steps))  # the published 0.999 needs long training
        for name, buffer in list(criterion.memory_bank.named_buffers()):  # so that checkpoints hold the queue
            criterion.memory_bank.register_buffer(name, buffer)

    def forward(self, network: Network, views: Tensor, *places: Tensor) -> tuple[Tensor, Tensor]:
        first, second = views.unflatten(0, (-1, 2)).unbind(1)
        with torch.no_grad():
            leading: list[Tensor] = [*network.parameters(), *self.head.parameters()]
            torch._foreach_lerp_([*self.follower.parameters()], leading, 1 - self.momentum)
            key = self.follower[1](behind := self.follower[0](second))
        query = network(first)
        return self.criterion(self.head(query), key), torch.stack([query, behind], dim=1)


class VICRegL(Joint):
    """VICReg on whole views and on the cells of their feature maps, matched by their places in the image."""

    def __init__(self, profile: Profile, head: nn.Module, criterion: nn.Module, local: nn.Module) -> None:
        super().__init__(profile, head, criterion)
        self.local = local

    def forward(self, network: Network, views: Tensor, *places: Tensor) -> tuple[Tensor, Tensor]:
        maps = network.maps(views)
        grids = F.adaptive_avg_pool2d(torch.stack([each[:, 0] for each in places], dim=1), maps.shape[-1])
        whole, cells, grids = (
            each.unflatten(0, (-1, 2))
            for each in (network.backbone.pool(maps), maps.float().movedim(1, -1), grids.movedim(1, -1))
        )
        pairs = [(self.head(whole[:, view]), self.local(cells[:, view])) for view in range(2)]
        return self.criterion(pairs, grids.unbind(1)).sum(), whole


def check_installed(method: str) -> None:
    if method != "hfmca" and not find_spec("lightly"):
        raise InputError(f"{method} needs lightly: install augaudit with its extra 'methods', or pip install lightly")


def rival(profile: Profile, network: Network) -> Method:
    """Wide layers are four times the backbone's width, which for a ResNet-18 is the paper's 2,048."""
    from lightly import loss
    from lightly.models.modules import heads

    width = profile.architecture.features
    wide = 4 * width

    def siamese() -> Method:
        head, predictor = heads.SimSiamProjectionHead(width, wide, wide), heads.SimSiamPredictionHead(wide, width, wide)
        return Siamese(profile, head, predictor, loss.NegativeCosineSimilarity())

    makers: dict[str, Callable[[], Method]] = {
        "simclr": lambda: Joint(profile, heads.SimCLRProjectionHead(width, wide, 128), loss.NTXentLoss(0.1)),
        "moco": lambda: MoCo(
            profile, heads.MoCoProjectionHead(width, wide, 128), loss.NTXentLoss(0.1, (4096, 128)), network
        ),
        "barlow-twins": lambda: Joint(
            profile, heads.BarlowTwinsProjectionHead(width, wide, wide), loss.BarlowTwinsLoss()
        ),
        "simsiam": siamese,
        "fastsiam": siamese,
        "vicreg": lambda: Joint(profile, heads.VICRegProjectionHead(width, wide, wide), loss.VICRegLoss()),
        "vicregl": lambda: VICRegL(
            profile,
            heads.VICRegProjectionHead(width, wide, wide),
            loss.VICRegLLoss(num_matches=(4, 4)),
            heads.VicRegLLocalProjectionHead(width, width // 2, width // 2),
        ),
    }
    return makers[profile.method]()
