"""A default search: what it finds on the test split, and what it costs in full trials' time.

With --labels none it searches by the score, and the labels then judge the start and the winner.
START is simclr, or poor: crop 0.2 with no jitter and no grayscale. simclr is trained on the confirmation seeds too.
Times are recorded only if OUT is new.
"""

import statistics
import time
from pathlib import Path

import typer
from common import save

import augaudit
from augaudit.audits.arm import Arm
from augaudit.audits.lab import Lab
from augaudit.audits.stats import HeldOut
from augaudit.files import key_of
from augaudit.settings import Settings


def main(data: str, out: Path, start: str = "simclr", labels: str | None = None) -> None:
    simclr = augaudit.load_protocol("simclr")
    poor = simclr.changed("crop", 0.2).changed("jitter", 0).changed("grayscale", 0).model_copy(update={"name": "poor"})
    first = {"simclr": simclr, "poor": poor}[start]
    new, lab, began = not out.exists(), Lab(Settings(data=data, out=out / "simclr", profile="quick")), time.time()
    search = augaudit.search(first, data=data, out=out, labels=labels, profile="quick")
    explored, ended = (out / "study.db").stat().st_mtime, time.time()
    title = search.run.data.title + "-unlabelled" * bool(labels)
    print(search)
    save(f"search-trials-{title}", search.trials.drop(columns="seconds").to_dict("records"), lab.device)
    if new:
        trial = statistics.mean(arm.mean("seconds") for arm in search.arms)
        times = {"trial_seconds": trial, "explore_wall": explored - began, "confirm_wall": ended - explored}
        print(save(f"search-time-{title}", [times], lab.device).round().to_string(index=False))

    def confirmed(protocol: augaudit.Protocol) -> Arm:
        """With labels, on the confirmation's seeds."""
        for arm in search.arms if search.labelled else ():
            if key_of(search.run.resolved[arm.place]) == key_of(protocol.resolved()):
                return arm
        with lab.open("run", [protocol], 3):
            return Arm(protocol.name, -1, lab.results([lab.job(protocol, seed, test=True) for seed in (1, 2, 3)]))

    reference, best, test = confirmed(simclr), confirmed(search.best), lab.data.test.labelled()
    arms = (*(search.arms if search.labelled else (confirmed(first), best)), reference)
    held = HeldOut(test.labels, test.groups, lab.data.about.balanced)
    rows = [
        {"protocol": arm.name, "winner": arm is best, "knn": arm.mean("knn"), "knn_test": arm.mean("knn_test")}
        | held.gain(arm.values("knn_test"), reference.values("knn_test")).columns("over_simclr")
        for arm in {arm.name: arm for arm in arms}.values()
    ]
    print(save(f"search-{title}", rows, lab.device).round(2).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
