"""The one function that runs a trial, and the folder in which it keeps its work."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from augaudit.data import Data
from augaudit.errors import TrialError
from augaudit.trial import measure
from augaudit.trial.devices import device_name
from augaudit.trial.encoder import Encoder, load_encoder
from augaudit.trial.feed import Feed
from augaudit.trial.measure import Measures, fit_probes, knn_figures, score_figures
from augaudit.trial.result import Result
from augaudit.trial.spec import Trial
from augaudit.trial.train import Training, initial_encoder

ENCODER, CHECKPOINT = "encoder.safetensors", "checkpoint.pt"


def result_name(version: int, objective: str, stop: int | None, test: bool = False) -> str:
    stage = f"-step{stop}{'-score' * (objective == 'score')}" if stop else "-test" * test
    return f"result-v{version}{stage}.json"


@dataclass(frozen=True)
class Job:
    """A trial, and what to do with it."""

    trial: Trial
    folder: Path
    stop: int | None = None  # pause at this step; a later job goes on from there
    test: bool = False  # also measure the test split
    objective: str = "knn"  # all that is measured at a pause

    @property
    def path(self) -> Path:
        """Where its result is kept."""
        return self.folder / result_name(measure.VERSION, self.objective, self.stop, self.test)

    @property
    def steps(self) -> int:
        return self.stop or self.trial.profile.steps


class Runner:
    """Runs jobs on one device. The data's copy there, the probes and the untrained figures serve them all."""

    def __init__(self, data: Data, device: torch.device) -> None:
        self.data, self.feed = data, Feed(data, device)
        self._untrained: dict[tuple, dict[str, np.ndarray]] = {}
        self._probes: dict[str, list[torch.Tensor]] = {}

    def run(self, job: Job, advance: Callable[[int], None] = lambda steps: None) -> Result:
        """Take the job up wherever it was left, and store its result. `advance` is as in `progress.bar`."""
        began = time.monotonic()
        fields: dict[str, Any] = {"key": job.trial.key, "seed": job.trial.seed, "steps": job.steps}
        fields |= {"threads": torch.get_num_threads(), "hardware": device_name(self.feed.device)}
        try:
            encoder, earlier = self._train(job, advance)
            fields |= self._measure(job, encoder) | encoder.config["training"]
        except TrialError as error:
            fields["failure"], earlier = str(error), 0.0
        result = Result(**fields, seconds=time.monotonic() - began + earlier)
        result.write(job.path)
        if not job.stop:
            (job.folder / CHECKPOINT).unlink(missing_ok=True)
        return result

    def _train(self, job: Job, advance: Callable[[int], None]) -> tuple[Encoder, float]:
        """The encoder, and the seconds that earlier runs spent on it."""
        if not job.stop and (job.folder / ENCODER).exists():
            advance(-job.steps)
            encoder = load_encoder(job.folder / ENCODER, self.feed.device)
            return encoder, encoder.config["training"]["train_seconds"]
        encoder, checkpoint = initial_encoder(job.trial, self.feed, self.data.about), job.folder / CHECKPOINT
        training = Training(job.trial, encoder, self.feed)
        if checkpoint.exists():
            training.load(checkpoint)
            if training.step > job.steps:
                encoder = initial_encoder(job.trial, self.feed, self.data.about)
                training = Training(job.trial, encoder, self.feed)
        earlier = training.seconds
        advance(-training.step)
        training.run(job.steps, checkpoint, advance)
        curve = [point.model_dump() for point in training.curve]
        encoder.config["training"] = {"train_seconds": training.seconds, "curve": curve}
        if job.stop:
            training.save(checkpoint)
        else:
            Measures(job.trial, encoder, self.data, self.feed).fit_eigenfunctions()
            encoder.save(job.folder / ENCODER)
        return encoder, earlier

    def _measure(self, job: Job, encoder: Encoder) -> dict:
        data, measures = self.data, Measures(job.trial, encoder, self.data, self.feed, bool(job.stop))
        if job.stop and job.objective == "knn":
            return knn_figures(data, {"knn": measures.knn("val")})
        if job.stop:
            return score_figures({"score": self._score(measures, "val")})
        untrained = self._before_training(job.trial)
        scores = {"score": self._score(measures, "val"), "score_untrained": untrained["score"]}
        if job.test and len(data.test) > 1:
            scores["score_test"] = self._score(measures, "test")
        fields = measures.dependence() | score_figures(scores) | {"ends": measures.ends()}
        if not data.about.classes:
            return fields
        ranks = {"knn": measures.knn("val"), "knn_untrained": untrained["knn"], "knn_eigen": measures.eigen_knn()}
        if job.test and len(data.test.labelled()):
            ranks["knn_test"] = measures.knn("test")
        return fields | knn_figures(data, ranks)

    def _score(self, measures: Measures, split: str) -> np.ndarray:
        if split not in self._probes:
            self._probes[split] = fit_probes(getattr(self.data, split), self.feed)
        return measures.score(split, self._probes[split])

    def _before_training(self, trial: Trial) -> dict[str, np.ndarray]:
        start = trial.profile.name, trial.profile.architecture, trial.profile.size, trial.seed
        if start not in self._untrained:
            measures = Measures(trial, initial_encoder(trial, self.feed, self.data.about), self.data, self.feed)
            knn = {"knn": measures.knn("val")} if self.data.about.classes else {}
            self._untrained[start] = knn | {"score": self._score(measures, "val")}
        return self._untrained[start]
