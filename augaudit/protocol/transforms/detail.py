"""Transforms that take detail away."""

import math
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from augaudit.protocol import kernels
from augaudit.protocol.transforms.base import Draws, Frame, Inexpressible, Range, Transform, Unit, call, span
from augaudit.protocol.transforms.geometry import draw_boxes

PUBLISHED_SIZE = 224
PUBLISHED_SIGMA = 0.1, 2.0


class Blur(Transform):
    """GaussianBlur, in pixels of a 224 px view and scaled to the real one. Strength s: sigma from [0.5 s, 10 s]."""

    name = "blur"
    usual_p = 0.5
    usual = 0.2
    sigma: Annotated[Range, span(0, 50)] = PUBLISHED_SIGMA
    kernel_size: Annotated[int, Field(ge=3, le=PUBLISHED_SIZE)] | None = None

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        return {"sigma": (strength / 2, 10 * strength)}

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        sigma = rng.uniform(*self.sigma, len(frame)) * (frame.width / PUBLISHED_SIZE)
        return {"sigma": sigma, "radius": self._radius(frame.width)}

    def _radius(self, width: int) -> int:
        return math.ceil((self.kernel_size // 2 if self.kernel_size else 3 * self.sigma[1]) * (width / PUBLISHED_SIZE))

    def _sigma(self, width: int) -> Range:
        low, high = (max(round(each * width / PUBLISHED_SIZE, 4), 0.001) for each in self.sigma)
        return low, high

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return kernels.gaussian_blur(images, draws["sigma"], draws["radius"])

    @property
    def in_pixels(self) -> bool:
        return True

    def to_torchvision(self, size: int) -> str:
        return self._sometimes(call("v2.GaussianBlur", 2 * self._radius(size) + 1, sigma=self._sigma(size)))

    def to_kornia(self, size: int) -> str:
        return call("K.RandomGaussianBlur", 2 * self._radius(size) + 1, sigma=self._sigma(size), p=self.chance)

    def to_solo_learn(self, size: int) -> dict[str, dict[str, Any]]:
        low, high = self._sigma(size)
        if not np.allclose((low, high), PUBLISHED_SIGMA, 0.01):
            raise Inexpressible(f"its sigma is always 0.1 to 2 px, and this one is {low:g} to {high:g} at {size} px")
        return {"gaussian_blur": {"prob": self.chance}}


class Noise(Transform):
    """GaussianNoise, clipped. Strength s: each view's deviation is drawn from [0, 0.5 s]."""

    name = "noise"
    usual = 0.2
    sigma: Annotated[Range, span(0, 1)] = (0.0, 0.0)

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        return {"sigma": (0.0, strength / 2)}

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        return {"sigma": rng.uniform(*self.sigma, (len(frame), 1, 1, 1)), "seed": int(rng.integers(2**62))}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        generator = None if images.is_meta else torch.Generator(images.device).manual_seed(draws["seed"])
        return images.addcmul_(torch.empty_like(images).normal_(generator=generator), draws["sigma"]).clamp_(0, 1)

    def to_torchvision(self, size: int) -> str:
        sigma = call("torch.empty(()).uniform_", *self.sigma)
        return self._sometimes(f"v2.Lambda(lambda x: v2.functional.gaussian_noise(x, sigma={sigma}.item()))")

    def to_kornia(self, size: int) -> str:
        """Its own noise has one deviation for all images, and is not clipped."""
        sigma = call("x.new_empty(len(x), 1, 1, 1).uniform_", *self.sigma)
        return self._per_image(f"(x + torch.randn_like(x) * {sigma}).clamp(0, 1)")


class Erase(Transform):
    """RandomErasing. Strength s: a box of 0.04 s to 0.66 s of the area is filled with `value`."""

    name = "erase"
    usual_p = 0.5
    scale: Annotated[Range, span(0, 1)] = (0.0, 0.0)
    ratio: Annotated[Range, span(0.01, 100)] = (0.3, 3.3)
    value: Unit = 0.0

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        return {"scale": (0.04 * strength, 0.66 * strength)}

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        # torchvision's ratio is height over width here, and its box must be smaller than the picture.
        square = Frame(frame.height, frame.width, np.ones(len(frame)), frame.size)
        boxes, fitted = draw_boxes(rng, square, self.scale, (1 / self.ratio[1], 1 / self.ratio[0]), margin=1)
        return {"boxes": boxes * fitted[:, None]}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        offsets = torch.arange(images.shape[-1], device=images.device) - draws["boxes"][:, :2, None]
        inside = (offsets >= 0) & (offsets < draws["boxes"][:, 2:, None])
        return images.masked_fill_(inside[:, 0, None, :, None] & inside[:, 1, None, None, :], self.value)

    def to_torchvision(self, size: int) -> str:
        return call("v2.RandomErasing", **self.resolved())

    def to_kornia(self, size: int) -> str:
        raise Inexpressible("its RandomErasing draws boxes of other shapes, and cuts those that do not fit")
