"""Jobs on a Ray cluster, behind the interface of `Workers`. The nodes need augaudit, and no shared file system."""

import logging
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
import torch

from augaudit import files
from augaudit.data import Data
from augaudit.errors import InputError
from augaudit.trial.devices import Hardware
from augaudit.trial.runner import CHECKPOINT, ENCODER, Job, Runner
from augaudit.workers import Advance, claim

RETRIES = 5  # of a job whose worker or node dies


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Ray itself. It never starts a cluster, and a connection that the user's program has made is left open."""
    if not find_spec("ray"):
        raise InputError("--ray needs Ray: install augaudit with its extra 'ray', or pip install ray")
    import ray

    if ray.is_initialized():
        yield ray
        return
    try:
        if address != "auto":  # Ray would keep trying for minutes
            place = urlsplit(address if "://" in address else f"//{address}")
            if not (place.hostname and place.port):
                raise ValueError("expected HOST:PORT, ray://HOST:PORT or auto")
            socket.create_connection((place.hostname, place.port), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"--ray {address}: no cluster answers ({error})") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def _describe(device: str) -> tuple[str, Hardware]:
    return version("augaudit"), Hardware.here(device)


def cluster_hardware(address: str, device: str | None) -> Hardware:
    """That of one node: a GPU, if the cluster has any."""
    with _connected(address) as ray:
        gpus = ray.cluster_resources().get("GPU", 0)
        device = (device or ("cuda" if gpus else "cpu")).lower()
        if device not in (("cpu", "cuda") if gpus else ("cpu",)):
            raise InputError(f"--device {device}: this cluster offers {'cpu and cuda' if gpus else 'only cpu'}")
        try:
            theirs, hardware = ray.get(ray.remote(_describe).options(num_gpus=int(device == "cuda")).remote(device))
        except ray.exceptions.RayError as error:
            raise InputError(f"--ray: is augaudit installed on every node? {str(error).splitlines()[-1]}") from None
    if theirs != version("augaudit"):
        raise InputError(f"--ray: the cluster has augaudit {theirs}, and this machine {version('augaudit')}")
    return hardware


class Cluster:
    """At most `count` jobs at a time, or as many as fit. Each takes `threads` cores, and a GPU if the device is one."""

    def __init__(self, address: str, data: Data, device: torch.device, count: int | None, threads: int | None) -> None:
        self.data, self.device, self.count, self.threads = data, device, count, threads or 1
        self._connection, self._sent = _connected(address), None

    def __enter__(self) -> Self:
        self.ray = self._connection.__enter__()
        most = max(node["Resources"].get("CPU", 0) for node in self.ray.nodes() if node["Alive"])
        if self.threads > most:
            self.__exit__()
            raise InputError(f"--threads {self.threads}: the cluster's largest node has {most:g} cores")
        return self

    def __exit__(self, *error: object) -> None:
        self._connection.__exit__(None, None, None)

    def run(self, jobs: Sequence[Job], advance: Advance) -> None:
        """Return once each job's result is in its folder. `advance` hears of a job's steps when it ends."""
        ray, waiting, running = self.ray, list(jobs), dict[Any, Job]()
        # The object store copies this to a node once, and the node's workers map it.
        self._sent = self._sent or ray.put(replace(self.data, pixels=np.asarray(self.data.pixels)))
        gpus = int(self.device.type == "cuda")
        task = ray.remote(num_cpus=self.threads, num_gpus=gpus, max_retries=RETRIES, max_calls=0)(_run)
        try:
            while waiting or running:
                while waiting and len(running) < (self.count or len(jobs)):
                    job = waiting.pop(0)
                    begun = _contents([job.folder / CHECKPOINT, job.folder / ENCODER])
                    running[task.remote(self._sent, job, begun, self.device, self.threads)] = job
                for done in ray.wait(list(running))[0]:
                    job, (made, steps) = running.pop(done), ray.get(done)
                    for name in sorted(made, key=lambda name: name == job.path.name):  # the result comes last
                        files.write(job.folder / name, made[name])
                    if not job.stop:
                        (job.folder / CHECKPOINT).unlink(missing_ok=True)
                    advance(sum(each for each in steps if each < 0))
                    advance(sum(each for each in steps if each > 0))
        except ray.exceptions.RayError as error:
            raise OSError(f"a trial failed on the cluster; finished ones are kept. {error}") from None
        finally:
            for left in running:
                ray.cancel(left, force=True)


def _contents(paths: Sequence[Path]) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in paths if path.exists()}


_runners: dict[tuple[str, torch.device], Runner] = {}


def _run(
    data: Data, job: Job, begun: dict[str, bytes], device: torch.device, threads: int
) -> tuple[dict[str, bytes], list[int]]:
    """On a node: the files of a job's folder, from those that it had."""
    claim(device := torch.device(device.type, 0) if device.type == "cuda" else device, threads)
    if (key := (data.about.fingerprint, device)) not in _runners:
        _runners.clear()
        _runners[key] = Runner(data, device)
    steps: list[int] = []
    with tempfile.TemporaryDirectory() as folder:
        for name, content in begun.items():
            Path(folder, name).write_bytes(content)
        _runners[key].run(replace(job, folder=Path(folder)), steps.append)
        return _contents([*Path(folder).iterdir()]), steps
