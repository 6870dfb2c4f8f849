"""Tables as text, shared by the terminal and the page, and as CSV."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from augaudit.audits.arm import Arm
from augaudit.audits.audit import Audit
from augaudit.audits.stats import over_seeds

TITLES = {"knn": "KNN", "score": "Score"}
SCORE_NOTE = "Score needs no labels: it is how much, in percent, the features of half an image tell of its other half."


@dataclass
class Table:
    title: str
    rows: list[dict[str, str]]
    note: str = ""


def seed_mean(arm: Arm, figure: str) -> str:
    estimate = over_seeds([getattr(result, figure) for result in arm.results])
    spread = f" ± {estimate.high - estimate.mean:.1f}" if estimate else ""
    return f"{arm.mean(figure):.1f}{spread}".replace("-", "−")


def with_unit(audit: Audit) -> str:
    return audit.metric + ", percent" * (audit.objective == "knn")


def figure_cells(audit: Audit, arm: Arm, more: dict[str, str]) -> dict[str, str]:
    """The objective with its interval, `more` about it, and the other figure that could have been the objective."""
    other = "score" if audit.objective == "knn" else "knn"
    cells = {TITLES[audit.objective]: f"{audit.estimate(arm, audit.objective):.1f}", **more}
    return cells | ({TITLES[other]: f"{arm.mean(other):.1f}"} if arm.has(other) else {})


def dependence_cells(arm: Arm) -> dict[str, str]:
    figures = ("cost", "floor", "dependence") if arm.has("cost") else ("dependence",)
    return {figure.capitalize(): seed_mean(arm, figure) for figure in figures}


def dependence_note(arm: Arm) -> str:
    cost = "Cost is the paper's measure, and floor is the cost of views of unrelated images. " * arm.has("cost")
    return (
        f"{cost}Dependence counts the features that two views share. It tells how strong a protocol is, not how good."
    )


def _as_text(cell: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def to_csv(frame: pd.DataFrame) -> str:
    return str(frame.map(_as_text).to_csv(index=False, float_format="%.6g", lineterminator="\r\n"))
