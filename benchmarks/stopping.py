"""Does stopping early discard the eventual best? Replays successive halving on stored learning curves."""

import math

import pandas as pd
from common import RESULTS

from augaudit.audits.search import FINALISTS, TO_LAST, TO_SECOND


def replay(curves: pd.DataFrame) -> dict[str, float]:
    first, second = (name for name in curves if name.startswith("knn_"))
    past_first = curves.nlargest(math.ceil(len(curves) / TO_SECOND), first)
    finished = past_first.nlargest(math.ceil(max(len(curves) / TO_LAST, FINALISTS)), second)
    return {
        "protocols": len(curves),
        **{f"spearman {name}": curves[name].corr(curves["knn"], "spearman") for name in (first, second)},
        "best": curves["knn"].max(),
        "lost": curves["knn"].max() - finished["knn"].max(),
    }


if __name__ == "__main__":
    tables = {
        "CIFAR-10": pd.read_csv(RESULTS / "instrument-cpu.csv").dropna(),
        "EuroSAT": pd.read_csv(RESULTS / "plain-tpe-cpu.csv"),
    }
    print(pd.DataFrame({name: replay(curves) for name, curves in tables.items()}).round(2))
