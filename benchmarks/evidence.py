"""Does the label-free score rank protocols as KNN does, and does brief training rank them as long training does?

`brief` trains the 32 protocols of protocols.csv under `quick`. OUT keeps the encoders for trying scores.
`long` trains every third of them with SimCLR for five times as long, and goes on from its table.
`judge` needs only the tables of those two.
`few` scores brief's encoders on small samples of images.
"""

from pathlib import Path

import loky
import numpy as np
import pandas as pd
import torch
import typer
from common import RESULTS, save
from rival_scores import rival_scores
from scipy.stats import bootstrap, spearmanr

import augaudit
from augaudit.audits.audit import Audit
from augaudit.evaluation import score
from augaudit.trial.profiles import PROFILES

CPU = torch.device("cpu")
SCORES = ("score", "cost", "rankme", "lidar", "rotation")
LONGER = 5
app = typer.Typer()


def protocols() -> list[augaudit.Protocol]:
    return [
        augaudit.Protocol(
            name=row.name,
            transforms=[
                {"crop": {"strength": row.crop}},
                {"flip": {"p": 0.5}},
                {"rotate": {"strength": row.rotate}},
                {"jitter": {"strength": row.jitter, "p": 0.8}},
                {"grayscale": {"strength": row.grayscale}},
                {"noise": {"strength": row.noise}},
            ],
        )
        for row in pd.read_csv(Path(__file__).with_name("protocols.csv")).itertuples()
    ]


@app.command()
def brief(data: str, out: Path) -> None:
    audit = augaudit.run(protocols(), data=data, out=out, profile="quick", device="cpu", no_images=True)
    table, loaded = audit.table.set_index("protocol"), augaudit.load_data(data)
    with loky.ProcessPoolExecutor() as pool:
        rivals = list(
            pool.map(rival_scores, [out / path for path in table["encoder"]], protocols(), [loaded] * len(table))
        )
    arms = {arm.name: arm for arm in audit.arms}
    near = [name for name in table.index if name.startswith("near")]
    rows = [
        {"protocol": name, **table.loc[name, ["knn", "score", "cost", "dependence", "colour_match"]], **others}
        | {
            "clearly_above": " ".join(
                b for b in near if name in near and audit.gain(arms[name], arms[b], "knn").sign > 0
            )
        }
        for name, others in zip(table.index, rivals, strict=True)
    ]
    save(f"scores-{Path(data).stem}", rows, CPU)


@app.command()
def long(data: str, out: Path) -> None:
    name, steps = f"long-{Path(data).stem}", LONGER * PROFILES["quick"].steps
    rows = pd.read_csv(path).to_dict("records") if (path := RESULTS / f"{name}-cpu.csv").exists() else []
    chosen = [each for each in protocols() if int(each.name[-2:]) % 3 == 0]
    while left := chosen[len(rows) :][:2]:
        audit = augaudit.run(left, data=data, out=out, profile="quick", device="cpu", method="simclr", steps=steps)
        rows += audit.table[["protocol", "steps", "knn", "score"]].to_dict("records")
        save(name, rows, CPU)


@app.command()
def few(data: str, out: Path) -> None:
    audit, loaded = Audit(out), augaudit.load_data(data)
    fitted, images = (torch.tensor(loaded.images(each)[: score.FITTED]) for each in (loaded.train, loaded.val))
    encoders = [audit.encoder(arm.name) for arm in audit.arms]
    rows = []
    for size in (64, 256):
        for sample in images.split(size)[:6]:
            sample = encoders[0].prepare(sample)
            halves, probes = score.halves(sample), score.probes(encoders[0].prepare(fitted), sample)
            scores = [
                sum(score.explained(each(x), probe).mean() for x, probe in zip(halves, probes, strict=True))
                for each in encoders
            ]
            rows.append({"images": size, "spearman": spearmanr(scores, [arm.mean("knn") for arm in audit.arms])[0]})
    print(save(f"few-images-{Path(data).stem}", rows, CPU).groupby("images").describe().round(2))


def agreement(ours: pd.Series, knn: pd.Series) -> dict[str, float]:
    """Spearman, with its 95% interval from a bootstrap over the protocols; and the KNN that the top pick loses."""
    resampled = bootstrap(
        (ours, knn), lambda a, b: spearmanr(a, b)[0], paired=True, n_resamples=2000, method="percentile", rng=0
    )
    low, high = resampled.confidence_interval
    return {"spearman": spearmanr(ours, knn)[0], "low": low, "high": high, "lost": knn.max() - knn[ours.idxmax()]}


@app.command()
def judge() -> None:
    rows = []
    for path in sorted(RESULTS.glob("scores-*-cpu.csv")):
        data, table = path.stem.removeprefix("scores-").removesuffix("-cpu"), pd.read_csv(path, index_col=0)
        pairs = [(a, b) for a, below in table["clearly_above"].dropna().items() for b in below.split()]
        for by in SCORES:
            ordered = np.mean([table[by][a] > table[by][b] for a, b in pairs])
            row = {"data": data, "against": "brief", "by": by} | agreement(table[by], table["knn"])
            rows.append(row | {"near_pairs": len(pairs), "in_order": 100 * ordered})
        if (path := RESULTS / f"long-{data}-cpu.csv").exists():
            knn = pd.read_csv(path, index_col=0)["knn"]
            for against, chosen in (("long", knn), ("long, near", knn.filter(like="near"))):
                for by in ("knn", "score", "cost"):
                    rows.append(
                        {"data": data, "against": against, "by": by} | agreement(table[by][chosen.index], chosen)
                    )
            # If brief training favoured weak augmentation, longer training would add least where dependence is high.
            added = agreement(table["dependence"][knn.index], knn - table["knn"][knn.index]) | {"lost": np.nan}
            rows.append({"data": data, "against": "long minus brief", "by": "dependence"} | added)
    print(save("evidence", rows, CPU).round(2).to_string(index=False))


if __name__ == "__main__":
    app()
