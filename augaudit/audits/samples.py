"""A look at a few images: pictures for the report, and what their views show of a protocol."""

import numpy as np
import torch

from augaudit.data import Data
from augaudit.protocol import Protocol, Views
from augaudit.trial.feed import Feed

COMPARED = 64  # images
CPU = torch.device("cpu")


def _views(protocol: Protocol, data: Data, size: int, seed: int, rows: np.ndarray) -> torch.Tensor:
    return Views(protocol, size).draw(Feed(data, CPU).take(rows), 8, seed=[seed], aspect=data.aspect[rows])


def sample_views(protocol: Protocol, data: Data, size: int, seed: int, images: int) -> dict[str, np.ndarray]:
    """A few training images as they are kept, as the network sees them, and in eight views."""
    rows = data.train.rows[:images]
    plain = torch.cat([*Feed(data, CPU).plain(rows, size)])
    shown = torch.cat([plain[:, None], _views(protocol, data, size, seed, rows)], dim=1)
    return pictures_of(rows, data) | {"views": (255 * shown).round().byte().numpy()}


def pictures_of(rows: np.ndarray | list[list[int]], data: Data) -> dict[str, np.ndarray]:
    return {"originals": np.asarray(data.pixels[np.array(rows)]), "aspect": data.aspect[np.array(rows)]}


def same_views(first: Protocol, second: Protocol, data: Data, size: int) -> bool:
    """On this data and at this size, they differ by at most one grey level."""

    def agree(images: int) -> bool:
        a, b = ((255 * _views(each, data, size, 0, data.train.rows[:images])).round() for each in (first, second))
        return bool((a - b).abs().max() <= 1)

    return agree(2) and agree(COMPARED)  # most differences show at once


def idle_parts(protocol: Protocol, data: Data, size: int) -> list[str]:
    """The transforms, or else their native parameters, without which the views are the same."""
    found = []
    used = {each.name: each for kind in protocol.kinds for each in kind.active if each.name != "callable"}
    for name, transform in used.items():
        if same_views(protocol, protocol.changed(name, p=0), data, size):
            found.append(name)
            continue
        idle = transform.natives(0)
        for key in idle if len(idle) > 1 else ():
            other = protocol.model_copy(deep=True)
            for each in other.find(name):
                setattr(each, key, idle[key])
            if other.resolved() != protocol.resolved() and same_views(protocol, other, data, size):
                found.append(f"{name}'s {key}")
    return found
