"""The search's baseline: Optuna's default TPE over the same space, every trial at full length, two at a time.

As a user would write it, each transform that the start lacks has an on/off switch. Learning curves are kept, so that
stopping rules can be tried without training. The best protocol is then trained on the search's confirmation seeds.
It goes on from its table, whose trials the seeded sampler asks for again.
"""

from pathlib import Path

import optuna
import pandas as pd
import typer
from common import RESULTS, learning_curves, save

import augaudit
from augaudit.audits.lab import Lab
from augaudit.audits.space import Space, Values
from augaudit.settings import Settings


def suggest(trial: optuna.Trial, space: Space) -> Values:
    def on(name: str) -> bool:
        return bool(space.start.find(name)) or trial.suggest_categorical(name, [False, True])

    return {
        each.name: trial.suggest_float(each.name, each.low, each.high, step=0.01) if on(each.transform) else each.start
        for each in space.dimensions
    }


def main(data: str, out: Path, budget: int = 50) -> None:
    lab, space = Lab(Settings(data=data, out=out, profile="quick")), Space(augaudit.load_protocol("simclr"))
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    rows = pd.read_csv(path).to_dict("records") if (path := RESULTS / "plain-tpe-cpu.csv").exists() else []
    study.enqueue_trial(space.origin | {each.transform: False for each in space.dimensions})
    with lab.open("run", [space.start], budget):
        tried: list[Values] = []
        while len(tried) < budget:
            asked = [study.ask() for _ in range(2)]
            tried += [suggest(trial, space) for trial in asked]
            if len(rows) < len(tried):
                curves = learning_curves(lab, [lab.job(space.protocol(each, "tried"), 0) for each in tried[-2:]])
                rows += [
                    {"number": t.number, **tried[t.number], **curve} for t, curve in zip(asked, curves, strict=True)
                ]
                save("plain-tpe", rows, lab.device)
            for trial in asked:
                row = rows[trial.number]
                if any(abs(row[name] - value) > 1e-6 for name, value in tried[trial.number].items()):
                    raise SystemExit(f"trial {trial.number} differs from the table's; delete {path} to start anew")
                study.tell(trial, float(f"{row['knn']:.5g}"))  # as the table keeps it
        best = space.protocol(tried[study.best_trial.number], "plain TPE")
        jobs = [lab.job(protocol, seed, test=True) for protocol in (best, space.start) for seed in (1, 2, 3)]
        confirmed = [
            {"protocol": job.trial.protocol.name, "seed": result.seed, "knn": result.knn, "knn_test": result.knn_test}
            for job, result in zip(jobs, lab.results(jobs), strict=True)
        ]
    print(save("plain-tpe-confirmed", confirmed, lab.device).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
