"""A data set that is ready for trials: square uint8 images, divided once and for all."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from augaudit import files
from augaudit.data.contrast import Windows

UNEVEN = 1.5  # the largest class over the smallest, beyond which accuracy is balanced


@dataclass
class Split:
    rows: np.ndarray  # into Data.pixels, in an order that depends only on the images' content
    labels: np.ndarray  # −1 for unlabelled images
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def labelled(self, most: int | None = None) -> "Split":
        keep = np.flatnonzero(self.labels >= 0)[:most]
        return Split(self.rows[keep], self.labels[keep], self.groups[keep])


@dataclass
class About:
    """What was understood of the source. Reports and encoders keep it."""

    title: str
    fingerprint: str
    classes: list[str]
    balanced: bool  # classes are uneven, so accuracy is the mean over classes
    counts: dict[str, int]
    side: int
    channels: list[int] | None = None
    windows: Windows = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)


@dataclass
class Data:
    pixels: np.ndarray  # (N, 1 or 3, side, side)
    aspect: np.ndarray  # each original's width over its height
    train: Split
    val: Split
    test: Split
    about: About

    def images(self, split: Split) -> np.ndarray:
        return np.asarray(self.pixels[split.rows])

    def save_index(self, path: Path) -> None:
        """All but the pixels, which lie beside it under the suffix .npy."""
        splits = {
            f"{s}.{key}": value for s in ("train", "val", "test") for key, value in vars(getattr(self, s)).items()
        }
        files.write(path, save({"aspect": self.aspect, **splits}, {"about": json.dumps(asdict(self.about))}))

    @classmethod
    def open(cls, path: Path) -> "Data":
        os.utime(path)  # the cache keeps what was used last
        with safe_open(path, "numpy") as file:
            train, val, test = (
                Split(*(file.get_tensor(f"{name}.{key}") for key in ("rows", "labels", "groups")))
                for name in ("train", "val", "test")
            )
            pixels = np.load(path.with_suffix(".npy"), mmap_mode="r")
            return cls(
                pixels, file.get_tensor("aspect"), train, val, test, About(**json.loads(file.metadata()["about"]))
            )

    def __getstate__(self) -> dict[str, Any]:
        """Worker processes map the same file, and get no copy."""
        return vars(self) | {"pixels": getattr(self.pixels, "filename", None) or self.pixels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not isinstance(self.pixels, np.ndarray):
            self.pixels = np.load(self.pixels, mmap_mode="r")
