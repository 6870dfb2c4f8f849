"""Intervals that cover both sources of chance: the seeds, and which images were held out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from augaudit.evaluation.accuracy import image_weights

RESAMPLES = 2000
NEGLIGIBLE = {"knn": 2.0, "score": 0.7}  # points; the score can move as little as a third as far as KNN


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or −1 where the interval excludes 0."""
        return int(self.low > 0) - int(self.high < 0)

    def within(self, margin: float) -> bool:
        return self.low > -margin and self.high < margin

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.mean, f"{name}_low": self.low, f"{name}_high": self.high}

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} ({self.low:{spec}} to {self.high:{spec}})".replace("-", "−")


def _quantile(parts: list[tuple[float, float]], alpha: float) -> float:
    """Student's t for a sum of (variance, degrees of freedom), by Satterthwaite's rule."""
    spread = sum(variance**2 / freedom for variance, freedom in parts)
    freedom = sum(variance for variance, _ in parts) ** 2 / spread if spread else max(f for _, f in parts)
    return float(stdtrit(freedom, 1 - alpha / 2))


def over_seeds(values: list[float], alpha: float = 0.05) -> Estimate | None:
    """The interval of a figure that is known only seed by seed."""
    if len(values) < 2:
        return None
    mean, variance = float(np.mean(values)), float(np.var(values, ddof=1)) / len(values)
    reach = _quantile([(variance, len(values) - 1)], alpha) * variance**0.5
    return Estimate(mean, mean - reach, mean + reach)


class HeldOut:
    """The images behind a figure. Values on them are arrays (seeds, images): hits of 0 and 1, or shares of a score."""

    def __init__(self, labels: list[int] | np.ndarray, groups: list[int] | np.ndarray, balanced: bool) -> None:
        self.weights = image_weights(np.asarray(labels), balanced)
        self.groups = np.unique(groups, return_inverse=True)[1]
        self.count = int(self.groups.max()) + 1

    @cached_property
    def _resamples(self) -> np.ndarray:
        """How often each group is drawn. Every estimate uses the same draws, which is what pairs them."""
        draws = np.random.default_rng(0).integers(self.count, size=(RESAMPLES, self.count))
        return np.array([np.bincount(row, minlength=self.count) for row in draws], np.float32)

    def _parts(self, values: np.ndarray) -> list[tuple[float, float]]:
        """The variance from the images, by a bootstrap over groups; then that from the seeds, if there are several."""
        sums = np.stack([np.bincount(self.groups, self.weights * each) for each in (values.mean(0), 1)], axis=1)
        totals = self._resamples @ sums.astype(np.float32)
        images = float(np.var(100 * totals[:, 0] / totals[:, 1])) * self.count / max(self.count - 1, 1)
        seeds = (
            [(float(np.var(values @ self.weights, ddof=1)) / len(values), len(values) - 1)] if len(values) > 1 else []
        )
        return [(images, self.count - 1), *seeds]

    def accuracy(self, hits: np.ndarray, alpha: float = 0.05) -> Estimate:
        """Wilson's interval at the sample size that the variance implies, so that 15 of 15 is no certainty."""
        p = min(float(hits.mean(0) @ self.weights) / 100, 1.0)
        if self.count < 2:
            return Estimate(100 * p, 0, 100)
        parts = self._parts(hits)
        variance, t = sum(variance for variance, _ in parts) / 100**2, _quantile(parts, alpha)
        n = min(p * (1 - p) / variance, len(self.groups)) if variance > 1e-12 else self.count
        centre, reach = p + t**2 / (2 * n), t * (p * (1 - p) / n + t**2 / (4 * n**2)) ** 0.5
        low, high = (100 * (centre + sign * reach) / (1 + t**2 / n) for sign in (-1, 1))
        return Estimate(100 * p, max(low, 0.0), min(high, 100.0))

    def mean(self, values: np.ndarray, alpha: float = 0.05) -> Estimate:
        return self._difference(values, self._parts(values), alpha)

    def gain(self, hits: np.ndarray, base: np.ndarray, alpha: float = 0.05) -> Estimate:
        """`hits` over `base`, paired by seed and by image.

        One seed cannot show what seeds do, so they are then taken to add as much variance as the images.
        """
        difference = hits.astype(float) - base
        parts = self._parts(difference)
        return self._difference(difference, parts if len(parts) > 1 else [(2 * parts[0][0], parts[0][1])], alpha)

    def seed_noise(self, arms: Sequence[np.ndarray]) -> tuple[float, int]:
        """The variance between seeds and its degrees of freedom, pooled over the hits of several protocols."""
        freedom = sum(len(hits) - 1 for hits in arms)
        return sum(float(np.var(hits @ self.weights)) * len(hits) for hits in arms) / freedom, freedom

    def pooled_gain(self, hits: np.ndarray, base: np.ndarray, noise: tuple[float, int], alpha: float) -> Estimate:
        """`hits` over `base`, paired by image, where the seeds' variance is known from `seed_noise`."""
        difference = (hits.mean(0) - base.mean(0))[None]
        seeds = noise[0] * (1 / len(hits) + 1 / len(base)), noise[1]
        return self._difference(difference, [*self._parts(difference), seeds], alpha)

    def _difference(self, difference: np.ndarray, parts: list[tuple[float, float]], alpha: float) -> Estimate:
        mean = float(difference.mean(0) @ self.weights)
        if self.count < 2:
            return Estimate(mean, -100, 100)
        # One group's worth of doubt: agreement on a handful of images proves little.
        parts = [*parts, ((100 / self.count) ** 2, self.count - 1)]
        reach = _quantile(parts, alpha) * sum(variance for variance, _ in parts) ** 0.5
        return Estimate(mean, max(mean - reach, -100.0), min(mean + reach, 100.0))
