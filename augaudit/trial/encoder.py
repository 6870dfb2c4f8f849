"""The encoder that a trial leaves behind, and its file."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from augaudit import files
from augaudit.data.contrast import to_bytes
from augaudit.errors import InputError
from augaudit.hfmca import Decomposition, HFMCALoss
from augaudit.protocol.kernels import resize
from augaudit.protocol.pipeline import check_images, to_unit
from augaudit.trial.network import Network
from augaudit.trial.profiles import Architecture

VERSION = 1


class Encoder(nn.Module):
    """Images (N, C, H, W) of any size to backbone features. `config` says how it was built and trained."""

    spectrum: Tensor
    f_basis: Tensor
    g_basis: Tensor

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.config, profile = config, config["profile"]
        architecture = Architecture(**profile["architecture"])
        k = architecture.features
        self.network = Network(architecture)
        self.loss = HFMCALoss(k, profile["measured_together"], profile["lam"], profile["beta"], skip=profile["skip"])
        for name, shape in (("spectrum", (k,)), ("f_basis", (k, k)), ("g_basis", (k, k))):
            self.register_buffer(name, torch.zeros(shape))

    def prepare(self, images: Tensor) -> Tensor:
        """Do to images as the source holds them what loading did: choose channels, scale, and resize."""
        channels = self.config["channels"]
        if channels and images.ndim == 4 and images.shape[1] > max(channels):
            images = images[:, channels]
        depth = None if images.dtype == torch.uint8 else "float" if images.is_floating_point() else "integer"
        if window := self.config["windows"].get(depth):
            images = torch.from_numpy(to_bytes(images.numpy(force=True), window)).to(images.device)
        if images.ndim == 4 and images.shape[1] == 2:
            images = torch.cat([images, torch.zeros_like(images[:, :1])], dim=1)
        check_images(images)
        return resize(to_unit(images), self.config["profile"]["size"])

    def forward(self, images: Tensor) -> Tensor:
        return self.network.features(self.prepare(images))

    def low(self, features: Tensor) -> Tensor:
        """Z⁽¹⁾ (..., K) from backbone features."""
        return self.loss.low(self.network.projector(features.flatten(0, -2))).unflatten(0, features.shape[:-1])

    def eigenfunctions(self, images: Tensor) -> Tensor:
        """Algorithm 2's f̂ (N, K): orthonormal on training views, in the order of `spectrum`."""
        return self.low(self(images)) @ self.f_basis

    def density_ratio(self, images: Tensor, views: Tensor) -> Tensor:
        """Equation 12 (N, M), between each image and each of M sets of L views (M, L, C, H, W)."""
        high = self.loss.high(self.low(self(views.flatten(0, 1))).view(*views.shape[:2], -1))
        modes = Decomposition(self.spectrum, self.f_basis, self.g_basis)
        return modes.density_ratio(self.low(self(images)), high)

    def save(self, path: Path) -> None:
        tensors = {name: tensor.contiguous().cpu() for name, tensor in self.state_dict().items()}
        files.write(path, save(tensors, {"augaudit": json.dumps({"version": VERSION, **self.config})}))


def load_encoder(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Encoder:
    """A trial's encoder, in eval mode. It takes uint8 images, floats in [0, 1], or the kind it was trained on."""
    try:
        with safe_open(path, "pt") as file:
            config = json.loads((file.metadata() or {})["augaudit"])
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (OSError, SafetensorError, KeyError):
        raise InputError(f"{path} is not an encoder of augaudit's; results.csv has their paths") from None
    if config.pop("version") > VERSION:
        raise InputError(f"{path} was written by a newer augaudit; upgrade to read it")
    with torch.random.fork_rng([]):
        encoder = Encoder(config)
    encoder.load_state_dict(state)
    return encoder.to(device).eval().requires_grad_(False)
