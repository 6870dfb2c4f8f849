"""Augmented views a second, against Kornia, torchvision v2 and albumentations.

Every library starts from the same uint8 photographs in memory and ends with float32 batches (N, 3, size, size).
The libraries that work image by image get a process on each core. They run twice: inside a DataLoader, as training
uses them, and free, where nothing has to be handed to the training process.
"""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import kornia.augmentation as K
import numpy as np
import torch
import typer
from common import rates, save, spread
from torchvision.transforms import v2

import augaudit
from augaudit import processes
from augaudit.data import Budget
from augaudit.protocol.kernels import resize

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
CASES = (("simclr", 32, 32, 512), ("byol", 96, 96, 256), ("byol", 224, 256, 64))  # views' size, images' side, batch
# Saturation, and the chances of blur and solarize, for each kind of view.
KINDS = {"simclr": [(0.4, 0, 0)], "byol": [(0.2, 1, 0), (0.2, 0.1, 0.2)]}


def blur(size: int) -> tuple[int, tuple[float, float]]:
    """Three sigmas wide on each side, as ours is: narrower, and so faster, than the published 23 pixels."""
    return 2 * int(np.ceil(6 * size / 224)) + 1, (0.1 * size / 224, 2 * size / 224)


def with_kornia(size: int, saturation: float, blurred: float, solarized: float, mode: str) -> Callable:
    steps = [
        K.RandomResizedCrop((size, size), cropping_mode=mode),
        K.RandomHorizontalFlip(),
        K.ColorJitter(0.4, 0.4, saturation, 0.1, p=0.8),
        K.RandomGrayscale(p=0.2),
        *([K.RandomGaussianBlur(*blur(size), p=blurred)] if blurred else []),
        *([K.RandomSolarize((0.5, 0.5), 0, p=solarized)] if solarized else []),
    ]
    return lambda images: torch.nn.Sequential(*steps)(images / 255)


def with_torchvision(size: int, saturation: float, blurred: float, solarized: float) -> Callable:
    steps = [
        v2.RandomResizedCrop(size),
        v2.RandomHorizontalFlip(),
        v2.RandomApply([v2.ColorJitter(0.4, 0.4, saturation, 0.1)], 0.8),
        v2.RandomGrayscale(0.2),
        *([v2.RandomApply([v2.GaussianBlur(*blur(size))], blurred)] if blurred else []),
        *([v2.RandomSolarize(128, solarized)] if solarized else []),
        v2.ToDtype(torch.float32, scale=True),
    ]
    pipeline = v2.Compose(steps)
    return lambda image: pipeline(torch.from_numpy(image).permute(2, 0, 1))


def with_albumentations(size: int, saturation: float, blurred: float, solarized: float) -> Callable:
    import albumentations as A
    import cv2

    cv2.setNumThreads(0)
    width, sigma = blur(size)
    steps = [
        A.RandomResizedCrop((size, size)),
        A.HorizontalFlip(),
        A.ColorJitter(0.4, 0.4, saturation, 0.1, p=0.8),
        A.ToGray(p=0.2),
        *([A.GaussianBlur((width, width), sigma, p=blurred)] if blurred else []),
        *([A.Solarize(p=solarized)] if solarized else []),
        A.ToFloat(255),
        A.ToTensorV2(),
    ]
    pipeline = A.Compose(steps)
    return lambda image: pipeline(image=image)["image"]


class Endless(torch.utils.data.Dataset):
    def __init__(self, images: np.ndarray, kinds: list[Callable]) -> None:
        self.images, self.kinds = images, kinds

    def __len__(self) -> int:
        return 10**8

    def __getitem__(self, index: int) -> torch.Tensor:
        return self.kinds[index % len(self.kinds)](self.images[index % len(self.images)])


def steady(batches: Iterator[torch.Tensor], seconds: float = 0.7) -> list[float]:
    """Five rates in a row: workers that rested in between would have batches waiting."""
    found = []
    for _ in range(6):
        began, views = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            views += len(next(batches))
        found.append(views / (time.perf_counter() - began))
    return found[1:]


def running_free(dataset: Endless, batch: int) -> list[float]:
    def work(results: Any) -> None:
        torch.set_num_threads(1)
        results.put(steady(iter(torch.utils.data.DataLoader(dataset, batch))))

    context = multiprocessing.get_context("fork")
    results = context.Queue()
    for _ in range(processes.cores()):
        context.Process(target=work, args=(results,)).start()
    return np.sum([results.get() for _ in range(processes.cores())], axis=0).tolist()


def measure(images: torch.Tensor, protocol: str, size: int, device: torch.device) -> dict[str, list[float]]:
    ours, there, kinds = augaudit.compile_protocol(protocol, size), images.to(device), KINDS[protocol]
    work = {"augaudit": lambda: sum(map(len, ours.recipe(there)))}
    for mode in ("slice", "resample"):
        theirs = [with_kornia(size, *kind, mode) for kind in kinds]
        work[f"kornia, {mode}"] = lambda theirs=theirs: sum(len(kind(there)) for kind in theirs)
    found = rates(work, device)
    for name, make in (("torchvision", with_torchvision), ("albumentations", with_albumentations)):
        if device.type == "cpu":
            dataset = Endless(images.permute(0, 2, 3, 1).contiguous().numpy(), [make(size, *kind) for kind in kinds])
            loader = torch.utils.data.DataLoader(dataset, 32, num_workers=processes.cores())
            found[f"{name}, DataLoader"] = steady(iter(loader))
            found[f"{name}, free"] = running_free(dataset, 32)
    return found


def main(photographs: str, device: str = "cpu") -> None:
    """PHOTOGRAPHS is anything that --data takes."""
    data, where, rows = augaudit.load_data(photographs, budget=Budget(side=256)), torch.device(device), []
    for protocol, size, side, batch in CASES:
        chosen = np.resize(data.train.rows, batch if where.type == "cpu" else 8 * batch)
        images = (255 * resize(torch.tensor(data.pixels[chosen]) / 255, side)).round().byte()
        found = measure(images, protocol, size, where)
        rows += [{"protocol": protocol, "size": size, "library": name, **spread(each)} for name, each in found.items()]
    print(save("augmentation", rows, where).round(0).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
