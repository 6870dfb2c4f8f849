"""Tables as text, shared by the terminal and the page, and as CSV."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from augaudit.audit import Arm, Audit
from augaudit.stats import over_seeds


@dataclass
class Table:
    title: str
    rows: list[dict[str, str]]
    note: str = ""


def seed_mean(arm: Arm, figure: str) -> str:
    estimate = over_seeds([getattr(result, figure) for result in arm.results])
    spread = f" ± {estimate.high - estimate.mean:.1f}" if estimate else ""
    return f"{arm.mean(figure):.1f}{spread}".replace("-", "−")


def dependence_cells(arm: Arm) -> dict[str, str]:
    return {figure.capitalize(): seed_mean(arm, figure) for figure in ("cost", "floor", "dependence")}


def summary(audit: Audit) -> list[Table]:
    """One row a protocol."""
    if not audit.arms:
        return []
    accuracy = []
    for arm in audit.arms if audit.labelled else []:
        row = {"Protocol": arm.name, "KNN": f"{audit.accuracy(arm):.1f}"}
        if audit.gaps:
            gap = audit.gaps.get(arm.name)
            row["Against the leader"] = f"{gap:+.1f}" if gap else ""
        row |= {"Untrained": f"{arm.mean('knn_untrained'):.1f}"}
        if len(audit.run.data.classes) > 5:
            row["Top-5"] = f"{arm.mean('knn_top5'):.1f}"
        row["Eigenfunctions"] = f"{arm.mean('knn_eigen'):.1f}"
        if audit.run.profile["reads_test"]:
            row["Test"] = f"{audit.accuracy(arm, 'knn_test'):.1f}"
        accuracy.append(row)
    dependence = [
        {
            "Protocol": arm.name,
            **dependence_cells(arm),
            "Seeds": str(len(arm.results)),
            "Seconds": f"{arm.mean('seconds'):.0f}",
        }
        for arm in audit.arms
    ]
    tables = [
        Table(
            f"{audit.metric[0].upper()}{audit.metric[1:]}, percent",
            accuracy,
            "Validation images are classified by their nearest training images in the encoder's features. Untrained is "
            "the same encoder before training; Eigenfunctions is KNN on HFMCA's normalised outputs.",
        ),
        Table(
            "Dependence between views",
            dependence,
            "Measured on validation images. Cost is the paper's measure, and floor is the cost of views of unrelated "
            "images. Dependence counts the features that two views share. All three tell how strong a protocol is, "
            "not how good. ± is a 95% interval over seeds.",
        ),
    ]
    return [table for table in tables if table.rows]


def _as_text(cell: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def to_csv(frame: pd.DataFrame) -> str:
    return str(frame.map(_as_text).to_csv(index=False, float_format="%.6g", lineterminator="\r\n"))
