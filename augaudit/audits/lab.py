"""What every command does around its choice of trials: read the data, fit the profile, run jobs, keep the record."""

import datetime
import os
import platform
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from augaudit import progress
from augaudit.audits.samples import idle_parts, pictures_of, sample_views
from augaudit.cluster import Cluster, cluster_hardware
from augaudit.data import Data, load_data
from augaudit.data.catalog import as_text
from augaudit.errors import InputError
from augaudit.files import key_of
from augaudit.progress import log
from augaudit.protocol import Protocol
from augaudit.settings import CompareSettings, DataSettings, Settings
from augaudit.store import Entry, Run, Store
from augaudit.trial import measure
from augaudit.trial.devices import Hardware
from augaudit.trial.methods import check_installed
from augaudit.trial.profiles import PROFILES, Profile, data_budget, fit_profile
from augaudit.trial.result import Result
from augaudit.trial.runner import Job
from augaudit.trial.spec import Trial
from augaudit.workers import Advance, Workers, fastest_count

LIBRARIES = ("augaudit", "torch", "torchvision", "kornia", "numpy", "pillow")


def prepare(settings: DataSettings, hardware: Hardware, need_test: bool = False) -> tuple[Data, str]:
    """Read the data, and say what was understood of it. Also returns the profile's name."""
    name = settings.profile or ("standard" if hardware.device.type == "cuda" else "quick")
    data = load_data(
        settings.data,
        **{key: getattr(settings, key) for key in ("labels", "group_by", "tile", "channels", "skip_unreadable")},
        budget=data_budget(name, settings.size),
        need_test=need_test or PROFILES[name].reads_test,
    )
    for line in data.about.lines:
        log.info(line)
    return data, name


def default_folder(*words: str) -> Path:
    return Path("reports", "-".join(re.sub(r"\W+", "-", word.lower()).strip("-")[:24] for word in words))


class Lab:
    def __init__(self, settings: Settings | CompareSettings, need_test: bool = False) -> None:
        self.settings, self.occasion = settings, uuid.uuid4().hex
        self.methods = settings.methods if isinstance(settings, CompareSettings) else [settings.method]
        for method in self.methods:
            check_installed(method)
        self.hardware = (
            cluster_hardware(settings.ray, settings.device) if settings.ray else Hardware.here(settings.device)
        )
        self.device = self.hardware.device
        self.data, name = prepare(settings, self.hardware, need_test)
        self.profiles = {
            method: fit_profile(name, self.data, settings.size, settings.steps, settings.epochs, method)
            for method in self.methods
        }
        self.profile = self.profiles[self.methods[0]]
        labelled = bool(self.data.about.classes)
        if settings.objective == "knn" and not labelled:
            raise InputError(f"--objective knn needs labels, and {self.data.about.title} has none; use auto or score")
        self.objective = "knn" if labelled and settings.objective != "score" else "score"
        self.seeds = range(settings.seed, settings.seed + settings.seeds)

    def trial(self, protocol: Protocol, seed: int, profile: Profile | None = None) -> Trial:
        facts = self.data.about.fingerprint, profile or self.profile, seed, self.device.type, self.hardware.bfloat16
        return Trial(protocol, *facts, self.occasion if protocol.foreign else "")

    def _workers(self, trials: int) -> tuple[Workers | Cluster, str]:
        """And where they are, in words."""
        settings, profile, name = self.settings, self.profile, self.hardware.name
        if settings.ray:
            cluster = Cluster(settings.ray, self.data, self.device, settings.workers, settings.threads)
            return cluster, f"On a Ray cluster with {name}."
        views = profile.steps * profile.batch * profile.views
        count = min(settings.workers or fastest_count(self.device, trials, views, settings.threads), trials)
        where = f"On {name}, {count} at a time." if count > 1 else f"On {name}."
        return Workers(self.data, self.device, count, settings.threads), where

    @contextmanager
    def open(self, command: str, protocols: Sequence[Protocol], trials: int, question: Any = None) -> Iterator[None]:
        """Claim the output folder and the workers for about `trials` trials.

        The protocols, the settings and `question` make the run's identity.
        """
        settings, profile, data = self.settings, self.profile, self.data
        if "vicregl" in self.methods and any("callable" in each.foreign for each in protocols):
            raise InputError("vicregl needs to know where each view lies in its image, which a callable does not say")
        start = key_of([command, [(each.name, self.trial(each, 0).key) for each in protocols]])
        names = [each.name for each in protocols[:3]]
        self.store = Store(settings.out or default_folder(command, *names, data.about.title, start[:6]))
        workers, where = self._workers(trials)
        libraries = LIBRARIES if set(self.methods) == {"hfmca"} else (*LIBRARIES, "lightly")
        self.run = Run(
            command=command,
            identity=key_of([start, list(self.seeds), self.objective, question]),
            objective=self.objective,
            measures=measure.VERSION,
            date=datetime.date.today().isoformat(),
            settings=_recorded(settings),
            profile=asdict(profile),
            data=data.about,
            held_out={
                name: {"labels": part.labels.tolist(), "groups": part.groups.tolist()}
                for name, part in (("val", data.val.labelled()), ("test", data.test.labelled()))
            }
            | {
                f"scored {name}": {"labels": [0] * len(groups), "groups": groups}
                for name in ("val", "test")
                for groups in [getattr(data, name).groups[: measure.SCORED].tolist()]
            },
            bank=len(data.train.labelled(profile.bank)),
            versions={"python": platform.python_version()} | {name: version(name) for name in libraries},
        )
        with self.store.claim(command), workers as self.workers:
            log.info(f"{self.run.recipe()} {where}")
            if remark := self.run.shortage():
                log.info(remark)
            try:
                yield
            except KeyboardInterrupt:
                log.info("Interrupted. The same command goes on from here.")
                raise

    def job(
        self, protocol: Protocol, seed: int, stop: int | None = None, test: bool = False, profile: Profile | None = None
    ) -> Job:
        trial = self.trial(protocol, seed, profile)
        return Job(trial, self.store.trial_folder(trial.key), stop, test or self.profile.reads_test, self.objective)

    def enter(self, job: Job, **columns: Any) -> Job:
        """Give the job a row in the run's results."""
        written = job.trial.protocol.written()
        if written not in self.run.protocols:
            self.run.protocols.append(written)
            self.run.resolved.append(job.trial.protocol.resolved())
        place = self.run.protocols.index(written)
        result = self.store.name_of(job.path)
        self.run.entries.append(Entry(protocol=place, result=result, paused=bool(job.stop), columns=columns))
        return job

    def show(self, protocol: Protocol, images: int) -> None:
        """For the report, keep sample views of an entered protocol, and which of its parts do nothing."""
        place = self.run.protocols.index(protocol.written())
        self.run.idle[place] = idle_parts(protocol, self.data, self.profile.size)
        if not self.settings.no_images:
            samples = sample_views(protocol, self.data, self.profile.size, self.settings.seed, images)
            name = f"{self.trial(protocol, self.settings.seed).key}-{images}"
            self.run.samples[place] = self.store.write_samples(name, samples)

    def show_modes(self, jobs: Sequence[Job], results: Sequence[Result]) -> None:
        """Keep the images at the ends of the eigenfunctions: for each shown protocol and method, the first result's."""
        firsts: dict[tuple[int, str], Result] = {}
        for job, result in zip(jobs, results, strict=True):
            place = self.run.protocols.index(job.trial.protocol.written())
            if result.ends and place in self.run.samples:
                firsts.setdefault((place, job.trial.profile.method), result)
        for result in firsts.values():
            pictures = pictures_of(result.ends, self.data)
            self.run.ends[result.key] = self.store.write_samples(f"{result.key}-ends", pictures)
        self.store.write_run(self.run)

    def results(self, jobs: Sequence[Job], advance: Advance | None = None) -> list[Result]:
        """Record the run so far, and do what is left of the jobs. Equal jobs run once.

        `advance` is that of a bar which spans several calls.
        """
        self.store.write_run(self.run)
        distinct = {job.path: job for job in jobs}
        left = [job for path, job in distinct.items() if not path.exists()]
        if advance:
            advance(sum(job.steps for job in left) - sum(job.steps for job in jobs))
        elif len(left) < len(distinct):
            log.info(f"{len(distinct) - len(left)} of {len(distinct)} trials are already in {self.store.folder}.")
        if left:
            with nullcontext(advance) if advance else progress.bar("Training", sum(j.steps for j in left)) as onward:
                self.workers.run(left, onward)
        return [Result.read(job.path) for job in jobs]


def _recorded(settings: Settings | CompareSettings) -> dict[str, Any]:
    """The options as JSON. Arrays are known by the data's fingerprint alone."""
    given = settings.model_dump(mode="json", exclude={"data", "labels", "out"})
    for name in ("data", "labels"):
        value = getattr(settings, name)
        given[name] = as_text(value) if isinstance(value, str | os.PathLike) else None
    return given
