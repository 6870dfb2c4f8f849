"""Where jobs run: in this process, or side by side in several. `run` is the whole interface."""

import math
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Any, Self

import torch
from loky.backend import get_context
from loky.process_executor import TerminatedWorkerError

from augaudit import processes
from augaudit.data import Data
from augaudit.trial.runner import Job, Runner

WORTH_A_PROCESS = 20_000  # views in a trial: below this, starting a worker takes longer than the work
SCALING = 0.7  # a trial on t threads is about t^0.7 times as fast
MOST_BY_DEFAULT = 16  # each worker takes about a gigabyte
Advance = Callable[[int], None]


def devices_of(device: torch.device) -> list[torch.device]:
    if device.type == "cuda" and device.index is None:
        return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return [device]


def fastest_count(device: torch.device, trials: int, views: int, threads: int | None) -> int:
    """The number of workers that gets through `trials` trials of `views` views each the soonest."""
    if views < WORTH_A_PROCESS:
        return 1
    if device.type != "cpu":
        return min(trials, len(devices_of(device)))
    cores = processes.cores()
    counts = range(1, max(1, min(trials, cores // (threads or 1), MOST_BY_DEFAULT)) + 1)
    return min(counts, key=lambda count: math.ceil(trials / count) / (threads or cores // count) ** SCALING)


class Workers:
    """`count` workers with `threads` threads each, dealt out over the device's GPUs. They start when first needed."""

    def __init__(self, data: Data, device: torch.device, count: int, threads: int | None = None) -> None:
        self.data, self.devices, self.count = data, devices_of(device), count
        self.threads = threads or max(1, min(processes.cores() // count, torch.get_num_threads()))
        self._runner: Runner | None = None
        self._pool: Any = None

    def run(self, jobs: Sequence[Job], advance: Advance) -> None:
        """Return once each job's result is in its folder. `advance` hears of training steps as they are made."""
        if self.count > 1:
            return self._run_apart(jobs, advance)
        before = torch.get_num_threads()
        try:
            claim(self.devices[0], self.threads)
            self._runner = self._runner or Runner(self.data, self.devices[0])
            for job in jobs:
                self._runner.run(job, advance)
        finally:
            torch.set_num_threads(before)

    def _run_apart(self, jobs: Sequence[Job], advance: Advance) -> None:
        if self._pool is None:
            self._steps, places = get_context().Queue(), get_context().Queue()
            for number in range(self.count):
                places.put(self.devices[number % len(self.devices)])
            self._pool = processes.pool(self.count, _set_up, self.data, places, self.threads, self._steps)
        pending = {self._pool.submit(_run, job) for job in jobs}
        while pending:
            done, pending = wait(pending, 0.25, FIRST_COMPLETED)
            try:
                for future in done:
                    future.result()
                while True:
                    advance(self._steps.get_nowait())
            except queue.Empty:
                pass
            except TerminatedWorkerError:
                raise OSError("a worker was killed, perhaps for lack of memory; try fewer --workers") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)


def claim(device: torch.device, threads: int) -> None:
    torch.set_num_threads(threads)
    if device.type == "cuda":
        torch.cuda.set_device(device)


_worker: tuple[Runner, Advance]


def _set_up(data: Data, places: Any, threads: int, steps: Any) -> None:
    global _worker
    device = places.get()
    claim(device, threads)
    _worker = Runner(data, device), steps.put


def _run(job: Job) -> None:
    runner, advance = _worker
    runner.run(job, advance)
