"""An output folder: the record of a run, and every trial under a hash of all that decides it."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel
from safetensors.numpy import load_file, save

from augaudit import files
from augaudit.data import About
from augaudit.errors import InputError
from augaudit.evaluation.knn import neighbours
from augaudit.progress import log
from augaudit.trial.profiles import PROFILES, Architecture, for_method
from augaudit.trial.result import Result, Stored

RECORD = "run.json"
FEW_SCORED = 250  # validation images
_COMMON = ("report.html", "results.csv", "spectrum.csv")
OUTPUTS = {
    "run": _COMMON,
    "sweep": (*_COMMON, "sweep.csv", "sweep.tex", "advice.csv"),
    "search": (*_COMMON, "trials.csv", "best.yaml", "study.db"),
    "compare": (*_COMMON, "compare.csv"),
}


class Entry(BaseModel):
    """One row of results.csv."""

    protocol: int  # its place in Run.protocols
    result: str  # its file, from the output folder
    paused: bool = False  # its trial stopped early, and left no encoder
    columns: dict[str, Any] = {}  # what the command adds to the row


class Run(Stored):
    """All that is needed to report on a run, and to repeat it."""

    command: str
    identity: str  # equal for runs that ask the same question
    date: str
    settings: dict[str, Any]
    profile: dict[str, Any]
    data: About
    held_out: dict[str, dict[str, list[int]]]  # the labels and groups of the images behind each figure
    bank: int  # labelled training images behind KNN
    versions: dict[str, str]
    objective: str
    measures: int  # their version
    protocols: list[dict[str, Any]] = []
    resolved: list[Any] = []
    entries: list[Entry] = []
    details: dict[str, Any] = {}  # the command's own
    samples: dict[int, str] = {}  # by protocol, the file of its sample views
    ends: dict[str, str] = {}  # by trial, the file of the images at its eigenfunctions' ends
    idle: dict[int, list[str]] = {}  # by protocol, its parts that change no view

    def setting(self) -> str:
        """Advice holds for an encoder and a size of view, so every verdict names them."""
        profile = self.profile
        return f"Profile {profile['name']}: {Architecture(**profile['architecture']).title}, {profile['size']} px views"

    def recipe(self) -> str:
        profile = self.profile
        return (
            f"{self.setting()}, {profile['steps']:,} steps of {profile['batch']} images × {profile['views']} views"
            + ("." if profile["method"] == "hfmca" else f", by the method {profile['method']}.")
        )

    def shortage(self) -> str:
        """What had to shrink because the images are few, if anything."""
        train, val, parts = self.data.counts["train"], self.data.counts["val"], []
        if self.profile["batch"] < for_method(PROFILES[self.profile["name"]], self.profile["method"]).batch:
            parts.append(f"the batch shrinks to {train}")
        if self.bank and self.bank < 10_000:
            parts.append(f"KNN takes k = {neighbours(self.bank)} from a bank of {self.bank:,}")
        if val <= Architecture(**self.profile["architecture"]).features:
            parts.append(f"dependence is that of the {val} validation images alone, and cannot exceed {val - 1}")
        if val < FEW_SCORED:
            parts.append("the label-free score is a rough guide")
        return f"With so few images, {'; '.join(parts)}." if parts else ""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = folder.resolve().parents[1] if folder.resolve().parent.name == "earlier" else folder
        if not (self.root / "store").is_dir():
            self.root = folder

    @contextmanager
    def claim(self, command: str) -> Iterator[None]:
        """Take the folder for one command. The lock goes with the process, however it ends."""
        foreign = [name for name in OUTPUTS[command] if (self.folder / name).exists()]
        if foreign and not (self.folder / RECORD).exists():
            raise InputError(f"{self.folder} holds a {foreign[0]} that is not augaudit's; choose another --out")
        try:
            (self.root / "store").mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.root / "store" / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"another augaudit is at work in {self.folder}; wait, or choose another --out") from None
        except OSError as error:
            raise InputError(f"cannot write to {self.folder}: {error.strerror}") from None
        with lock:
            for torn in (self.root / "store").rglob(".*.partial"):
                torn.unlink()
            yield

    def write_run(self, run: Run) -> None:
        """A different run's report moves to earlier/ first. Its trials stay where they are."""
        if (self.folder / RECORD).exists() and (old := self.read_run()).identity != run.identity:
            places = (self.folder / "earlier" / f"{number}-{old.command}" for number in itertools.count(1))
            place = next(place for place in places if not place.exists())
            place.mkdir(parents=True)
            names = {RECORD, *OUTPUTS[old.command], *OUTPUTS[run.command]}
            present = {name for name in names if (self.folder / name).exists()}
            for name in present:
                shutil.copy2(self.folder / name, place)
            # best.yaml stays unless it will be replaced: it may be the very protocol that this run was given.
            for name in present - {RECORD, "best.yaml"} | present & set(OUTPUTS[run.command]):
                (self.folder / name).unlink()
            log.info(f"{self.folder} held a different run. Its report is now in {place}.")
        run.write(self.folder / RECORD)

    def read_run(self) -> Run:
        if not (self.folder / RECORD).is_file():
            raise InputError(f"{self.folder} is not an output folder of augaudit's: it has no {RECORD}")
        return Run.read(self.folder / RECORD)

    def trial_folder(self, key: str) -> Path:
        return self.root / "store" / "trials" / key

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def result(self, entry: Entry) -> Result | None:
        path = self.root / entry.result
        return Result.read(path) if path.exists() else None

    def write_samples(self, key: str, samples: dict[str, np.ndarray]) -> str:
        """As arrays, so that an output folder inside the data adds no images to it."""
        files.write(path := self.root / "store" / "samples" / f"{key}.safetensors", save(samples))
        return self.name_of(path)

    def read_samples(self, name: str) -> dict[str, np.ndarray] | None:
        return load_file(self.root / name) if (self.root / name).exists() else None
