"""The GPU tests and benchmarks, in stages of under ten minutes, the most valuable first.

    python benchmarks/gpu.py CIFAR10_FOLDER             every stage
    python benchmarks/gpu.py CIFAR10_FOLDER paper own   only these

Each stage writes its table under benchmarks/results. Trials are stored, so a stage that is cut short goes on.
"""

import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

import augmentation
import kernels
import step
import torch
import typer
from common import RESULTS, save, spread

import augaudit
from augaudit import files, processes
from augaudit.audits.lab import Lab
from augaudit.settings import Settings

CUDA, ROOT = torch.device("cuda"), Path(__file__).parents[1]
OUT = ROOT / "reports" / "gpu"


def tests(data: str) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "cuda", "tests/trial"], cwd=ROOT, capture_output=True
    )
    files.write(RESULTS / "tests-cuda.txt", done.stdout.splitlines()[-1] + b"\n")
    print(done.stdout.decode())
    done.check_returncode()


def paper(data: str) -> None:
    """The paper reports 81.8% after 20 epochs."""
    audit = augaudit.run(data=data, out=OUT / "paper", profile="paper")
    save("paper", audit.table.drop(columns="encoder").to_dict("records"), CUDA)


def own(data: str) -> None:
    """`standard` at growing lengths, to find the time at which it reaches the paper's accuracy."""
    rows, simclr = [], augaudit.load_protocol("simclr")
    for steps in (1200, 2400, 3600):
        lab = Lab(Settings(data=data, out=OUT / "own", profile="standard", steps=steps))
        with lab.open("run", [simclr], 1):
            (result,) = lab.results([lab.job(simclr, 0, test=True)])
        rows.append(result.model_dump(include={"steps", "train_seconds", "seconds", "knn", "knn_test"}))
        save("own", rows, CUDA)


def throughput(data: str) -> None:
    """Views a second in training, against the peer at several numbers of loader workers."""
    from peer import Peer, Recipe

    found = {f"augaudit, {name}": each for name, each in step.measure(data, "standard", "cuda").items()}
    for recipe in (Recipe("simclr", 0.06, 0.2, 512), Recipe("fastsiam", 0.06)):
        for workers in sorted({max(1, processes.cores() // 2), processes.cores()}):
            peer = Peer(augaudit.load_data(data), recipe, "standard", CUDA, workers)
            found[f"lightly {recipe.method}, {workers} workers"] = [peer.train(5) / 5 for _ in range(4)][1:]
    save("throughput", [{"training": name, **spread(each)} for name, each in found.items()], CUDA)


def views(data: str) -> None:
    augmentation.main(data, "cuda")
    kernels.main("cuda")


def table2(data: str) -> None:
    began = time.perf_counter()
    sweep = augaudit.sweep(data=data, out=OUT / "table2", profile="standard", no_images=True)
    save("table2", sweep.cells.assign(total_seconds=time.perf_counter() - began).to_dict("records"), CUDA)


def table1(data: str) -> None:
    comparison = augaudit.compare(data=data, out=OUT / "table1", profile="standard", no_images=True)
    save("table1", comparison.cells.to_dict("records"), CUDA)


STAGES = {stage.__name__: stage for stage in (tests, paper, own, throughput, views, table2, table1)}


def main(data: str, stages: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    if not torch.cuda.is_available():
        raise SystemExit("These stages need an NVIDIA GPU.")
    for name in stages or STAGES:
        STAGES[name](data)


if __name__ == "__main__":
    typer.run(main)
