"""Public data sets by name, downloaded by torchvision."""

import contextlib
import sys
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from augaudit.data.arrays import read_arrays
from augaudit.data.catalog import Catalog
from augaudit.errors import InputError

PUBLIC = {"cifar10": "CIFAR10", "cifar100": "CIFAR100", "stl10": "STL10"}


def read_public(name: str, root: Path) -> Catalog:
    """torchvision checks every file against its published checksum before it opens it."""
    from torchvision import datasets

    maker = getattr(datasets, PUBLIC[name])
    root.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(root / f"{name}.lock"), contextlib.redirect_stdout(sys.stderr):
            choices = [{"split": "train"}, {"split": "test"}] if name == "stl10" else [{}, {"train": False}]
            train, test = (maker(root, download=True, **choice) for choice in choices)
    except (OSError, RuntimeError, HTTPException) as error:
        raise InputError(
            f"could not download {name} ({error}). On a machine with a network, fetch {maker.url} "
            f"and put it in {root}, or give --data a folder of images."
        ) from None

    def labelled(part: Any) -> tuple[np.ndarray, np.ndarray]:
        return part.data, np.array(part.classes)[part.labels if name == "stl10" else part.targets]

    parts: dict[str, Any] = {"train": labelled(train), "test": labelled(test)}
    if name == "stl10":  # mapped, since torchvision would read 2.8 GB and copy it
        unlabelled = np.memmap(root / maker.base_folder / maker.train_list[2][0], mode="r")
        parts["unlabeled"] = unlabelled.reshape(-1, 3, 96, 96).swapaxes(2, 3)
    return read_arrays(parts, title=name)
