"""A protocol in the terms of other training code."""

from collections.abc import Callable
from typing import Any

from augaudit.errors import InputError, listing, printable, suggest
from augaudit.protocol import solo_learn
from augaudit.protocol.load import ProtocolLike, load_protocol
from augaudit.protocol.spec import Kind, Protocol, as_yaml
from augaudit.protocol.transforms import Inexpressible, Transform
from augaudit.protocol.transforms.detail import PUBLISHED_SIZE

TORCHVISION = '''\
import torch
from torchvision.transforms import v2

{pipelines}
views = {views}


def transform(image):
    """One PIL image to its list of views, floats in [0, 1]. It is a transform for lightly's LightlyDataset."""
    return [view(image) for view in views]
'''
KORNIA = '''\
import kornia
import kornia.augmentation as K
import torch

{pipelines}
views = {views}


def transform(images):
    """A batch of RGB floats in [0, 1] to its list of batches of views.

    Kornia's crop does not antialias, so first reduce pictures that are several times the size of the views.
    """
    return [view(images) for view in views]
'''


class _Export:
    """Collects all that the target cannot express, so that one message names it."""

    def __init__(self, protocol: Protocol, size: int) -> None:
        self.kinds, self.size, self.problems = protocol.kinds, size, dict[str, None]()

    def count(self, kind: Kind) -> int:
        """A protocol that does not say how many views it wants gets two."""
        return max(kind.count, 2 if len(self.kinds) == 1 else 1)

    def steps(self, kind: Kind, convert: Callable[[Transform, int], Any]) -> list[Any]:
        steps, converted = kind.active, []
        for number, step in enumerate(steps):
            try:
                converted.append(convert(step, kind.side(self.size)))
                if step.in_pixels and any(later.resizes for later in steps[number:]):
                    raise Inexpressible("it needs the pictures' size for this, so put it after the crop")
            except Inexpressible as reason:
                self.problems[f"{step.name}: {reason}"] = None
        return converted

    def torchvision(self) -> str:
        def pipeline(kind: Kind) -> list[str]:
            steps = self.steps(kind, lambda step, side: step.to_torchvision(side))
            whole = [] if kind.crops else [f"v2.Resize({(kind.side(self.size),) * 2})"]
            # Reducing comes first where it can: it is much faster on the PIL image.
            first = len(whole) or int(kind.active[0].resizes)
            steps[:0] = whole
            return [*steps[:first], "v2.ToImage()", "v2.ToDtype(torch.float32, scale=True)", *steps[first:]]

        return self._program(TORCHVISION, "v2.Compose([\n{}])", pipeline)

    def kornia(self) -> str:
        def pipeline(kind: Kind) -> list[str]:
            whole = [] if kind.crops else [f"kornia.geometry.Resize({(kind.side(self.size),) * 2}, antialias=True)"]
            return whole + self.steps(kind, lambda step, side: step.to_kornia(side))

        return self._program(KORNIA, "torch.nn.Sequential(\n{})", pipeline)

    def _program(self, template: str, container: str, pipeline: Callable[[Kind], list[str]]) -> str:
        names = ["view"] if len(self.kinds) == 1 else [f"view{number + 1}" for number in range(len(self.kinds))]
        named = list(zip(names, self.kinds, strict=True))
        pipelines = (
            f"{name} = " + container.format("".join(f"    {step},\n" for step in pipeline(kind)))
            for name, kind in named
        )
        views = (f"[{name}]" + (f" * {self.count(kind)}" if self.count(kind) > 1 else "") for name, kind in named)
        return template.format(pipelines="\n".join(pipelines), views=" + ".join(views))

    def solo_learn(self) -> str:
        def group(kind: Kind) -> dict[str, Any]:
            found: dict[str, Any] = {}
            self.steps(kind, lambda step, side: solo_learn.add(found, step, side))
            return solo_learn.complete(found, kind.side(self.size), self.count(kind))

        return as_yaml([group(kind) for kind in self.kinds])


TARGETS = {"kornia": _Export.kornia, "torchvision": _Export.torchvision, "solo-learn": _Export.solo_learn}


def export(protocol: ProtocolLike = "simclr", to: str = "torchvision", size: int = PUBLISHED_SIZE) -> str:
    """The text of a Python module (`to` is kornia or torchvision) or of a solo-learn file, for views of `size` px."""
    if to not in TARGETS:
        raise InputError(f"--to {to}: no such target; {suggest(to, TARGETS)}")
    if not 16 <= size <= 4096:
        raise InputError(f"--size must be from 16 to 4,096, got {size}")
    loaded = load_protocol(protocol)
    text = TARGETS[to](writer := _Export(loaded, size))
    if writer.problems:
        raise InputError(f"{to} cannot express {loaded.name}:{listing(writer.problems)}")
    # The user's words stay comments, below the two lines in which Python looks for an encoding.
    about = [f"Written by augaudit for {to}, with views of {size} px.", "", f"Protocol: {loaded.name}"]
    about += [f"Source: {loaded.source}"] * bool(loaded.source)
    return "".join(f"# {printable(line)}".rstrip() + "\n" for line in about) + text
