"""A default search: what it finds on the test split, and what it costs in full trials' time.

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
from augaudit.files import key_of
from augaudit.settings import Settings


def main(data: str, out: Path, start: str = "simclr") -> None:
    simclr = augaudit.load_protocol("simclr")
    poor = simclr.changed("crop", 0.2).changed("jitter", 0).changed("grayscale", 0).model_copy(update={"name": "poor"})
    new, lab, began = not out.exists(), Lab(Settings(data=data, out=out / "simclr", profile="quick")), time.time()
    search = augaudit.search({"simclr": simclr, "poor": poor}[start], data=data, out=out, profile="quick")
    explored, ended = (out / "study.db").stat().st_mtime, time.time()
    print(search)

    same = (arm for arm in search.arms if key_of(search.run.resolved[arm.place]) == key_of(simclr.resolved()))
    if not (reference := next(same, None)):
        with lab.open("run", [simclr], 3):
            reference = Arm("simclr", -1, lab.results([lab.job(simclr, seed, test=True) for seed in (1, 2, 3)]))
    if new:
        trial = statistics.mean(arm.mean("seconds") for arm in search.arms)
        times = {"trial_seconds": trial, "explore_wall": explored - began, "confirm_wall": ended - explored}
        print(save(f"search-time-{search.run.data.title}", [times], lab.device).round().to_string(index=False))
    rows = [
        {"protocol": arm.name, "winner": arm is search.winner, "knn": arm.mean("knn"), "knn_test": arm.mean("knn_test")}
        | search.gain(arm, reference, "knn_test").columns("over_simclr")
        for arm in {arm.name: arm for arm in (*search.arms, reference)}.values()
    ]
    save(
        f"search-trials-{search.run.data.title}",
        search.trials.drop(columns="seconds").to_dict("records"),
        lab.device,
    )
    print(save(f"search-{search.run.data.title}", rows, lab.device).round(2).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
