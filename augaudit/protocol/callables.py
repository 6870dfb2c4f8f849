"""Any callable as a protocol, so that people can audit the transform that they already have."""

import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from torchvision.transforms.v2.functional import to_image, to_pil_image

from augaudit.errors import InputError, listing
from augaudit.protocol import kernels
from augaudit.protocol.spec import Protocol
from augaudit.protocol.transforms import Frame, Switch
from augaudit.protocol.transforms.base import Draws
from augaudit.seeds import seeded

# How to hand RGB bytes (N, 3, H, W) to a callable. All but the last take N = 1.
FORMS: dict[str, Callable[[Callable[..., Any], Tensor], Any]] = {
    "a PIL image": lambda function, x: function(to_pil_image(x[0])),
    "a float tensor (3, H, W)": lambda function, x: function(x[0] / 255),
    "an array as image=": lambda function, x: function(image=x[0].permute(1, 2, 0).numpy().copy()),
    "a float batch (N, 3, H, W)": lambda function, x: function(x / 255),
}
BATCH = "a float batch (N, 3, H, W)"
PROBE_SIDE, PROBES = 256, 16


def _batches(output: Any) -> list[Tensor]:
    """What a callable returned, as a float batch for each view."""
    if isinstance(output, list | tuple):
        return [batch for each in output for batch in _batches(each)]
    if isinstance(output, dict):
        return _batches(output["image"])
    view = to_image(output).as_subclass(Tensor)
    if view.ndim > 4 or view.shape[-3] not in (1, 3):
        raise TypeError(f"it returned shape {tuple(view.shape)}, which is no image of 1 or 3 channels")
    view = view / 255 if view.dtype == torch.uint8 else view.float()
    return [view.cpu().reshape(-1, *view.shape[-3:]).expand(-1, 3, -1, -1)]


class Called(Switch):
    """The user's callable, as the one step of a protocol. No file can name it."""

    resizes = True
    function: Callable[..., Any] = Field(exclude=True)
    takes: str
    black: tuple[float, ...] = (0.0,)  # what it returns for black and for white, by channel
    white: tuple[float, ...] = (1.0,)

    @classmethod
    def built_in(cls) -> bool:
        return False

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        return {"seed": int(rng.integers(2**32)), "aspect": frame.aspect.tolist(), "size": frame.size}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        pictures = (255 * images).round().byte().cpu().expand(-1, 3, -1, -1)
        with seeded(draws["seed"]):
            render = self._together if self.takes == BATCH else self._one_by_one
            views = torch.cat([*render(pictures, draws["aspect"], draws["size"])])
        return (views if images.shape[1] == 3 else kernels.grey(views)).to(images.device)

    def _views(self, pictures: Tensor, size: int) -> list[Tensor]:
        black, white = (torch.tensor(level).view(-1, 1, 1) for level in (self.black, self.white))
        returned = _batches(FORMS[self.takes](self.function, pictures))
        return [kernels.resize(((each - black) / (white - black)).clamp_(0, 1), size) for each in returned]

    def _together(self, pictures: Tensor, aspects: list[float], size: int) -> Iterator[Tensor]:
        views = torch.stack(self._views(pictures, size))
        yield views[torch.randint(len(views), (len(pictures),)), torch.arange(len(pictures))]

    def _one_by_one(self, pictures: Tensor, aspects: list[float], size: int) -> Iterator[Tensor]:
        """An image's views follow one another, so a call that returns several serves several."""
        left: list[Tensor] = []
        for number, (picture, aspect) in enumerate(zip(pictures.split(1), aspects, strict=True)):
            if not left or not torch.equal(picture[0], pictures[number - 1]):
                height, width = picture.shape[2:]
                shape = round(max(height, width / aspect)), round(max(width, height * aspect))
                left = self._views(F.interpolate(picture.contiguous(), shape, mode="bilinear"), size)
            yield left.pop(random.randrange(len(left)))


Called.name = "callable"


def _form_of(function: Callable[..., Any]) -> str:
    parts = function.modules() if isinstance(function, nn.Module) else []
    batched = any(type(part).__module__.startswith(("kornia.", "augaudit.")) for part in parts)
    failures = []
    for form in [BATCH] if batched else FORMS:
        try:
            if _batches(FORMS[form](function, torch.full((1, 3, PROBE_SIDE, PROBE_SIDE), 128, dtype=torch.uint8))):
                return form
        except Exception as error:
            failures.append(f"given {form}: {type(error).__name__}: {error}".splitlines()[0])
    raise InputError(f"the callable does not turn an image into an image or a list of them:{listing(failures)}")


def _levels(function: Callable[..., Any], form: str) -> dict[str, Any]:
    """Most transforms end by normalising. That is undone, since KNN gives the encoder plain images."""
    black, white = (
        torch.cat(
            [
                view.flatten(2).median(2).values
                for _ in range(PROBES)
                for view in _batches(FORMS[form](function, torch.full((1, 3, PROBE_SIDE, PROBE_SIDE), value).byte()))
            ]
        )
        for value in (0, 255)
    )
    low, high = black.amin(0), white.amax(0)
    if (low.min() > -0.1 and high.max() < 1.1) or (high <= low).any():
        return {}
    return {"black": tuple(low.tolist()), "white": tuple(high.tolist())}


def protocol_of(function: Callable[..., Any]) -> Protocol:
    with seeded(0):
        form = _form_of(function)
        step = Called(function=function, takes=form, p=1, **_levels(function, form))
    name = getattr(function, "__name__", type(function).__name__)
    return Protocol(name=name[:200], source="a Python callable", transforms=[step])
