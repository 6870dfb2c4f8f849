"""What the benchmarks share: timing, and result tables that record their conditions."""

import datetime
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from augaudit import files, processes
from augaudit.audits.lab import Lab
from augaudit.trial.devices import Hardware
from augaudit.trial.runner import Job

RESULTS = Path(__file__).parent / "results"
LIBRARIES = ("torch", "torchvision", "kornia", "albumentations", "lightly", "optuna", "pillow")


def now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def rates(work: dict[str, Callable[[], int]], device: torch.device, seconds: float = 0.6) -> dict[str, list[float]]:
    """Items a second for each function, in five rounds that take turns, so that drift favours none."""
    found: dict[str, list[float]] = {name: [] for name in work}
    for lap in range(6):
        for name, function in work.items():
            began, items = now(device), 0
            while time.perf_counter() - began < seconds:
                items += function()
            if lap:  # the first warms up
                found[name].append(items / (now(device) - began))
    return found


def learning_curves(lab: Lab, jobs: list[Job]) -> list[dict[str, float | None]]:
    """Each job's KNN at several pauses and at its end. Its seconds leave the pauses out."""
    stops = [lab.profile.steps * percent // 100 for percent in (15, 45)]
    stages = {f"knn_{stop}": lab.results([replace(job, stop=stop) for job in jobs]) for stop in stops}
    return [
        {name: results[number].knn for name, results in stages.items()} | {"knn": last.knn, "seconds": last.seconds}
        for number, last in enumerate(lab.results(jobs))
    ]


def spread(values: list[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "least": min(values), "most": max(values)}


def save(name: str, rows: list[dict[str, Any]], device: torch.device) -> pd.DataFrame:
    """Write results/NAME-DEVICE.csv, and note the hardware and versions in conditions.json."""
    table, title = pd.DataFrame(rows), f"{name}-{device.type}"
    files.write(RESULTS / f"{title}.csv", table.to_csv(index=False, float_format="%.5g"))
    path = RESULTS / "conditions.json"
    conditions = json.loads(path.read_text()) if path.exists() else {}
    versions = sorted(
        f"{each.name.lower()} {each.version}" for each in distributions() if each.name.lower() in LIBRARIES
    )
    here = Hardware.here(str(device))
    hardware = f"{here.name} {'with' if here.bfloat16 else 'without'} bfloat16, {processes.cores()} CPU cores"
    conditions[title] = {"date": str(datetime.date.today()), "hardware": hardware, "versions": ", ".join(versions)}
    files.write(path, json.dumps(conditions, indent=1, sort_keys=True) + "\n")
    return table
