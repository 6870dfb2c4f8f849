"""The search's baseline: Optuna's default TPE over the same space, every trial at full length, two at a time.

As a user would write it, each transform that the start lacks has an on/off switch. Learning curves are kept, so that
stopping rules can be tried without training. The best protocol is then trained on the search's confirmation seeds.
"""

from pathlib import Path

import optuna
import typer
from common import learning_curves, save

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
    study, rows = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0)), []
    study.enqueue_trial(space.origin | {each.transform: False for each in space.dimensions})
    with lab.open("run", [space.start], budget):
        for _ in range(budget // 2):
            asked = [study.ask() for _ in range(2)]
            values = [suggest(trial, space) for trial in asked]
            curves = learning_curves(lab, [lab.job(space.protocol(each, "tried"), 0) for each in values])
            for trial, chosen, curve in zip(asked, values, curves, strict=True):
                study.tell(trial, curve["knn"])
                rows.append({"number": trial.number, **chosen, **curve})
            save("plain-tpe", rows, lab.device)
        best = space.protocol(rows[study.best_trial.number], "plain TPE")
        jobs = [lab.job(protocol, seed, test=True) for protocol in (best, space.start) for seed in (1, 2, 3)]
        confirmed = [
            {"protocol": job.trial.protocol.name, "seed": result.seed, "knn": result.knn, "knn_test": result.knn_test}
            for job, result in zip(jobs, lab.results(jobs), strict=True)
        ]
    print(save("plain-tpe-confirmed", confirmed, lab.device).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
