"""What a trial yields, as it is stored."""

from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ValidationError

from augaudit import files
from augaudit.errors import InputError


class Stored(BaseModel):
    """A JSON file that carries the version of its format."""

    version: int = 1

    def write(self, path: Path) -> None:
        files.write(path, self.model_dump_json())

    @classmethod
    def read(cls, path: Path) -> Self:
        content = path.read_bytes()
        try:
            if Stored.model_validate_json(content).version > cls.model_fields["version"].default:
                raise InputError(f"{path} was written by a newer augaudit; upgrade to read it")
            return cls.model_validate_json(content)
        except ValidationError:
            raise InputError(f"{path} is damaged, or was not written by augaudit") from None


class Point(BaseModel):
    """The state of training, measured on the batches just before a step."""

    step: int
    cost: float | None
    floor: float | None
    spectrum: list[float]


class Result(Stored):
    key: str
    seed: int
    steps: int
    failure: str | None = None
    seconds: float = 0.0
    train_seconds: float = 0.0
    threads: int = 0
    hardware: str = ""

    cost: float | None = None
    floor: float | None = None
    dependence: float | None = None
    backbone_dependence: float | None = None  # the same, unless HFMCA has a projector
    spectrum: list[float] = []  # leak-free
    paper_spectrum: list[float] = []
    curve: list[Point] = []

    knn: float | None = None
    knn_top5: float | None = None
    knn_untrained: float | None = None
    knn_top5_untrained: float | None = None
    knn_eigen: float | None = None
    knn_test: float | None = None
    hits: dict[str, str] = {}  # for a KNN figure, a 0 or 1 for each labelled held-out image

    score: float | None = None
    score_untrained: float | None = None
    score_test: float | None = None
    shares: dict[str, list[float]] = {}  # for a score, each held-out image's value; their mean is the score

    modes: int | None = None  # of the leak-free spectrum, above noise
    colour_match: float | None = None
    ends: list[list[int]] = []  # for each leading eigenfunction, the rows of the images at its low and its high end

    def by_image(self, figure: str) -> np.ndarray:
        """Each held-out image's part in a KNN figure or a score, as a share of 100."""
        if figure in self.shares:
            return np.array(self.shares[figure]) / 100
        return np.frombuffer(self.hits[figure].encode(), np.uint8) - float(ord("0"))
