"""A protocol compiled into a batched module. Parameters are drawn on the host, so a device never makes it wait."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from augaudit.errors import InputError
from augaudit.protocol import kernels
from augaudit.protocol.load import ProtocolLike, load_protocol
from augaudit.protocol.spec import Kind, Protocol
from augaudit.protocol.transforms import Frame

CPU_CHUNK = 2**21  # floats in one pass, so that the pictures stay in the processor's cache
DEVICE_CHUNK = 2**27

# Once it has freed a block this large, glibc reuses smaller ones in place of asking the system for fresh pages.
torch.empty(2**25 - 2**16, dtype=torch.uint8, device="cpu")


def check_images(images: Tensor) -> None:
    if not isinstance(images, Tensor) or images.ndim != 4 or images.shape[1] not in (1, 3):
        got = tuple(images.shape) if isinstance(images, Tensor) else type(images).__name__
        raise InputError(f"expected a tensor of shape (N, 1 or 3, H, W), got {got}")
    if images.dtype != torch.uint8 and not images.is_floating_point():
        raise InputError(f"expected uint8 images, or floats in [0, 1], got {images.dtype}")
    # Looking at values on another device would make the host wait for it.
    if images.is_floating_point() and images.is_cpu and images.numel():
        low, high = images.detach().aminmax()
        if not (low >= -1e-3 and high <= 1 + 1e-3):
            raise InputError(f"float images must lie in [0, 1], got values from {low:.3g} to {high:.3g}")


def to_unit(images: Tensor) -> Tensor:
    """A contiguous float32 copy in [0, 1]."""
    floats = images.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
    return floats.div_(255) if images.dtype == torch.uint8 else floats


def send(value: Any, device: torch.device) -> Any:
    """An array as a tensor on the device, without waiting for it. Other values pass through."""
    if not isinstance(value, np.ndarray):
        return value
    tensor = torch.from_numpy(value.astype(np.float32) if value.dtype.kind == "f" else value)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


class Views(nn.Module):
    """Turns uint8 or float images (N, C, H, W) into views: floats (N, C, size, size) in [0, 1].

    Each call draws anew for each image. Without a `seed` the draws follow torch's global generator.
    """

    def __init__(self, protocol: Protocol, size: int, seed: int | None = None) -> None:
        super().__init__()
        if size < 1:
            raise InputError(f"size must be at least 1, got {size}")
        self.kinds, self.size = protocol.kinds, size
        self.generator = None if seed is None else torch.Generator().manual_seed(seed)

    def forward(self, images: Tensor) -> Tensor:
        """One view of each image; of a random kind, if the protocol has several."""
        return self.draw(images, 1)[:, 0]

    def recipe(self, images: Tensor) -> list[Tensor]:
        """The protocol's own list of views, `count` of each kind at its own size, as a training loop wants them."""
        check_images(images)
        rows, aspect = np.arange(len(images)), _aspect(images)
        return [
            self._render(kind, images, rows, aspect, self._next_seed())
            for kind in self.kinds
            for _ in range(kind.count)
        ]

    def draw(
        self,
        images: Tensor,
        count: int,
        *,
        seed: Sequence[int] | None = None,
        aspect: np.ndarray | None = None,
        shuffle_kinds: bool = False,
    ) -> Tensor:
        """`count` views of each image, (N, count, C, size, size). Smaller kinds of view are enlarged to fit.

        An image's views follow the kinds' proportions, unless `shuffle_kinds` draws each view's kind on its own.
        """
        check_images(images)
        seed = self._next_seed() if seed is None else seed
        aspect = _aspect(images) if aspect is None else aspect
        shape = (len(images), count, images.shape[1], self.size, self.size)
        rows = np.arange(len(images)).repeat(count)
        if len(self.kinds) == 1:
            return kernels.resize(self._render(self.kinds[0], images, rows, aspect, seed), self.size).view(shape)

        places = np.random.default_rng(seed).random(shape[:2])
        if not shuffle_kinds:
            places = (places[:, :1] + np.arange(count)) / count
        ends = np.cumsum([kind.count for kind in self.kinds])
        chosen = np.searchsorted(ends, places.ravel() * ends[-1], side="right")
        views = torch.empty(shape, dtype=torch.float32, device=images.device)
        for number in np.unique(chosen):
            where = np.flatnonzero(chosen == number)
            part = self._render(self.kinds[number], images, rows[where], aspect, [*seed, number + 1])
            views.flatten(0, 1).index_copy_(0, send(where, images.device), kernels.resize(part, self.size))
        return views

    def _next_seed(self) -> list[int]:
        return [int(torch.randint(2**62, (), generator=self.generator, device="cpu"))]

    @torch.no_grad()
    def _render(self, kind: Kind, images: Tensor, rows: np.ndarray, aspect: np.ndarray, seed: Sequence[int]) -> Tensor:
        size = kind.side(self.size)
        # A stream for each transform: two protocols under one seed share the draws of what they have in common.
        names = [transform.name for transform in kind.active]
        streams = [
            np.random.default_rng([*seed, zlib.crc32(name.encode()), names[:i].count(name)])
            for i, name in enumerate(names)
        ]
        floats = images.shape[1] * max(*images.shape[2:], size) ** 2
        chunk = max(1, (CPU_CHUNK if images.is_cpu else DEVICE_CHUNK) // floats)
        parts, flat = [], images.flatten(1)
        with torch.autocast("cuda" if images.is_cuda else "cpu", enabled=False):
            for start in range(0, len(rows), chunk):
                part = rows[start : start + chunk]
                views = to_unit(flat.index_select(0, send(part, images.device)).view(-1, *images.shape[1:]))
                parts.append(_transform(views, kind, streams, aspect[part], size))
        if not parts:
            return torch.empty(0, images.shape[1], size, size, device=images.device)
        return parts[0] if len(parts) == 1 else torch.cat(parts)


class Places(Views):
    """Where in its image each pixel of a view comes from, along one axis. A seed gives the views that `Views` gives."""

    def __init__(self, protocol: Protocol, size: int, axis: int) -> None:
        super().__init__(protocol, size)
        self.axis = axis
        self.kinds = [
            kind.model_copy(update={"transforms": [each for each in kind.transforms if each.moves]})
            for kind in self.kinds
        ]

    def draw(self, images: Tensor, count: int, **options: Any) -> Tensor:
        ramp = torch.linspace(0, 1, images.shape[2 + self.axis], device=images.device)
        return super().draw(ramp.unsqueeze(1 - self.axis).expand(images.shape), count, **options)


def _aspect(images: Tensor) -> np.ndarray:
    return np.full(len(images), images.shape[3] / images.shape[2])


def _transform(views: Tensor, kind: Kind, streams: list[np.random.Generator], aspect: np.ndarray, size: int) -> Tensor:
    """Apply the kind's transforms in order. Pictures keep all their pixels until the crop, if there is one."""
    if not kind.crops:
        views = kernels.resize(views, size)
    for step, rng in zip(kind.active, streams, strict=True):
        if not step.resizes:
            views = kernels.resize(views, max(views.shape[2:]))
        chosen = np.flatnonzero(rng.random(len(views)) < step.chance)
        frame = Frame(views.shape[2], views.shape[3], aspect[chosen], size)
        draws = {key: send(value, views.device) for key, value in step.draw(rng, frame).items()}
        if len(chosen) == len(views):
            views = step.apply(views, **draws)
        else:
            source, where = views, send(chosen, views.device)
            views = kernels.resize(views, size) if step.resizes else views
            if len(chosen):
                views.index_copy_(0, where, step.apply(source.index_select(0, where), **draws))
        if step.resizes:
            aspect = np.ones(len(views))
    return views


def compile_protocol(protocol: ProtocolLike = "simclr", size: int = 32, seed: int | None = None) -> Views:
    """A protocol as an `nn.Module` that augments a batch on whatever device it is on."""
    return Views(load_protocol(protocol), size, seed)
