"""Transforms that change tones and colours."""

from typing import Annotated, Any

import numpy as np
from kornia import enhance
from pydantic import Field
from torch import Tensor

from augaudit.protocol import kernels
from augaudit.protocol.transforms.base import (
    Draws,
    Frame,
    Inexpressible,
    Range,
    StockSwitch,
    Transform,
    Unit,
    call,
    span,
)

Factor = Annotated[Range, span(0, 10, centre=1)]


class Jitter(Transform):
    """ColorJitter. Strength s: brightness, contrast and saturation 0.8 s, hue 0.2 s."""

    name = "jitter"
    usual_p = 0.8
    brightness: Factor = (1.0, 1.0)
    contrast: Factor = (1.0, 1.0)
    saturation: Factor = (1.0, 1.0)
    hue: Annotated[Range, span(-0.5, 0.5, centre=0)] = (0.0, 0.0)

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        factor = (1 - 0.8 * strength, 1 + 0.8 * strength)
        return {"brightness": factor, "contrast": factor, "saturation": factor, "hue": (-strength / 5, strength / 5)}

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        idle = self.natives(0)
        # As in Kornia, the views of one call share the order of the four steps.
        order = [str(step) for step in rng.permutation(list(idle)) if getattr(self, step) != idle[step]]
        low, high = np.array([getattr(self, step) for step in idle]).T.reshape(2, 4, 1, 1, 1, 1)
        return dict(zip(idle, rng.uniform(low, high, (4, len(frame), 1, 1, 1)), strict=True), order=order)

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        for step in draws["order"]:
            if step == "brightness":
                images.mul_(draws[step]).clamp_(0, 1)
            elif step == "contrast":
                kernels.blend_(images, kernels.grey(images.mean((2, 3), keepdim=True)), draws[step])
            elif step == "saturation" and images.shape[1] == 3:
                kernels.blend_(images, kernels.grey(images), draws[step])
            elif images.shape[1] == 3:
                kernels.shift_hue_(images, draws[step])
        return images

    def to_torchvision(self, size: int) -> str:
        return self._sometimes(call("v2.ColorJitter", **self._natives))

    def to_kornia(self, size: int) -> str:
        return call("K.ColorJitter", **self._natives, p=self.chance)

    def to_solo_learn(self, size: int) -> dict[str, dict[str, Any]]:
        reach = {key: round(high - (key != "hue"), 9) for key, (_, high) in self._natives.items()}
        if min(reach.values()) < 0 or Jitter(**reach, p=self.p).resolved() != self.resolved():
            raise Inexpressible("its ranges reach equally far both ways")
        return {"color_jitter": {"prob": self.chance, **reach}}


class Grayscale(StockSwitch):
    """Drop the colour and keep the number of channels."""

    name = "grayscale"
    stock = "RandomGrayscale"
    solo_learn = "grayscale"
    usual = 0.2

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return images.copy_(kernels.grey(images).clamp_(0, 1))


class Solarize(Transform):
    """Invert the values from `threshold` up. Strength s: the threshold is 1 − s."""

    name = "solarize"
    usual_p = 0.2
    threshold: Unit = 1.0

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        return {"threshold": 1.0 - strength}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return kernels.solarize_(images, self.threshold)

    def to_torchvision(self, size: int) -> str:
        return call("v2.RandomSolarize", self.threshold, p=self.chance)

    def to_kornia(self, size: int) -> str:
        return call("K.RandomSolarize", thresholds=(self.threshold,) * 2, additions=(0, 0), p=self.chance)

    def to_solo_learn(self, size: int) -> dict[str, dict[str, Any]]:
        if self.threshold != 0.5:
            raise Inexpressible("its threshold is always 0.5")
        return {"solarization": {"prob": self.chance}}


class Posterize(Transform):
    """Keep the leading `bits` of each 8-bit value. Strength s: 8 − 7 s bits, rounded."""

    name = "posterize"
    usual_p = 0.5
    bits: Annotated[int, Field(ge=1, le=8)] = 8

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        return {"bits": round(8 - 7 * strength)}

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        return {"bits": np.full(len(frame), self.bits)}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return enhance.posterize(images, draws["bits"])

    def to_torchvision(self, size: int) -> str:
        return call("v2.RandomPosterize", self.bits, p=self.chance)

    def to_kornia(self, size: int) -> str:
        return call("K.RandomPosterize", (self.bits,) * 2, p=self.chance)


class Equalize(StockSwitch):
    """Equalise each channel's histogram."""

    name = "equalize"
    stock = "RandomEqualize"
    solo_learn = "equalization"

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        return enhance.equalize(images)
