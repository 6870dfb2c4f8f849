"""Images and views on the training device. The feed has no labels to give."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from augaudit.data import Data
from augaudit.protocol import Views
from augaudit.protocol.kernels import resize
from augaudit.protocol.pipeline import send, to_unit

ORDER, TRAINING, BASIS, HELD_OUT = range(4)  # random streams under one seed
BLOCK = {"cpu": 2**21, "other": 2**26}  # floats of views made at once: few calls, and on a CPU still within its cache


class Feed:
    """The pixels stay on a GPU if they take under a third of its free memory. Otherwise batches are sent as needed."""

    def __init__(self, data: Data, device: torch.device) -> None:
        self.pixels, self.aspect, self.train, self.device = data.pixels, data.aspect, data.train.rows, device
        self.block = BLOCK.get(device.type, BLOCK["other"])
        self.resident: Tensor | None = None
        if device.type == "cuda" and data.pixels.nbytes < torch.cuda.mem_get_info(device)[0] / 3:
            self.resident = torch.empty(data.pixels.shape, dtype=torch.uint8, device=device)
            for start in range(0, len(data.pixels), 1024):
                self.resident[start : start + 1024] = torch.tensor(data.pixels[start : start + 1024])

    def take(self, rows: np.ndarray) -> Tensor:
        if self.resident is None:
            return send(np.asarray(self.pixels[rows]), self.device)
        return self.resident.index_select(0, send(rows, self.device))

    def plain(self, rows: np.ndarray, size: int) -> Iterator[Tensor]:
        """Unaugmented images, in batches of nearly equal size so that none is a batch of one."""
        for part in np.array_split(rows, self._parts(len(rows), size)):
            yield resize(to_unit(self.take(part)), size)

    def views(self, views: Views, rows: np.ndarray, count: int, seed: Sequence[int], alike: bool) -> Iterator[Tensor]:
        """(n, count, C, size, size) for one stretch of the rows after another."""
        parts = np.array_split(rows, min(len(rows), self._parts(len(rows) * count, views.size)))
        for number, part in enumerate(parts):
            yield views.draw(
                self.take(part), count, seed=[*seed, number], aspect=self.aspect[part], shuffle_kinds=alike
            )

    def _parts(self, pictures: int, size: int) -> int:
        return -(-pictures // max(4, self.block // 2 // (3 * size**2)))

    def batches(self, views: Views, count: int, batch: int, seed: int, start: int) -> Iterator[Tensor]:
        """Training batches (batch · count, C, size, size) from step `start` on. Each depends only on seed and step."""
        span, epoch = max(1, self.block // (batch * count * 3 * views.size**2)), len(self.train) // batch
        order, shuffled = self.train, -1
        for first in range(start - start % span, 2**62, span):
            parts = []
            for lap, place in (divmod(step, epoch) for step in range(first, first + span)):
                if lap != shuffled:
                    order, shuffled = np.random.default_rng([seed, ORDER, lap]).permutation(self.train), lap
                parts.append(order[place * batch : (place + 1) * batch])
            rows = np.concatenate(parts)
            block = views.draw(self.take(rows), count, seed=[seed, TRAINING, first], aspect=self.aspect[rows])
            yield from block.flatten(0, 1).split(batch * count)[max(0, start - first) :]
