"""A run's part of the report."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from augaudit.audits.arm import Arm
from augaudit.audits.audit import Audit
from augaudit.report.figures import BLUE, GREY, Picture, curve_frame, drawing, noun, short
from augaudit.report.tables import SCORE_NOTE, Table, dependence_cells, dependence_note, figure_cells, with_unit

CURVES = 9  # protocols in one figure: the best ones, and the worst


def tables(audit: Audit) -> list[Table]:
    """One row a protocol."""
    if not audit.arms:
        return []
    quality, objective, title = [], audit.objective, with_unit(audit)
    for arm in audit.arms:
        row = {}
        if audit.gaps:
            gap = audit.gaps.get(arm.name)
            row["Against the leader"] = f"{gap:+.1f}" if gap else ""
        row["Untrained"] = f"{arm.mean(f'{objective}_untrained'):.1f}"
        if objective == "knn" and len(audit.run.data.classes) > 5:
            row["Top-5"] = f"{arm.mean('knn_top5'):.1f}"
        if objective == "knn":
            row["Eigenfunctions"] = f"{arm.mean('knn_eigen'):.1f}"
        if arm.has(f"{objective}_test"):
            row["Test"] = f"{audit.estimate(arm, f'{objective}_test'):.1f}"
        quality.append({"Protocol": arm.name} | figure_cells(audit, arm, row))
    knn_note = (
        "Validation images are classified by their nearest training images in the encoder's features; Eigenfunctions "
        "does that on its normalised outputs. "
    )
    dependence = [
        {
            "Protocol": arm.name,
            **dependence_cells(arm),
            "Seeds": str(len(arm.results)),
            "Seconds": f"{arm.mean('seconds'):.0f}",
        }
        for arm in audit.arms
    ]
    return [
        Table(
            title[0].upper() + title[1:],
            quality,
            f"{knn_note * (objective == 'knn')}Untrained is the same encoder before training. {SCORE_NOTE}",
        ),
        Table(
            "Dependence between views",
            dependence,
            f"Measured on validation images. {dependence_note(audit.arms[0])} ± is a 95% interval over seeds.",
        ),
    ]


def _lines(ax: Axes, arms: Sequence[Arm], frames: Sequence[pd.DataFrame], x: str, styles: dict[str, str]) -> None:
    """For each arm, the mean over seeds of one or two columns: solid, then dashed."""
    colours = sns.color_palette("colorblind", len(arms))
    for frame, colour in zip(frames, colours, strict=True):
        for column, dashes in zip(styles, ("-", "--"), strict=False):
            marker = "o" if frame[x].nunique() == 1 else None
            sns.lineplot(frame, x=x, y=column, color=colour, linestyle=dashes, marker=marker, errorbar=None, ax=ax)
    handles = [Line2D([], [], color=colour) for colour in colours] + [
        Line2D([], [], color=GREY, ls=s) for s in ("-", "--")[: len(styles)]
    ]
    ax.legend(handles, [*(short(arm.name) for arm in arms), *styles.values()], loc="upper left", bbox_to_anchor=(1, 1))


def _ranking(audit: Audit) -> Picture:
    picture = Picture(
        f"{noun(audit)} by protocol",
        "Further right is better. Bars are 95% intervals, small dots are single seeds, and crosses are the untrained "
        "encoder. Bars may overlap where the difference is clear, because the table pairs the same images and seeds.",
    )
    with drawing(picture, height=0.9 + 0.38 * len(audit.arms)) as (ax,):
        for row, arm in enumerate(audit.arms):
            estimate = audit.estimate(arm, audit.objective)
            ax.hlines(row, estimate.low, estimate.high, BLUE, linewidth=2)
            sns.scatterplot(
                x=[getattr(result, audit.objective) for result in arm.results], y=row + 0.2, color=BLUE, s=14, ax=ax
            )
            sns.scatterplot(x=[estimate.mean], y=[row], color=BLUE, s=70, ax=ax)
            sns.scatterplot(x=[arm.mean(f"{audit.objective}_untrained")], y=[row], color=GREY, marker="X", s=60, ax=ax)
        ax.set_yticks(range(len(audit.arms)), [short(arm.name) for arm in audit.arms])
        ax.set(xlabel=with_unit(audit), ylim=(len(audit.arms) - 0.4, -0.6))
    return picture


def _costs(arms: Sequence[Arm]) -> Picture:
    picture = Picture(
        "Cost against its floor",
        "Lower means more dependence. The dashed floor is the cost of views dealt out among unrelated images, so only "
        "the gap below it is real. These curves come from training batches; the table has the held-out values.",
    )
    with drawing(picture) as (ax,):
        _lines(ax, arms, [curve_frame(arm) for arm in arms], "step", {"cost": "cost", "floor": "floor"})
        ax.set(xlabel="training step", ylabel="cost")
    return picture


def _spectrum(audit: Audit, arms: Sequence[Arm]) -> Picture:
    paper = arms[0].has("cost")
    picture = Picture(
        "Spectrum",
        "Each mode is a feature that views of one image share: 1 is fully, 0 not at all. Many modes near 1 mean an "
        "easy task."
        + " The paper's spectrum lies higher, because its head sees the very views that it is compared with."
        * paper,
    )
    with drawing(picture) as (ax,):
        frames = [audit.spectra[audit.spectra["protocol"] == arm.name] for arm in arms]
        _lines(ax, arms, frames, "mode", {"leak_free": "leak-free"} | ({"paper": "the paper's"} if paper else {}))
        ax.set(xlabel="mode", ylabel="eigenvalue σ", ylim=(min(-0.03, ax.get_ylim()[0]), 1.03))
    return picture


def _growth(arms: Sequence[Arm]) -> Picture:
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


def pictures(audit: Audit, samples: list[Picture]) -> list[Picture]:
    arms = audit.arms if len(audit.arms) <= CURVES else [*audit.arms[: CURVES - 1], audit.arms[-1]]
    ranking = [_ranking(audit)] if audit.gaps else []
    costs = [_costs(arms)] if arms and arms[0].has("cost") else []
    return [*ranking, *samples, *costs, *([_spectrum(audit, arms), _growth(arms)] if arms else [])]


def extras(audit: Audit) -> dict[str, str]:
    return {}
