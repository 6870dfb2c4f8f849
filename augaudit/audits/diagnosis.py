"""Why a protocol is bad. Each function gives its sentences only where there is something to say."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from augaudit.audits.arm import Arm
from augaudit.audits.stats import Estimate, HeldOut
from augaudit.errors import and_list
from augaudit.evaluation.shortcuts import CANDIDATES

COLOUR_MATCH = 67.0  # percent of views
SATURATED = 0.9  # the median eigenvalue
FEWEST_OF_A_CLASS = 10  # held-out images
FEWEST_RANKED = 4  # for a rank correlation
Key = TypeVar("Key")


def shortcut(arms: Mapping[str, Arm], gaps: Mapping[str, Estimate | None]) -> list[str]:
    """The arms by their protocols' names, and by their own names their gaps to the leader."""
    matches = {name: arm.mean("colour_match") for name, arm in arms.items()}
    easy = sorted((name for name in arms if matches[name] >= COLOUR_MATCH), key=lambda name: -matches[name])
    if not easy:
        return []
    advice = "Unless colour is what you care about, change it more, as jitter does."
    others = [gaps.get(arm.name) for name, arm in arms.items() if name not in easy]
    if others and all(gap and gap.sign < 0 for gap in others):
        advice = "The protocols without it do clearly worse than the best, so colour may be what matters in this data."
    named = and_list([f"{name} ({matches[name]:.0f}%)" for name in easy])
    return [
        f"A shortcut under {named}: that share of views finds its image among {CANDIDATES} by the level and spread of "
        f"its colours alone. {advice}"
    ]


def saturation(arms: Mapping[str, Arm]) -> list[str]:
    full = [name for name, arm in arms.items() if np.median([r.spectrum for r in arm.results]) >= SATURATED]
    return [
        f"The spectrum is saturated under {and_list(full)}: most modes are above {SATURATED}, so the views are too "
        "alike to teach much. Crop harder."
    ] * bool(full)


def idle(found: Mapping[str, Sequence[str]]) -> list[str]:
    """From the parts of each named protocol that leave its views as they are."""
    parts = dict.fromkeys(part for each in found.values() for part in each)
    return [
        f"In {and_list([name for name in found if part in found[name]])}, {part} does nothing to these images."
        for part in parts
    ]


def modes(arm: Arm) -> list[str]:
    count, features = round(arm.mean("modes")), len(arm.results[0].spectrum)
    if count < features:
        advice = "At this length of training, these images give no reason for more features than that."
        return [f"Under {arm.name}, {count} of {features} modes stand above noise. {advice}"]
    return [f"Under {arm.name}, all {features} modes stand above noise, so more features may find more."]


def agreement(figures: pd.DataFrame, subjects: str) -> list[str]:
    """How well the score would have served in place of labels, from each arm's name, score and KNN."""
    if len(figures) < 2:
        return []
    pick, best = (figures.loc[figures[column].idxmax()] for column in ("score", "knn"))
    line = f"The label-free score and KNN both put {best['name']} first."
    if pick["knn"] < best["knn"]:
        lost = best["knn"] - pick["knn"]
        line = f"The label-free score puts {pick['name']} first, whose KNN is {lost:.1f} points below {best['name']}'s."
    if len(figures) < FEWEST_RANKED or figures["knn"].nunique() == 1:
        return [line]
    spearman = f"{figures[['score', 'knn']].rank().corr().iloc[0, 1]:.2f}".replace("-", "−")
    return [f"{line} Over {len(figures)} {subjects}, their rank correlation is {spearman}."]


def harmed_classes(
    pairs: Mapping[Key, tuple[np.ndarray, np.ndarray]], held: Mapping[str, list[int]], classes: Sequence[str]
) -> dict[Key, str]:
    """For pairs of hits, the classes that do clearly worse in the first. The intervals allow for all that is tried."""
    labels, groups = np.array(held["labels"]), np.array(held["groups"])
    numbers = np.flatnonzero(np.bincount(labels) >= FEWEST_OF_A_CLASS).tolist()
    harmed: dict[Key, list[tuple[float, str]]] = {key: [] for key in pairs}
    for number in numbers:
        own = labels == number
        part = HeldOut(labels[own], groups[own], False)
        for key, (hits, base) in pairs.items():
            gain = part.gain(hits[: len(base), own], base[: len(hits), own], 0.05 / len(numbers) / len(pairs))
            if gain.sign < 0:
                harmed[key].append((-gain.mean, classes[number]))
    return {
        key: and_list(
            [f"{name} by {loss:.0f}{' points' * (not at)}" for at, (loss, name) in enumerate(sorted(found)[::-1])]
        )
        for key, found in harmed.items()
        if found
    }
