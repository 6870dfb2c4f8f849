"""The peer: lightly as its own examples show it, on our encoder.

Its transforms in a DataLoader, its heads and losses, and SGD, in float32. As in its benchmarks for CIFAR, there is
momentum, weight decay and a cosine schedule, jitter is at the CIFAR strength and there is no blur. Images come from
memory, which spares it the decoding of files.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from common import now
from lightly import loss, transforms
from lightly.models import modules
from PIL import Image
from torch import Tensor, nn

import augaudit
from augaudit.data import Data
from augaudit.evaluation.accuracy import accuracy
from augaudit.trial.feed import Feed
from augaudit.trial.measure import Measures
from augaudit.trial.profiles import fit_profile
from augaudit.trial.spec import Trial
from augaudit.trial.train import initial_encoder


@dataclass(frozen=True)
class Recipe:
    method: str  # simclr or fastsiam
    lr: float
    temperature: float = 0.0
    batch: int = 256


class Pictures(torch.utils.data.Dataset):
    def __init__(self, data: Data, transform: object) -> None:
        self.images, self.transform = data.images(data.train).transpose(0, 2, 3, 1).copy(), transform

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> list[Tensor]:
        return self.transform(Image.fromarray(self.images[index]))


class Peer:
    def __init__(
        self, data: Data, recipe: Recipe, profile: str, device: torch.device, workers: int, seed: int = 0
    ) -> None:
        self.data, self.recipe, self.device, self.feed = data, recipe, device, Feed(data, device)
        self.trial = Trial(augaudit.load_protocol("simclr"), "", fit_profile(profile, data), seed)
        self.encoder = initial_encoder(self.trial, self.feed, data.about)
        network, width = self.encoder.network, self.trial.profile.architecture.widths[-1]
        shared = {
            "input_size": self.trial.profile.size,
            "gaussian_blur": 0.0,
            "normalize": {"mean": [network.mean.item()] * 3, "std": [network.std.item()] * 3},
        }
        torch.manual_seed(seed)
        if recipe.method == "simclr":
            transform, self.views = transforms.SimCLRTransform(cj_strength=0.5, **shared), 2
            self.heads = nn.ModuleList([modules.SimCLRProjectionHead(width, 512, 128)])
            self.criterion = loss.NTXentLoss(recipe.temperature)
        else:
            transform, self.views = transforms.FastSiamTransform(**shared), 4
            self.heads = nn.ModuleList(
                [modules.SimSiamProjectionHead(width, 512, 128), modules.SimSiamPredictionHead(128, 64, 128)]
            )
            self.criterion = loss.NegativeCosineSimilarity()
        self.heads.to(device)
        loader = torch.utils.data.DataLoader(
            Pictures(data, transform),
            recipe.batch,
            shuffle=True,
            drop_last=True,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=device.type == "cuda",
        )
        self.batches: Iterator[list[Tensor]] = itertools.chain.from_iterable(itertools.repeat(loader))
        weights = [each for each in (*network.backbone.parameters(), *self.heads.parameters()) if each.requires_grad]
        self.optimiser = torch.optim.SGD(weights, recipe.lr, 0.9, weight_decay=5e-4)

    def step(self, done: float = 0.0) -> int:
        """One step, `done` of the way through the schedule. Returns its number of views."""
        self.optimiser.param_groups[0]["lr"] = self.recipe.lr * (1 + math.cos(math.pi * done)) / 2
        backbone = self.encoder.network.backbone.train()
        z = [self.heads[0](backbone(view.to(self.device, non_blocking=True))) for view in next(self.batches)]
        if self.recipe.method == "simclr":
            value = self.criterion(*z)
        else:
            total = torch.stack(z).detach().sum(0)
            value = sum(self.criterion(self.heads[1](own), (total - own.detach()) / 3) for own in z) / 4
        value.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        return self.views * self.recipe.batch

    def train(self, seconds: float) -> int:
        """A whole schedule in that much time. Returns the views seen."""
        began, views = now(self.device), 0
        while (done := (now(self.device) - began) / seconds) < 1:
            views += self.step(done)
        return views

    def knn(self) -> float:
        ranks = Measures(self.trial, self.encoder, self.data, self.feed).knn("val")
        return accuracy(ranks == 0, self.data.val.labelled().labels, self.data.about.balanced)
