"""Training time to the KNN that `quick` reaches, against lightly on the same encoder.

`tune` tries the peer's methods, learning rates and temperatures on the validation split, one a core.
`race` times `quick`, picks the peer's best number of loader workers, and gives its best recipe growing multiples of
our time, each as one whole schedule, until it ends at our accuracy.
"""

import tempfile
from dataclasses import asdict

import loky
import pandas as pd
import torch
import typer
from common import RESULTS, save
from peer import Peer, Recipe

import augaudit

CPU = torch.device("cpu")
TUNING_VIEWS = 45_000
RECIPES = [
    *(Recipe("simclr", lr, 0.2, 128) for lr in (0.02, 0.06, 0.3, 1.0)),
    Recipe("simclr", 0.06, 0.1, 128),
    *(Recipe("simclr", 0.3, temperature, 128) for temperature in (0.1, 0.5)),
    Recipe("simclr", 0.3, 0.2, 256),
    *(Recipe("fastsiam", lr, batch=64) for lr in (0.06, 0.3)),
]
app = typer.Typer()


def try_recipe(data: str, recipe: Recipe) -> dict:
    torch.set_num_threads(1)
    peer, views = Peer(augaudit.load_data(data), recipe, "quick", CPU, workers=0), 0
    while views < TUNING_VIEWS:
        views += peer.step(views / TUNING_VIEWS)
    return {**asdict(recipe), "knn": peer.knn()}


@app.command()
def tune(data: str) -> None:
    """Recipes that are already in the table are not tried again."""
    name = f"peer-tuning-{augaudit.load_data(data).about.title}"
    rows = pd.read_csv(path).to_dict("records") if (path := RESULTS / f"{name}-cpu.csv").exists() else []
    left = [recipe for recipe in RECIPES if not any(asdict(recipe).items() <= row.items() for row in rows)]
    with loky.ProcessPoolExecutor() as pool:
        rows += pool.map(try_recipe, [data] * len(left), left)
    print(save(name, rows, CPU).to_string(index=False))


def ours(data: str, steps: int | None) -> dict:
    with tempfile.TemporaryDirectory() as out:
        audit = augaudit.run(data=data, out=out, profile="quick", device="cpu", steps=steps)
    ((_, result),), profile = audit.rows, audit.run.profile
    row = {"who": "augaudit", "seconds": result.train_seconds, "knn": result.knn, "trial": result.seconds}
    return row | {"views": profile["steps"] * profile["batch"] * profile["views"], "untrained": result.knn_untrained}


@app.command()
def race(data: str, factors: str = "2,4,8", shorter: str = "") -> None:
    """SHORTER lists numbers of steps at which to try our recipe too, for data on which less training does as well."""
    loaded = augaudit.load_data(data)
    rows = [ours(data, steps) for steps in (None, *map(int, filter(None, shorter.split(","))))]
    tried = pd.read_csv(RESULTS / f"peer-tuning-{loaded.about.title}-cpu.csv")
    recipe = Recipe(**tried.sort_values("knn").drop(columns="knn").to_dict("records")[-1])

    def pace(setting: tuple[int, int]) -> float:
        torch.set_num_threads(setting[1])
        peer = Peer(loaded, recipe, "quick", CPU, workers=setting[0])
        peer.train(1)
        return peer.train(3)

    workers, threads = max([(0, 2), (1, 1), (1, 2), (2, 1)], key=pace)
    torch.set_num_threads(threads)
    who = f"lightly {recipe}, {workers} workers, {threads} threads"
    seconds, goal = rows[0]["seconds"], rows[0]["knn"]
    for factor in map(float, factors.split(",")):
        peer = Peer(loaded, recipe, "quick", CPU, workers)
        views = peer.train(factor * seconds)
        rows.append({"who": who, "seconds": factor * seconds, "views": views, "knn": peer.knn()})
        if rows[-1]["knn"] >= goal:
            break
    print(save(f"time-to-knn-{loaded.about.title}", rows, CPU).to_string(index=False))


if __name__ == "__main__":
    app()
