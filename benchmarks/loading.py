"""Loading a folder, first and again, against ImageFolder with a DataLoader on all cores.

Both end with uint8 pixels of the same size. Each load runs in a new process, with the files in the page cache, and
imports are not timed.
"""

import os
import tempfile
import time
from pathlib import Path

import loky
import torch
import typer
from common import save, spread


def ours(folder: Path, cache: str) -> tuple[float, int]:
    from augaudit.data import load_data

    os.environ["AUGAUDIT_CACHE"] = cache
    began = time.perf_counter()
    side = load_data(folder).about.side
    return time.perf_counter() - began, side


def peer(folder: Path, side: int) -> float:
    from torchvision import datasets, transforms

    began = time.perf_counter()
    images = datasets.ImageFolder(
        folder, transforms.Compose([transforms.Resize((side, side)), transforms.PILToTensor()])
    )
    cores = loky.cpu_count()
    batch = min(256, len(images) // (4 * cores))
    loader = torch.utils.data.DataLoader(images, batch, num_workers=cores, multiprocessing_context="fork")
    torch.cat([pixels for pixels, _ in loader])
    return time.perf_counter() - began


def main(folders: list[Path], repeats: int = 3) -> None:
    rows = []
    for folder in folders:
        found: dict[str, list[float]] = {"first": [], "second": [], "ImageFolder": []}
        for path in folder.rglob("*.*"):
            path.read_bytes()
        for _ in range(repeats):
            with tempfile.TemporaryDirectory() as cache:
                for name in ("first", "second"):
                    with loky.ProcessPoolExecutor(1) as fresh:
                        seconds, side = fresh.submit(ours, folder, cache).result()
                    found[name].append(seconds)
            found["ImageFolder"].append(peer(folder, side))
        rows += [{"folder": folder.name, "load": name, **spread(seconds)} for name, seconds in found.items()]
    print(save("loading", rows, torch.device("cpu")).round(3).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
