"""Transforms that move pixels."""

from typing import Annotated, Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from kornia.geometry.transform import hflip, vflip
from pydantic import BeforeValidator
from torch import Tensor

from augaudit.protocol import kernels
from augaudit.protocol.transforms.base import Draws, Frame, Range, Switch, Transform, pair, span


def draw_boxes(
    rng: np.random.Generator, frame: Frame, scale: Range, ratio: Range, margin: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """torchvision's ten attempts at a box: rows of (top, left, height, width), and whether an attempt fitted."""
    n, whole = len(frame), np.array([frame.height, frame.width])
    area = rng.uniform(*scale, (n, 10))
    shape = np.exp(rng.uniform(np.log(ratio[0]), np.log(ratio[1]), (n, 10))) / frame.aspect[:, None]
    heights, widths = (np.sqrt(area / shape) * frame.height).round(), (np.sqrt(area * shape) * frame.width).round()
    fits = (heights <= frame.height - margin) & (widths <= frame.width - margin)
    first = np.arange(n), fits.argmax(1)
    sides = np.stack([heights[first], widths[first]], axis=1).clip(min=1)
    return np.hstack([np.floor(rng.random((n, 2)) * (whole - sides + 1)), sides]), fits[first]


class Crop(Transform):
    """RandomResizedCrop. Strength s: the area is drawn from [1 − s, 1], and is at least one pixel."""

    name = "crop"
    usual = 0.92
    scale: Annotated[Range, span(0, 1)] = (1.0, 1.0)
    ratio: Annotated[Range, span(0.01, 100)] = (3 / 4, 4 / 3)

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        return {"scale": (1 - strength, 1.0)}

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        boxes, fitted = draw_boxes(rng, frame, self.scale, self.ratio)
        # Where no attempt fits, torchvision takes the largest central box of an allowed shape.
        whole = np.array([frame.height, frame.width])
        excess = frame.aspect / frame.aspect.clip(*self.ratio)
        sides = (whole * np.stack([excess, 1 / excess], axis=1).clip(max=1)).round().clip(min=1)
        central = np.hstack([(whole - sides) // 2, sides])
        return {"boxes": np.where(fitted[:, None], boxes, central), "size": frame.size}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return kernels.resized_crop(images, draws["boxes"], draws["size"])


class Flip(Switch):
    """Mirror left and right."""

    name = "flip"
    strongest = 0.5  # always mirroring varies as little as never mirroring

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return hflip(images)


class VerticalFlip(Switch):
    """Mirror top and bottom."""

    name = "vflip"
    strongest = 0.5

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return vflip(images)


class QuarterTurns(Switch):
    """Turn anticlockwise by a number of right angles drawn from `turns`."""

    name = "rot90"
    usual = 1.0
    turns: Annotated[tuple[int, int], span(0, 3)] = (0, 3)

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        return {"turns": rng.integers(*self.turns, len(frame), endpoint=True)}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        turned = torch.stack([images.rot90(k, (2, 3)) for k in range(4)])
        return turned[draws["turns"], torch.arange(len(images), device=images.device)]


class Rotate(Transform):
    """RandomRotation, bilinear. Strength s: an angle within ±180° · s."""

    name = "rotate"
    usual = 0.1
    degrees: Annotated[Range, span(-360, 360, centre=0)] = (0.0, 0.0)
    edges: Literal["reflect", "black"] = "reflect"

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        return {"degrees": (-180 * strength, 180 * strength)}

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        return {"theta": inverse_affine(-rng.uniform(*self.degrees, len(frame)))}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        # Kornia's warp_affine is these two calls after it has inverted the matrices on the device.
        grid = F.affine_grid(draws["theta"], list(images.shape), align_corners=False)
        padding = "reflection" if self.edges == "reflect" else "zeros"
        return F.grid_sample(images, grid, padding_mode=padding, align_corners=False).clamp_(0, 1)


class Affine(Rotate):
    """RandomAffine, bilinear. Strength s: ±30° · s, shifts of s/4, zoom within 1 ± 0.4 s, shear ±20° · s."""

    name = "affine"
    usual = 0.5
    translate: Annotated[Range, BeforeValidator(lambda value: pair(value, 0, 1))] = (0.0, 0.0)
    scale: Annotated[Range, span(0.05, 20)] = (1.0, 1.0)
    shear: Annotated[Range, span(-80, 80, centre=0)] = (0.0, 0.0)

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        return {
            "degrees": (-30 * strength, 30 * strength),
            "translate": (strength / 4, strength / 4),
            "scale": (1 - 0.4 * strength, 1 + 0.4 * strength),
            "shear": (-20 * strength, 20 * strength),
        }

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        n = len(frame)
        shift = (rng.uniform(-1, 1, (n, 2)) * self.translate * frame.width).round() / frame.width
        angle, zoom, shear = (rng.uniform(*limits, n) for limits in (self.degrees, self.scale, self.shear))
        return {"theta": inverse_affine(angle, zoom, shear, shift)}


def inverse_affine(clockwise: np.ndarray, zoom: Any = 1.0, shear: Any = 0.0, shift: Any = (0.0, 0.0)) -> np.ndarray:
    """Matrices (N, 2, 3) from output to input positions in [−1, 1], for a shear, turn, zoom and shift in that order."""
    cos, sin, slant = np.cos(np.radians(clockwise)), np.sin(np.radians(clockwise)), np.tan(np.radians(shear))
    linear = (np.array([[cos - sin * slant, sin + cos * slant], [-sin, cos]]) / zoom).transpose(2, 0, 1)
    return np.concatenate([linear, -2 * linear @ np.asarray(shift)[..., None]], axis=2)
