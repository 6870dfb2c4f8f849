"""A search's part of the report."""

import seaborn as sns
from matplotlib.ticker import MaxNLocator

from augaudit.audits.winner import Search
from augaudit.protocol.spec import as_yaml
from augaudit.report.figures import BLUE, Picture, drawing, noun
from augaudit.report.tables import TITLES, Table, seed_mean, to_csv, with_unit


def tables(search: Search) -> list[Table]:
    rows = []
    for arm in search.arms:
        row = {"Protocol": arm.name + " (best.yaml)" * (arm is search.winner)}
        for title, figure in (("Validation", search.objective), ("Test", f"{search.objective}_test")):
            gain = search.over_start(arm, figure)
            row |= {title: f"{arm.mean(figure):.1f}", f"{title} gain": f"{gain:+.1f}" if gain else ""}
        if search.objective == "score" and arm.has("knn_test"):
            row["Test KNN"] = f"{arm.mean('knn_test'):.1f}"
        rows.append(row | {"Dependence": seed_mean(arm, "dependence")})
    note = (
        "The finalists and the start, trained again on seeds that the search never used. Validation chose the winner, "
        "so its gain there is a little flattering; quote the gain on the test images."
    )
    return [Table(f"Confirmation: {with_unit(search)}", rows, note)] if rows else []


def _history(search: Search) -> Picture:
    picture = Picture(
        "History",
        "Every protocol trains briefly, and the promising ones go on, so the upper dots are fewer. Compare dots of one "
        "colour only. Trial 0 is the start.",
    )
    steps = {column: f"{step:,} steps" for step, column in search.stages.items()}
    frame = search.trials.rename(columns=steps).melt("number", list(steps.values()), "after", "value")
    with drawing(picture) as (ax,):
        sns.scatterplot(frame, x="number", y="value", hue="after", palette="crest", s=45, ax=ax)
        ax.set(xlabel="trial", ylabel=search.metric)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1))
    return picture


def _strengths(search: Search, brief: str) -> Picture:
    picture = Picture(
        f"{noun(search)} against each strength",
        f"One dot a protocol, {brief}. Other transforms vary too, so read each panel's upper edge. Darker dots use the "
        "transform more often.",
    )
    trials = search.trials
    with drawing(picture, search.amounts.shape[1], 2.2, sharey=True) as axes:
        for ax, name in zip(axes, search.amounts, strict=True):
            shade = {
                "hue": f"{name}.p",
                "hue_norm": (0, 1),
                "palette": sns.blend_palette(["#c9dbee", BLUE], as_cmap=True),
            }
            style = shade if f"{name}.p" in trials else {"color": BLUE}
            sns.scatterplot(trials, x=f"{name}.strength", y=search.first_stage, legend=False, s=22, ax=ax, **style)
            ax.set(xlabel=name, ylabel=TITLES[search.objective], xlim=(-0.05, 1.05))
    return picture


def _trade_off(search: Search, brief: str) -> Picture:
    picture = Picture(
        f"{noun(search)} against dependence",
        f"One dot a protocol, {brief}, with dependence on its training batches. To the right views are too alike to "
        "teach anything; to the left they share too little.",
    )
    with drawing(picture) as (ax,):
        sns.scatterplot(
            search.trials, x="early_dependence", y=search.first_stage, hue="state", palette="colorblind", ax=ax
        )
        ax.set(xlabel="dependence", ylabel=search.metric)
        sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1), title=None)
    return picture


def _importances(search: Search, brief: str) -> Picture:
    picture = Picture(
        "What mattered",
        f"The share of the differences between protocols, {brief}, that only this transform explains. Transforms whose "
        "share could be noise are left out.",
    )
    with drawing(picture, height=0.8 + 0.35 * len(search.importances)) as (ax,):
        sns.barplot(
            x=[100 * share for share in search.importances.values()], y=list(search.importances), color=BLUE, ax=ax
        )
        ax.set(xlabel="percent of the variance")
    return picture


def pictures(search: Search, samples: list[Picture]) -> list[Picture]:
    if not len(search.amounts):
        return samples
    brief = f"after {search.run.details['rungs'][0]:,} steps"
    important = [_importances(search, brief)] if search.importances else []
    return [*samples, _history(search), _strengths(search, brief), _trade_off(search, brief), *important]


def extras(search: Search) -> dict[str, str]:
    return {"trials.csv": to_csv(search.trials)} | (
        {} if search.unfinished or not search.arms else {"best.yaml": as_yaml(search.protocols[0])}
    )
