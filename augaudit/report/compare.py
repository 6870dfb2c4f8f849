"""A comparison's part of the report: the paper's Table 1."""

import seaborn as sns

from augaudit.audits.compare import Comparison
from augaudit.report.figures import Picture, drawing, noun
from augaudit.report.tables import SCORE_NOTE, Table, seed_mean, to_csv, with_unit

AXES = {"epochs": "epochs", "views": "views seen", "train_seconds": "seconds of training"}


def tables(comparison: Comparison) -> list[Table]:
    if not comparison.arms:
        return []
    cells, rows = comparison.cells.set_index(["method", "length"]), []
    for arm in comparison.arms:
        row, whole = {"Method": arm.name}, cells.loc[arm.name, max(comparison.lengths)]
        for share, arms in comparison.lengths.items():
            found = [comparison.estimate(each, comparison.figure) for each in arms if each.name == arm.name]
            row[f"At {share:.0%}"] = "".join(f"{each.mean:.1f} ± {(each.high - each.low) / 2:.1f}" for each in found)
        row |= {"Epochs": f"{whole['epochs']:.3g}", "Views": f"{whole['views']:,.0f}"}
        row |= {"Seconds": f"{whole['train_seconds']:.0f}", "Dependence": seed_mean(arm, "backbone_dependence")}
        rows.append(row | ({"Score": seed_mean(arm, "score")} if comparison.objective == "knn" else {}))
    split = "validation" if comparison.figure == comparison.objective else "test"
    note = (
        f"On the {split} images, after shares of the profile's length; ± is half a 95% interval. Epochs, views and "
        f"seconds are those of the longest training. Dependence is measured on the backbone. {SCORE_NOTE}"
    )
    return [Table(f"Methods by {with_unit(comparison)}", rows, note)]


def pictures(comparison: Comparison, samples: list[Picture]) -> list[Picture]:
    if not comparison.arms:
        return samples
    picture = Picture(
        f"{noun(comparison)} against epochs, views and seconds",
        "Up and to the left is better. A method with more views of each image looks fast by epochs, since its epochs "
        "cost more; views and seconds are what you pay for.",
    )
    with drawing(picture, len(AXES), sharey=True) as axes:
        for ax, (column, title) in zip(axes, AXES.items(), strict=True):
            order = [arm.name for arm in comparison.arms]
            style = {"hue": "method", "hue_order": order, "palette": "colorblind", "legend": ax is axes[-1]}
            sns.lineplot(comparison.cells, x=column, y=comparison.figure, marker="o", ax=ax, **style)
            ax.set(xlabel=title, ylabel=with_unit(comparison), xlim=(0, None))
            ax.locator_params("x", nbins=4)
        sns.move_legend(axes[-1], "upper left", bbox_to_anchor=(1, 1), title=None)
    return [picture, *samples]


def extras(comparison: Comparison) -> dict[str, str]:
    return {"compare.csv": to_csv(comparison.cells)}
