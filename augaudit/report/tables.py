"""Tables as text, shared by the terminal and the page, and as CSV."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from augaudit.audits.run import Arm
from augaudit.audits.stats import over_seeds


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


def _as_text(cell: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def to_csv(frame: pd.DataFrame) -> str:
    return str(frame.map(_as_text).to_csv(index=False, float_format="%.6g", lineterminator="\r\n"))
