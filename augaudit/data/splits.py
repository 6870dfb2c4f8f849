"""Classes, and the division into train, validation and test. Images arrive in the order of their content's hash."""

import re
import unicodedata
from collections import Counter, defaultdict

import numpy as np

from augaudit.errors import InputError

TRAIN, VAL, TEST, UNDECIDED = 0, 1, 2, -1
SHARE = 0.2  # of the images, for validation and again for test
MOST = 5000
FEWEST_TRAIN, FEWEST_VAL = 8, 4


def _spellings(counts: Counter[str], seen: dict[str, set[int]], notes: list[str]) -> dict[str, str]:
    """Daisy, DAISY and daisy. are one class. Short codes such as Aa and aa are two, unless they never share a split."""
    alike: dict[str, list[str]] = defaultdict(list)
    for label in sorted(seen, key=lambda label: (min(seen[label]), -counts[label], label)):
        alike[unicodedata.normalize("NFKC", label).casefold().rstrip(". \0")].append(label)
    names = {label: label for label in seen}
    for word, same in alike.items():
        apart = sum(len(seen[label]) for label in same) == len(set().union(*(seen[label] for label in same)))
        if len(same) > 1 and (len(word) > 2 or apart):
            names |= dict.fromkeys(same, same[0])
        if len(same) > 1:
            notes.append(
                f"Taken as {'one class' if names[same[1]] == same[0] else 'different classes'}: {', '.join(same)}."
            )
    return names


def number_classes(labels: list[str], splits: np.ndarray, notes: list[str]) -> tuple[np.ndarray, list[str]]:
    """One mapping by name for all splits; −1 for unlabelled images."""
    seen: dict[str, set[int]] = defaultdict(set)
    for label, split in set(zip(labels, splits.tolist(), strict=True)):
        if label:
            seen[label].add(split)
    names = _spellings(Counter(labels), seen, notes)
    trained = {names[label] for label in seen if min(seen[label]) <= TRAIN}
    for split in (VAL, TEST):
        held = {label for label in seen if split in seen[label]}
        if len(held) == 1 and not trained & {names[label] for label in held}:  # test/images/ is no class
            names[held.pop()] = ""
    classes = sorted(set(names.values()) - {""}, key=_natural)
    if len(classes) < 2:
        return np.full(len(labels), -1), []
    numbers = {name: number for number, name in enumerate(classes)}
    return np.array([numbers.get(names.get(label, ""), -1) for label in labels]), classes


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)] + [name]


def divide(given: np.ndarray, labels: np.ndarray, groups: np.ndarray, need_test: bool) -> np.ndarray:
    """Keep the given splits, and take the missing ones out of the training images, whole groups at a time."""
    splits = np.maximum(given, TRAIN)
    usable = labels >= 0 if (labels >= 0).any() else np.ones(len(labels), bool)
    wanted = [split for split in (VAL, TEST) if not (usable & (splits == split)).any()]
    if wanted == [TEST] and not need_test:
        return splits
    pool = np.flatnonzero(usable & (splits == TRAIN))
    share = min(SHARE, MOST / max(len(pool), 1))
    _, first, unit, sizes = np.unique(groups[pool], return_index=True, return_inverse=True, return_counts=True)
    strata = _strata(unit, labels[pool])
    for stratum in np.unique(strata):
        units = np.flatnonzero(strata == stratum)
        units = units[np.argsort(first[units])]
        target = share * sizes[units].sum()
        for split in wanted:
            nearest = int(np.abs(np.cumsum(sizes[units]) - target).argmin()) + 1
            taken, units = np.split(units, [min(nearest, len(units) - 1)])
            splits[np.isin(groups, groups[pool[first[taken]]])] = split
    return splits


def _strata(unit: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each group's commonest class. Where groups mix classes, classes with too few groups to divide are pooled."""
    pairs, first, counts = np.unique(np.stack([unit, labels]), axis=1, return_index=True, return_counts=True)
    strata = np.zeros(unit.max(initial=-1) + 1, int)
    order = np.lexsort((-first, counts))
    strata[pairs[0, order]] = pairs[1, order]
    if pairs.shape[1] > len(strata):
        strata[np.bincount(strata)[strata] < 1 / SHARE] = -1
    return strata


def check(splits: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
    """Refuse a division that cannot give a meaningful figure."""
    train, val = splits == TRAIN, splits == VAL
    grouped = f" in {len(set(groups)):,} groups" if len(set(groups)) < len(groups) else ""
    if train.sum() < FEWEST_TRAIN or val.sum() < FEWEST_VAL:
        raise InputError(
            f"too few images: {len(splits):,} different ones{grouped} leave {train.sum():,} for training and "
            f"{val.sum():,} for validation, and at least {FEWEST_TRAIN} and {FEWEST_VAL} are needed (20 in all). "
            "A class too small to divide counts as training; if the folders are not classes, use --labels none"
        )
    if (labels >= 0).any() and not (set(labels[train]) & set(labels[val])) - {-1}:
        raise InputError("training and validation have no class in common; if those are no classes, use --labels none")
