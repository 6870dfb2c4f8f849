"""The pictures that every command's report ends with."""

import seaborn as sns

from augaudit.audits.audit import Audit
from augaudit.audits.diagnosis import FEWEST_RANKED
from augaudit.report.figures import BLUE, Picture, data_uri, drawing, short
from augaudit.report.sheet import ends_sheet


def _agreement(audit: Audit) -> Picture:
    picture = Picture(
        "The label-free score against KNN",
        f"One dot for each of the {audit.subjects}. If they rise to the right, the score would have served on this "
        "data without labels.",
    )
    figures = audit.both_figures
    with drawing(picture) as (ax,):
        sns.scatterplot(figures, x="score", y="knn", color=BLUE, s=45, ax=ax)
        for at in {figures["score"].idxmax(), figures["knn"].idxmax(), figures["knn"].idxmin()}:
            name, *place = figures.loc[at]
            ax.annotate(short(name), place, (0, 6), textcoords="offset points", ha="center", fontsize=8)
        ax.margins(0.1)
        ax.set(xlabel="label-free score", ylabel=audit.knn_metric)
    return picture


def _ends(audit: Audit) -> list[Picture]:
    """For the best and the worst of the arms that have them."""
    reading = (
        "Each row is one of the features that views share most, with the validation images at its two ends. If the "
        "ends differ only in colour, brightness or framing, that is what the protocol teaches."
    )
    run = audit.run
    kept = [arm for arm in audit.arms if arm.place in run.samples and arm.results[0].key in run.ends]
    return [
        Picture(f"What views share under {arm.name}", reading, data_uri("png", ends_sheet(ends)))
        for arm in kept[:1] + kept[1:][-1:]
        if (ends := audit.store.read_samples(run.ends[arm.results[0].key]))
    ]


def pictures(audit: Audit, images: bool) -> list[Picture]:
    agreement = [_agreement(audit)] if len(audit.both_figures) >= FEWEST_RANKED else []
    return [*(_ends(audit) if images else ()), *agreement]
