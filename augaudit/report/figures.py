"""The figures, drawn with seaborn as SVG. They leave pyplot's state alone."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from augaudit.audit import Arm, Audit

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
    name = "".join(char if char.isprintable() else " " for char in name)
    return name if len(name) <= 32 else f"{name[:20]}…{name[-11:]}"


def _lines(ax: Axes, arms: Sequence[Arm], frames: Sequence[pd.DataFrame], x: str, styles: dict[str, str]) -> None:
    """For each arm, the mean over seeds of two columns: one solid, one dashed."""
    colours = sns.color_palette("colorblind" if len(arms) <= 10 else "husl", len(arms))
    for frame, colour in zip(frames, colours, strict=True):
        for column, dashes in zip(styles, ("-", "--"), strict=True):
            marker = "o" if frame[x].nunique() == 1 else None
            sns.lineplot(frame, x=x, y=column, color=colour, linestyle=dashes, marker=marker, errorbar=None, ax=ax)
    handles = [Line2D([], [], color=colour) for colour in colours] + [
        Line2D([], [], color=GREY, ls=s) for s in ("-", "--")
    ]
    ax.legend(handles, [*(short(arm.name) for arm in arms), *styles.values()], loc="upper left", bbox_to_anchor=(1, 1))


def curve_frame(arm: Arm) -> pd.DataFrame:
    return pd.DataFrame([vars(point) for result in arm.results for point in result.curve])


def ranking(audit: Audit) -> Picture:
    picture = Picture(
        "Accuracy by protocol",
        "Further right is better. Bars are 95% intervals, small dots are single seeds, and crosses are the untrained "
        "encoder. Bars may overlap where the difference is clear, because the table pairs the same images and seeds.",
    )
    with drawing(picture, height=0.9 + 0.38 * len(audit.arms)) as (ax,):
        for row, arm in enumerate(audit.arms):
            estimate = audit.accuracy(arm)
            ax.hlines(row, estimate.low, estimate.high, BLUE, linewidth=2)
            sns.scatterplot(x=[result.knn for result in arm.results], y=row + 0.2, color=BLUE, s=14, ax=ax)
            sns.scatterplot(x=[estimate.mean], y=[row], color=BLUE, s=70, ax=ax)
            sns.scatterplot(x=[arm.mean("knn_untrained")], y=[row], color=GREY, marker="X", s=60, ax=ax)
        ax.set_yticks(range(len(audit.arms)), [short(arm.name) for arm in audit.arms])
        ax.set(xlabel=f"{audit.metric}, percent", ylim=(len(audit.arms) - 0.4, -0.6))
    return picture


def costs(arms: Sequence[Arm]) -> Picture:
    picture = Picture(
        "Cost against its floor",
        "Lower means more dependence. The dashed floor is the cost of views dealt out among unrelated images, so only "
        "the gap below it is real. These curves come from training batches; the table has the held-out values.",
    )
    with drawing(picture) as (ax,):
        _lines(ax, arms, [curve_frame(arm) for arm in arms], "step", {"cost": "cost", "floor": "floor"})
        ax.set(xlabel="training step", ylabel="cost")
    return picture


def spectrum(audit: Audit, arms: Sequence[Arm]) -> Picture:
    picture = Picture(
        "Spectrum",
        "Each mode is a feature that views of one image share: 1 is fully, 0 not at all. Many modes near 1 mean an "
        "easy task. The paper's spectrum lies higher, because its head sees the very views that it is compared with.",
    )
    with drawing(picture) as (ax,):
        frames = [audit.spectra[audit.spectra["protocol"] == arm.name] for arm in arms]
        _lines(ax, arms, frames, "mode", {"leak_free": "leak-free", "paper": "the paper's"})
        ax.set(xlabel="mode", ylabel="eigenvalue σ", ylim=(min(-0.03, ax.get_ylim()[0]), 1.03))
    return picture


def growth(arms: Sequence[Arm]) -> Picture:
    picture = Picture(
        "Growth of the spectrum",
        "Each row is one mode of the leak-free spectrum on training batches, and darker is larger. If the dark area "
        "still spreads at the right edge, longer training would find more.",
    )
    with drawing(picture, len(arms), sharey=True) as axes:
        for ax, arm in zip(axes, arms, strict=True):
            values = np.mean([[point.spectrum for point in result.curve] for result in arm.results], axis=0).T
            frame = pd.DataFrame(values, range(1, len(values) + 1), [point.step for point in arm.results[0].curve])
            ticks = {"xticklabels": max(1, values.shape[1] // 4), "yticklabels": max(1, len(values) // 8)}
            bar = {"cbar": ax is axes[-1], "cbar_kws": {"label": "eigenvalue σ"}}
            sns.heatmap(frame, vmin=0, vmax=1, cmap="mako_r", rasterized=True, ax=ax, **ticks, **bar)
            ax.tick_params(rotation=0)
            ax.set(title=short(arm.name), xlabel="training step", ylabel="mode" if ax is axes[0] else "")
    return picture
