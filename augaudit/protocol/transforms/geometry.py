"""Transforms that move pixels."""

import math
from typing import Annotated, Any, Literal

import numpy as np
import torch
from kornia.geometry.transform import hflip, vflip, warp_affine
from pydantic import BeforeValidator
from torch import Tensor

from augaudit.protocol import kernels
from augaudit.protocol.transforms.base import (
    Draws,
    Frame,
    Inexpressible,
    Range,
    StockSwitch,
    Switch,
    Transform,
    call,
    pair,
    span,
)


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
    moves = resizes = True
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

    def to_torchvision(self, size: int) -> str:
        crop, p = call("v2.RandomResizedCrop", size, **self._box), self.chance
        return crop if p == 1 else f"v2.RandomChoice([{crop}, v2.Resize(({size}, {size}))], p=[{p:g}, {1 - p:g}])"

    def to_kornia(self, size: int) -> str:
        """Its own `p` would hold for the whole batch."""
        crop = call("K.RandomResizedCrop", (size, size), **self._box, align_corners=False)
        whole = f"kornia.geometry.resize(x, ({size}, {size}), antialias=True)"
        return crop if self.chance == 1 else self._per_image(f"{crop}(x)", whole)

    @property
    def _box(self) -> dict[str, Range]:
        if self.scale[1] < 1e-3:
            raise Inexpressible("it takes the whole image in place of a crop as small as this")
        return {"scale": self.scale, "ratio": self.ratio}

    def to_solo_learn(self, size: int) -> dict[str, dict[str, Any]]:
        if self.chance < 1 or not np.allclose(self.ratio, Crop().ratio, 0.01):
            raise Inexpressible("it crops every view, at a ratio from 3/4 to 4/3")
        low, high = self._box["scale"]
        return {"rrc": {"enabled": True, "crop_min_scale": low, "crop_max_scale": high}}


class Flip(StockSwitch):
    """Mirror left and right."""

    name = "flip"
    stock = "RandomHorizontalFlip"
    solo_learn = "horizontal_flip"
    moves = True
    strongest = 0.5  # always mirroring varies as little as never mirroring

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return hflip(images)


class VerticalFlip(StockSwitch):
    """Mirror top and bottom."""

    name = "vflip"
    stock = "RandomVerticalFlip"
    moves = True
    strongest = 0.5

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return vflip(images)


class QuarterTurns(Switch):
    """Turn anticlockwise by a number of right angles drawn from `turns`."""

    name = "rot90"
    moves = True
    usual = 1.0
    turns: Annotated[tuple[int, int], span(0, 3)] = (0, 3)

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        return {"turns": rng.integers(*self.turns, len(frame), endpoint=True)}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        turned = torch.stack([images.rot90(k, (2, 3)) for k in range(4)])
        return turned[draws["turns"], torch.arange(len(images), device=images.device)]

    def to_torchvision(self, size: int) -> str:
        turns = f"int(torch.randint({self.turns[0]}, {self.turns[1] + 1}, ()))"
        return self._sometimes(f"v2.Lambda(lambda x: x.rot90({turns}, (-2, -1)))")

    def to_kornia(self, size: int) -> str:
        return call("K.RandomRotation90", self.turns, p=self.chance)


class Rotate(Transform):
    """RandomRotation, bilinear. Strength s: an angle within ±180° · s."""

    name = "rotate"
    moves = True
    usual = 0.1
    degrees: Annotated[Range, span(-360, 360, centre=0)] = (0.0, 0.0)
    edges: Literal["reflect", "black"] = "reflect"

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        return {"degrees": (-180 * strength, 180 * strength)}

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        return {"theta": affine_matrices(frame.width, -rng.uniform(*self.degrees, len(frame)))}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        size = images.shape[2], images.shape[3]
        return warp_affine(images, draws["theta"], size, padding_mode=self._padding, align_corners=False).clamp_(0, 1)

    @property
    def _padding(self) -> str:
        return "reflection" if self.edges == "reflect" else "zeros"

    @property
    def _affine(self) -> dict[str, Any]:
        """As RandomAffine's parameters, which turn clockwise."""
        return {"degrees": (-self.degrees[1], -self.degrees[0])}

    @property
    def in_pixels(self) -> bool:
        return self.edges == "reflect"

    def to_torchvision(self, size: int) -> str:
        """It cannot reflect, so the picture is mirrored outwards as far as the warp reads, and cut back afterwards."""
        affine, steps, side = self._affine, [], size
        shift, slant = max(affine.get("translate", [0])), max(map(abs, affine.get("shear", [0])))
        reach = (1 + 2 * shift) * (1 + math.tan(math.radians(slant))) / min(affine.get("scale", [1]))
        while self.edges == "reflect" and (missing := math.ceil(size * reach / 2**0.5 + 1 - side / 2)) > 0:
            steps.append(call("v2.Pad", min(missing, side), padding_mode="symmetric"))
            side += 2 * min(missing, side)
        if shift:
            affine["translate"] = tuple(each * size / side for each in affine["translate"])
        warp = call("v2.RandomAffine", **affine)[:-1] + ", interpolation=v2.InterpolationMode.BILINEAR)"
        return self._sometimes(f"v2.Compose([{', '.join(steps)}, {warp}, v2.CenterCrop({size})])" if steps else warp)

    def to_kornia(self, size: int) -> str:
        return call("K.RandomAffine", **self._affine, padding_mode=self._padding, align_corners=False, p=self.chance)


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
        shift = (rng.uniform(-1, 1, (n, 2)) * self.translate * frame.width).round()
        angle, zoom, shear = (rng.uniform(*limits, n) for limits in (self.degrees, self.scale, self.shear))
        return {"theta": affine_matrices(frame.width, angle, zoom, shear, shift)}

    @property
    def _affine(self) -> dict[str, Any]:
        return self._natives


def affine_matrices(
    side: int, clockwise: np.ndarray, zoom: Any = 1.0, shear: Any = 0.0, shift: Any = (0.0, 0.0)
) -> np.ndarray:
    """Matrices (N, 2, 3) that shear, turn and zoom a square about its centre, and then shift it by pixels."""
    cos, sin, slant = np.cos(np.radians(clockwise)), np.sin(np.radians(clockwise)), np.tan(np.radians(shear))
    linear = (np.array([[cos, -sin - cos * slant], [sin, cos - sin * slant]]) * zoom).transpose(2, 0, 1)
    return np.dstack([linear, (1 - linear.sum(2)) * (side - 1) / 2 + shift])
