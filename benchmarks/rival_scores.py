"""The label-free scores that ours is held against, each on an encoder's backbone features."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

import augaudit
from augaudit.data import Data
from augaudit.hfmca.spectrum import inverse_root
from augaudit.trial.measure import SCORED

FITTED = 3072  # training images for the rotation probe
LIDAR_IMAGES, LIDAR_VIEWS = 1024, 8


def effective_rank(values: Tensor) -> float:
    shares = values.clamp(min=0) / values.abs().sum() + 1e-7
    return float((-shares * shares.log()).sum().exp())


def rankme(features: Tensor) -> float:
    """Garrido et al. 2023."""
    return effective_rank(torch.linalg.svdvals(features.double()))


def lidar(features: Tensor) -> float:
    """Thilak et al. 2024, from (images, views, width) under the protocol that trained the encoder."""
    means = features.double().mean(1)
    white = inverse_root((features - means[:, None]).flatten(0, 1).T.cov(), 1e-4)
    return effective_rank(torch.linalg.eigvalsh(white @ means.T.cov() @ white))


def rotation_probe(fitted: Tensor, held_out: Tensor) -> float:
    """Reed et al. 2021: a linear classifier's accuracy at telling four rotations apart, from (4, images, width)."""
    mean, deviation = fitted.mean((0, 1)), fitted.std((0, 1)) + 1e-6
    x, turns = ((fitted - mean) / deviation).flatten(0, 1), torch.arange(4).repeat_interleave(fitted.shape[1])
    linear = torch.nn.Linear(x.shape[1], 4)
    for parameter in linear.parameters():
        torch.nn.init.zeros_(parameter)
    optimiser = torch.optim.LBFGS(linear.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        (value := F.cross_entropy(linear(x), turns) + 1e-4 * linear.weight.square().sum()).backward()
        return value.detach()

    optimiser.step(loss)
    return 100 * float((linear((held_out - mean) / deviation).argmax(2) == torch.arange(4)[:, None]).float().mean())


def rival_scores(path: Path, protocol: augaudit.Protocol, data: Data) -> dict[str, float]:
    torch.set_num_threads(1)
    encoder = augaudit.load_encoder(path)
    train, val = (
        torch.tensor(np.asarray(data.pixels[rows])) for rows in (data.train.rows[:FITTED], data.val.rows[:SCORED])
    )

    def embed(images: Tensor) -> Tensor:
        return torch.cat([*map(encoder, images.split(256))])

    fitted, held_out = (torch.stack([embed(x.rot90(turns, (2, 3))) for turns in range(4)]) for x in (train, val))
    views = augaudit.compile_protocol(protocol, encoder.config["profile"]["size"], 0).draw(
        val[:LIDAR_IMAGES], LIDAR_VIEWS
    )
    return {
        "rankme": rankme(torch.cat([fitted[0], held_out[0]])),
        "lidar": lidar(embed(views.flatten(0, 1)).unflatten(0, views.shape[:2])),
        "rotation": rotation_probe(fitted, held_out),
    }
