"""`search`: explore protocols briefly, train the promising ones on, and confirm the finalists on fresh seeds.

Every choice follows from stored results, so the same command replays a killed or a shorter search and goes on.
"""

import math
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import optuna
from optuna.trial import FrozenTrial, TrialState

from augaudit import files, progress
from augaudit.audits.lab import Lab
from augaudit.audits.sampler import Exhausted, Sampler
from augaudit.audits.samples import same_views
from augaudit.audits.space import Space, Values
from augaudit.errors import InputError
from augaudit.protocol import Protocol
from augaudit.settings import SearchSettings
from augaudit.trial.measure import SCORED
from augaudit.trial.runner import CHECKPOINT, Job

VERSION = 2  # raise it when the same results would lead to other choices
BATCH = 8  # protocols asked at a time, whatever the number of workers
PAUSES = (0.15, 0.45)  # of a trial's steps
TO_SECOND, TO_LAST = 4, 12.5  # one protocol in so many goes on past each pause
FINALISTS = 2
SCORE_NOISE = 10.0  # between two trials, over the root of the number of images
Measure = Callable[[list[tuple[int, Values]], int], list[float | None]]  # numbered protocols to their value at a step


def rungs_of(steps: int) -> list[int]:
    return sorted({*(max(1, int(steps * share)) for share in PAUSES), steps})


def explore(study: optuna.Study, sampler: Sampler, budget: int, measure: Measure) -> list[FrozenTrial]:
    """Successive halving, batch by batch. Returns the trials that reached full length, best first."""
    rungs, live = sampler.rungs, dict[int, optuna.Trial]()

    def train(numbers: Sequence[int], step: int) -> None:
        for number, value in zip(numbers, measure([(n, live[n].params) for n in numbers], step), strict=True):
            if value is None:
                study.tell(live.pop(number), state=TrialState.FAIL)
            else:
                live[number].report(value, step)

    def best_at(step: int) -> list[FrozenTrial]:
        trials = study.get_trials(deepcopy=False)
        return sampler.best_first(trials, [trials[n] for n in live if trials[n].last_step == step])

    def promote(rung: int, count: float) -> None:
        if rung < len(rungs):
            # The usual strengths always go on: no search should end below the recipe that people would have copied.
            ranked = sorted(best_at(rungs[rung - 1]), key=lambda trial: trial.params != sampler.usual)
            train([trial.number for trial in ranked[: math.ceil(count)]], rungs[rung])

    for first in range(0, budget, BATCH):
        asked = [study.ask(sampler.distributions) for _ in range(min(BATCH, budget - first))]
        live |= {trial.number: trial for trial in asked}
        train([trial.number for trial in asked], rungs[0])
        promote(1, max(len(asked) / TO_SECOND, FINALISTS * (first == 0)))
    promote(2, max(budget / TO_LAST, FINALISTS))
    # The model's favourite comes first, and then the others as measured, in case the model is wrong.
    finished = best_at(rungs[-1])
    finished[1:] = sorted(finished[1:], key=lambda trial: -trial.intermediate_values[rungs[-1]])
    for number, trial in live.items():
        value = next((each.intermediate_values[rungs[-1]] for each in finished if each.number == number), None)
        study.tell(trial, value, TrialState.PRUNED if value is None else TrialState.COMPLETE)
    return finished


def run_search(start: Protocol, settings: SearchSettings) -> Path:
    space, lab = Space(start), Lab(settings, need_test=True)
    held = [each.labelled() if lab.objective == "knn" else each for each in (lab.data.val, lab.data.test)]
    if len(held[1]) < 2:
        raise InputError(f"a search needs test images to confirm its result, and {lab.data.about.title} leaves too few")
    rungs, budget = rungs_of(lab.profile.steps), settings.budget
    # Two encoders disagree on about a fifth of the images, which is what makes KNN noisy.
    noise = (
        100 * (0.2 / len(held[0])) ** 0.5 if lab.objective == "knn" else SCORE_NOISE / min(len(held[0]), SCORED) ** 0.5
    )
    sampler = Sampler(space, rungs, noise, settings.seed, partial(same_views, data=lab.data, size=lab.profile.size))
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(study_name="augaudit", direction="maximize", sampler=sampler)
    furthest: dict[int, Job] = {}

    def named(number: int, values: Values) -> Protocol:
        return space.protocol(values, f"trial {number}" if number else start.name)

    def measure(protocols: list[tuple[int, Values]], step: int) -> list[float | None]:
        for number, values in protocols:
            furthest[number] = lab.job(named(number, values), settings.seed, step if step < rungs[-1] else None)
            lab.run.details["tried"][str(number)] = values
        lab.run.entries.clear()
        for number, job in furthest.items():
            lab.enter(job, stage="explore", number=number)
        results = lab.results([furthest[number] for number, _ in protocols], advance)
        return [getattr(result, lab.objective) for result in results]

    counts = budget, budget / TO_SECOND, budget / TO_LAST
    steps = (
        sum(count * step for count, step in zip(counts, rungs, strict=False))
        + (FINALISTS + 1) * settings.seeds * rungs[-1]
    )
    question = [VERSION, budget, start.written().get("search")]
    with lab.open("search", [start], min(budget, BATCH), question), progress.bar("Searching", steps) as advance:
        lab.run.details = {"rungs": rungs, "tried": {}}
        try:
            finished = explore(study, sampler, budget, measure)
        except Exhausted:
            found = f"only {len(study.trials) - 1} of the {budget} protocols could be made to differ on these images"
            raise InputError(f"{found}; widen the bounds, or lower --budget") from None
        _save_study(study, lab.store.folder / "study.db")
        others = [(each.number, each.params) for each in finished if each.number]
        chosen = dict([(0, space.origin), *others[:FINALISTS]])
        finalists = [named(number, values) for number, values in chosen.items()]
        lab.run.details["finalists"] = {
            named(number, values).name: values for number, values in chosen.items() if number
        }
        jobs = [
            lab.enter(lab.job(protocol, seed + 1, test=True), stage="confirm", number=None)
            for seed in lab.seeds
            for protocol in finalists
        ]
        for protocol in finalists:
            lab.show(protocol, 3)
        lab.show_modes(jobs, lab.results(jobs, advance))
        for job in furthest.values():  # they are large, and a larger budget needs few of them
            (job.folder / CHECKPOINT).unlink(missing_ok=True)
    return lab.store.folder


def _save_study(study: optuna.Study, path: Path) -> None:
    """For optuna-dashboard. Nothing reads it back, so it is written whole, and no kill can tear it."""
    with tempfile.TemporaryDirectory() as scratch:
        storage = optuna.storages.RDBStorage(f"sqlite:///{scratch}/study.db")
        optuna.create_study(storage=storage, study_name=study.study_name, direction="maximize").add_trials(study.trials)
        storage.engine.dispose()
        files.write(path, Path(scratch, "study.db").read_bytes())
