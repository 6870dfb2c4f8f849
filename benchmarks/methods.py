"""The paper's Table 1 under `quick`: `augaudit compare` with its defaults, and its table kept."""

from pathlib import Path

import torch
import typer
from common import save

import augaudit


def main(data: str, out: Path) -> None:
    comparison = augaudit.compare(data=data, out=out, profile="quick", device="cpu")
    untrained = comparison.table.groupby("method")["knn_untrained"].mean()
    validation = comparison.table.groupby(["method", "length"])["knn"].mean()
    cells = comparison.cells.join(validation, ["method", "length"]).join(untrained, "method")
    table = save(f"methods-{comparison.run.data.title}", cells.to_dict("records"), torch.device("cpu"))
    print(comparison, table.round(1).to_string(index=False), sep="\n")


if __name__ == "__main__":
    typer.run(main)
