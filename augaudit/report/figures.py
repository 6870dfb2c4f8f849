"""What all figures share. They are drawn with seaborn as SVG, and leave pyplot's state alone."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from augaudit.audits.arm import Arm
from augaudit.audits.audit import Audit
from augaudit.errors import printable

BLUE, GREY = "#1f63a8", "#8a8f98"
STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid", {"grid.color": "#ececec", "axes.spines.top": False, "axes.spines.right": False}),
    "font.size": 10,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "text.parse_math": False,  # names are text, whatever dollar signs they hold
    "svg.fonttype": "none",
    "svg.hashsalt": "augaudit",
}


@dataclass
class Picture:
    title: str
    reading: str  # how to read it
    uri: str = ""


def data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@contextmanager
def drawing(picture: Picture, panels: int = 1, height: float = 3.2, **shared: Any) -> Iterator[list[Axes]]:
    """Axes, up to three a row, whose drawing ends up in the picture."""
    columns = min(panels, 3)
    rows = -(-panels // columns)
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser sets the text, in its own fonts
        figure = Figure((9, height * rows), layout="constrained")
        axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
        for spare in axes[panels:]:
            spare.remove()
        yield axes[:panels]
        figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    picture.uri = data_uri("svg+xml", file.getvalue())


def short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 32 else f"{name[:20]}…{name[-11:]}"


def noun(audit: Audit) -> str:
    """The objective, to begin a title with."""
    return "Accuracy" if audit.objective == "knn" else "Score"


def curve_frame(arm: Arm) -> pd.DataFrame:
    return pd.DataFrame([vars(point) for result in arm.results for point in result.curve])
