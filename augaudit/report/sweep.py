"""A sweep's part of the report: the paper's Table 2 and Fig. 2."""

import pandas as pd
import seaborn as sns

from augaudit.audits.sweep import Sweep
from augaudit.report import figures
from augaudit.report.figures import BLUE, GREY, Picture, drawing
from augaudit.report.tables import Table, dependence_cells, dependence_note, to_csv


def tables(sweep: Sweep) -> list[Table]:
    found = []
    for name, row in sweep.varied.items():
        rows = []
        for strength, arm in row.items():
            cells = {"Strength": f"{strength:g}"}
            if sweep.labelled:
                gain = sweep.gains.get((name, strength))
                cells |= {"KNN": f"{sweep.accuracy(arm):.1f}", "Gain": f"{gain:+.1f}" if gain else ""}
                cells["Gain"] = "as it is" if sweep.is_base(arm) else cells["Gain"]
            rows.append(cells | dependence_cells(arm))
        found.append(Table(name, rows))
    if found:
        found[0].note = (
            f"The KNN column is {sweep.metric} in percent, and Gain is over the protocol as it is. " * sweep.labelled
            + dependence_note(sweep.arms[0])
        )
    return found


def _by_strength(sweep: Sweep, figure: str) -> Picture:
    if figure == "knn":
        reading = "Higher is better, and bands are 95% intervals. The dashed line is the protocol as it is."
        picture = Picture("Accuracy against strength", reading)
    else:
        picture = Picture("Dependence against strength", "The faster it falls, the more the transform takes away.")
    with drawing(picture, len(sweep.varied), 2.9, sharey=True) as axes:
        for ax, (name, cells) in zip(axes, sweep.cells.groupby("transform", sort=False), strict=True):
            sns.lineplot(cells, x="strength", y=figure, marker="o", color=BLUE, ax=ax)
            if figure == "knn":
                ax.fill_between(cells["strength"], cells["knn_low"], cells["knn_high"], color=BLUE, alpha=0.15, lw=0)
            if sweep.base:
                ax.axhline(sweep.base.mean(figure), color=GREY, linestyle="--", linewidth=1)
            ax.set(title=name, ylabel=sweep.metric if figure == "knn" else figure)
    return picture


def _trade_off(sweep: Sweep) -> Picture:
    picture = Picture(
        "Accuracy against dependence",
        "Each line follows one transform, and larger dots are stronger. Views share more to the right; the best "
        "protocols are seldom at either end.",
    )
    with drawing(picture) as (ax,):
        shared = {
            "data": sweep.cells,
            "x": "dependence",
            "y": "knn",
            "hue": "transform",
            "palette": "colorblind",
            "ax": ax,
        }
        sns.lineplot(sort=False, estimator=None, linewidth=1, **shared)
        sns.scatterplot(size="strength", sizes=(20, 110), legend=False, **shared)
        ax.set(ylabel=sweep.metric)
        sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1), title=None)
    return picture


def _costs(sweep: Sweep) -> Picture:
    picture = Picture(
        "Cost by strength",
        "The cost on training batches; darker is stronger, and dashed lines are the floors. A curve that stays near "
        "its floor means that the views share next to nothing.",
    )
    with drawing(picture, len(sweep.varied), 2.9, sharey=True) as axes:
        for ax, (name, row) in zip(axes, sweep.varied.items(), strict=True):
            frame = pd.concat(
                [figures.curve_frame(arm).assign(strength=s) for s, arm in row.items()], ignore_index=True
            )
            shared = {
                "x": "step",
                "hue": "strength",
                "palette": "crest",
                "hue_norm": (0, 1),
                "errorbar": None,
                "ax": ax,
            }
            sns.lineplot(frame, y="floor", linestyle="--", linewidth=0.8, legend=False, **shared)
            sns.lineplot(frame, y="cost", legend="full" if ax is axes[-1] else False, **shared)
            ax.set(title=name, xlabel="training step", ylabel="cost")
        sns.move_legend(axes[-1], "upper left", bbox_to_anchor=(1, 1))
    return picture


def pictures(sweep: Sweep, samples: list[Picture]) -> list[Picture]:
    if not sweep.varied:
        return samples
    accuracy = (
        [_by_strength(sweep, "knn"), _trade_off(sweep)] if sweep.labelled else [_by_strength(sweep, "dependence")]
    )
    return [*accuracy, *([_costs(sweep)] if sweep.arms[0].has_cost else []), *samples]


def _latex(sweep: Sweep) -> str:
    """Names are those of transforms, where only an underscore needs care."""
    blocks = [f"% {sweep.run.recipe()} Needs booktabs."]
    for table in tables(sweep):
        lines = [" & ".join(cells) + r" \\" for cells in (table.rows[0], *(row.values() for row in table.rows))]
        body = "\n".join([r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"])
        tabular = f"\\begin{{tabular}}{{{'r' * len(table.rows[0])}}}\n{body}\n\\end{{tabular}}"
        blocks.append(f"\\begin{{table}}\n\\centering\n\\caption{{{table.title}}}\n{tabular}\n\\end{{table}}")
    return "\n\n".join(blocks).translate({ord("−"): "$-$", ord("±"): r"$\pm$", ord("×"): "x", ord("_"): r"\_"}) + "\n"


def extras(sweep: Sweep) -> dict[str, str]:
    advice = pd.DataFrame(
        [vars(each) | (each.gain.columns("gain") if each.gain else {}) for each in sweep.advice],
        columns=["transform", "verdict", "now", "use", "rival", "gain", "gain_low", "gain_high"],
    )
    return {"sweep.csv": to_csv(sweep.cells), "sweep.tex": _latex(sweep), "advice.csv": to_csv(advice)}
