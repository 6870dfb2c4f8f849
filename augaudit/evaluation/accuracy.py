"""Accuracy from one hit or miss an image."""

import numpy as np


def image_weights(labels: np.ndarray, balanced: bool) -> np.ndarray:
    """What each image counts, out of 100. Balanced accuracy gives every class the same share."""
    weights = 1 / np.bincount(labels)[labels] if balanced else np.ones(len(labels))
    return 100 * weights / weights.sum()


def accuracy(hits: np.ndarray, labels: np.ndarray, balanced: bool) -> float:
    return round(float(hits @ image_weights(labels, balanced)), 9)
