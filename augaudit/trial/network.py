"""The network that is trained: a ResNet-18 under torchvision's parameter names, and a projector."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock

from augaudit.hfmca.head import mlp
from augaudit.trial import winograd
from augaudit.trial.profiles import Architecture

STEMS = {"plain": (3, 1, 1), "strided": (3, 2, 1), "imagenet": (7, 2, 3), "whitening": (4, 2, 1)}


class Backbone(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.stem, width = architecture.stem, architecture.widths[0]
        self.conv1 = nn.Conv2d(3, width, *STEMS[self.stem], bias=False).requires_grad_(self.stem != "whitening")
        self.bn1 = nn.BatchNorm2d(width)
        for number, (after, stride) in enumerate(zip(architecture.widths, architecture.strides, strict=True), 1):
            shortcut = None
            if stride > 1 or after != width:
                shortcut = nn.Sequential(nn.Conv2d(width, after, 1, stride, bias=False), nn.BatchNorm2d(after))
            blocks = BasicBlock(width, after, stride, shortcut), BasicBlock(after, after)
            for block in blocks:  # each block starts as the identity, which brief training gains from
                nn.init.zeros_(block.bn2.weight)
            self.add_module(f"layer{number}", nn.Sequential(*blocks))
            width = after
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):  # well conditioned under every seed, at the scale of torch's default
                nn.init.orthogonal_(layer.weight, 3**-0.5)
        # The narrow network has no projector, so the loss leaves its features' means and scales to chance.
        self.norm = nn.BatchNorm1d(width, affine=False) if self.stem == "whitening" else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.pool(self.maps(x))

    def pool(self, maps: Tensor) -> Tensor:
        return self.norm(maps.movedim(1, -1).mean((1, 2)).float())

    def maps(self, x: Tensor) -> Tensor:
        x = self.bn1(self._whiten(x) if self.stem == "whitening" else self.conv1(x)).relu_()
        if self.stem == "imagenet":
            x = F.max_pool2d(x, 3, 2, 1)
        blocks = [block for block in self.modules() if isinstance(block, BasicBlock)]
        while blocks and not winograd.suits(x, blocks):
            x = blocks.pop(0)(x)
        return winograd.through(x, blocks) if blocks else x

    def _whiten(self, x: Tensor) -> Tensor:
        """Fixed filters, pooled before anything that needs a backward pass. The second half negates the first."""
        x = F.conv2d(x, self.conv1.weight.chunk(2)[0], None, 2, 1)
        mean, positive = F.avg_pool2d(x, 4, 2, 1), F.avg_pool2d(x.relu_(), 4, 2, 1)
        return torch.cat([positive, positive - mean], dim=1)

    @torch.no_grad()
    def fit_stem(self, images: Tensor) -> None:
        """The leading principal components of the data's patches, at unit variance and in both signs."""
        patches = F.unfold(images.cpu(), self.conv1.kernel_size, stride=2).mT.flatten(0, 1)
        variances, axes = torch.linalg.eigh(patches.T.cov().double())
        filters = (axes / (variances.clamp(min=0) + 0.01).sqrt()).T.flip(0)[: len(self.conv1.weight) // 2]
        self.conv1.weight.copy_(torch.cat([filters, -filters]).view(self.conv1.weight.shape))


class Network(nn.Module):
    """Views in [0, 1] to the K features that the loss sees."""

    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.backbone = Backbone(architecture)
        self.projector = (
            mlp(architecture.widths[-1], *architecture.projector) if architecture.projector else nn.Identity()
        )
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("std", torch.ones(()))
        self.mixed = False  # bfloat16, in training only: every measure is taken in float32
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def standardise(self, views: Tensor) -> Tensor:
        return (views - self.mean).div_(self.std).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)

    def features(self, views: Tensor) -> Tensor:
        return self.backbone(self.standardise(views))

    def _precision(self, views: Tensor) -> torch.autocast:
        mixed = self.mixed and self.training
        return torch.autocast("cuda" if views.is_cuda else "cpu", torch.bfloat16, mixed, cache_enabled=False)

    def maps(self, views: Tensor) -> Tensor:
        """The backbone's features before pooling."""
        with self._precision(views):
            return self.backbone.maps(self.standardise(views))

    def forward(self, views: Tensor) -> Tensor:
        with self._precision(views):
            return self.projector(self.features(views)).float()

    @torch.no_grad()
    def fit(self, batches: Iterable[Tensor]) -> None:
        """Adapt the input scale, the fixed stem and BatchNorm's statistics to unaugmented training images."""
        batches = list(batches)
        images = torch.cat(batches)
        self.mean.copy_(images.mean())
        self.std.copy_(images.std().clamp(min=1e-3))
        if self.backbone.stem == "whitening":
            self.backbone.fit_stem(self.standardise(images[: max(8, 2**20 // images.shape[-1] ** 2)]))
        torch.optim.swa_utils.update_bn(batches, self)
