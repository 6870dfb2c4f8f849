"""A sweep's part of the report: the paper's Table 2 and Fig. 2."""

import pandas as pd
import seaborn as sns

from augaudit.audits.sweep import Sweep
from augaudit.report import figures
from augaudit.report.figures import BLUE, GREY, Picture, drawing, noun
from augaudit.report.tables import SCORE_NOTE, Table, dependence_cells, dependence_note, figure_cells, to_csv


def tables(sweep: Sweep) -> list[Table]:
    found = []
    for name, row in sweep.varied.items():
        rows = []
        for strength, arm in row.items():
            gain = sweep.gains.get((name, strength))
            more = {"Gain": "as it is" if sweep.is_base(arm) else f"{gain:+.1f}" if gain else ""}
            rows.append({"Strength": f"{strength:g}"} | figure_cells(sweep, arm, more) | dependence_cells(arm))
        found.append(Table(name, rows))
    if found:
        knn = f"KNN is {sweep.knn_metric} in percent. " * sweep.labelled
        found[0].note = f"{knn}Gain is over the protocol as it is. {SCORE_NOTE} {dependence_note(sweep.arms[0])}"
    return found


def _by_strength(sweep: Sweep) -> Picture:
    reading = "Higher is better, and bands are 95% intervals. The dashed line is the protocol as it is."
    picture, figure = Picture(f"{noun(sweep)} against strength", reading), sweep.objective
    with drawing(picture, len(sweep.varied), 2.9, sharey=True) as axes:
        for ax, (name, cells) in zip(axes, sweep.cells.groupby("transform", sort=False), strict=True):
            sns.lineplot(cells, x="strength", y=figure, marker="o", color=BLUE, ax=ax)
            band = cells[f"{figure}_low"], cells[f"{figure}_high"]
            ax.fill_between(cells["strength"], *band, color=BLUE, alpha=0.15, lw=0)
            if sweep.base:
                ax.axhline(sweep.base.mean(figure), color=GREY, linestyle="--", linewidth=1)
            ax.set(title=name, ylabel=sweep.metric)
    return picture


def _trade_off(sweep: Sweep) -> Picture:
    picture = Picture(
        f"{noun(sweep)} against dependence",
        "Each line follows one transform, and larger dots are stronger. Views share more to the right; the best "
        "protocols are seldom at either end.",
    )
    with drawing(picture) as (ax,):
        shared = {
            "data": sweep.cells,
            "x": "dependence",
            "y": sweep.objective,
            "hue": "transform",
            "palette": "colorblind",
            "ax": ax,
        }
        sns.lineplot(sort=False, estimator=None, linewidth=1, **shared)
        sns.scatterplot(size="strength", sizes=(20, 110), size_norm=(0, 1), legend=False, **shared)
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
    costs = [_costs(sweep)] if sweep.arms[0].has("cost") else []
    return [_by_strength(sweep), _trade_off(sweep), *costs, *samples]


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
