"""One protocol's trials."""

from dataclasses import dataclass

import numpy as np

from augaudit.trial.result import Result


@dataclass
class Arm:
    """One protocol's finished trials, one a seed."""

    name: str
    place: int
    results: list[Result]

    def has(self, figure: str) -> bool:
        """Only labelled data has KNN, and only HFMCA has a cost, a floor and the paper's spectrum."""
        return all(getattr(result, figure) is not None for result in self.results)

    def mean(self, figure: str) -> float:
        """NaN where the trials lack the figure."""
        return float(np.array([getattr(result, figure) for result in self.results], float).mean())

    def values(self, figure: str) -> np.ndarray:
        """(seeds, images)."""
        return np.array([result.by_image(figure) for result in self.results])
