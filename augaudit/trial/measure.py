"""Algorithm 2, and every figure of a result. Only this file sees labels."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from augaudit.data import Data, Split
from augaudit.errors import TrialError
from augaudit.evaluation import score
from augaudit.evaluation.accuracy import accuracy
from augaudit.evaluation.dependence import measure_dependence, modes_above_noise
from augaudit.evaluation.knn import knn_ranks
from augaudit.evaluation.shortcuts import colour_match, colour_statistics
from augaudit.hfmca import decompose, joint_moment
from augaudit.protocol import Views
from augaudit.trial.encoder import Encoder
from augaudit.trial.feed import BASIS, HELD_OUT, Feed
from augaudit.trial.spec import Trial

VERSION = 2  # raise it when a measure changes: stored encoders are then measured again, not trained again
SCORED = 2048  # held-out images behind a score
PAUSED_BANK = 4000  # a paused trial only has to be ranked
SHOWN_MODES, SHOWN_EACH = 5, 5  # eigenfunctions, and images at each of their ends


class Measures:
    """Measures of one encoder in eval mode. The KNN figures share their features."""

    def __init__(self, trial: Trial, encoder: Encoder, data: Data, feed: Feed, paused: bool = False) -> None:
        self.trial, self.encoder, self.data, self.feed = trial, encoder.eval(), data, feed
        self.profile = trial.profile
        self.bank = data.train.labelled(PAUSED_BANK if paused else self.profile.bank)
        self.sample = data.val.rows[: self.profile.measured_views // self.profile.measured_together]
        self._features: dict[str, Tensor] = {}

    def _embed(self, views: Tensor) -> Tensor:
        """Backbone features (..., width) of views (..., C, H, W)."""
        features = self.encoder.network.features(views.flatten(0, -4))
        if not features.isfinite().all():
            raise TrialError("training diverged: the encoder's features are not finite")
        return features.unflatten(0, views.shape[:-3])

    def _plain(self, rows: np.ndarray) -> Tensor:
        return torch.cat([self._embed(x) for x in self.feed.plain(rows, self.profile.size)])

    def _of_split(self, name: str, split: Split) -> Tensor:
        if name not in self._features:
            self._features[name] = self._plain(split.rows)
        return self._features[name]

    def _views(self, rows: np.ndarray, total: int, stream: int, alike: bool = False) -> Iterator[Tensor]:
        """Batches (n, L, C, H, W) of about `total` views in all: the fewer the images, the more sets of each."""
        views, each = Views(self.trial.protocol, self.profile.size), self.profile.measured_together
        sets = max(1, total // (len(rows) * each))
        return self.feed.views(views, rows.repeat(sets), each, [self.trial.seed, stream], alike)

    @torch.no_grad()
    def fit_eigenfunctions(self) -> None:
        """Re-estimate the moments on training images, and keep their decomposition in the encoder."""
        encoder, most = self.encoder, self.profile.basis_images
        total, count = torch.zeros(()), 0
        for views in self._views(self.feed.train[:most], self.profile.measured_views // 2, BASIS):
            low = encoder.low(self._embed(views))
            total, count = total + len(low) * joint_moment(low, encoder.loss.high(low)), count + len(low)
        for name, value in vars(decompose(total / count, len(encoder.spectrum))).items():
            encoder.get_buffer(name).copy_(value)

    @torch.no_grad()
    def dependence(self) -> dict[str, Any]:
        """On validation images, which training never saw."""
        rows, total, encoder = self.sample, self.profile.measured_views, self.encoder

        def described(alike: bool) -> list[Tensor]:
            """Backbone features, Z⁽¹⁾ and colour statistics, each (images, views, numbers)."""
            batches = (
                (features := self._embed(views), encoder.low(features), colour_statistics(views))
                for views in self._views(rows, total, HELD_OUT, alike)
            )
            return [torch.cat(each).flatten(0, 1).unflatten(0, (len(rows), -1)) for each in zip(*batches, strict=True)]

        ordered = described(False)
        features, low, colours = described(True) if len(self.trial.protocol.kinds) > 1 else ordered
        found = measure_dependence(ordered[1], encoder.loss if self.profile.method == "hfmca" else None, low)
        backbone = measure_dependence(features, None) if self.profile.architecture.projector else found
        return vars(found) | {
            "dependence": sum(found.spectrum),
            "backbone_dependence": sum(backbone.spectrum),
            "modes": modes_above_noise(low, found.spectrum),
            "colour_match": colour_match(colours),
        }

    @torch.no_grad()
    def ends(self) -> list[list[int]]:
        """For each leading eigenfunction, the rows of the validation images that it puts lowest, and highest."""
        rows = self.sample
        values = self.encoder.low(self._plain(rows)) @ self.encoder.f_basis[:, :SHOWN_MODES]
        order, each = rows[values.argsort(0).cpu().numpy()], min(SHOWN_EACH, len(rows) // 2)
        return np.vstack([order[:each], order[-each:]]).T.tolist()

    @torch.no_grad()
    def score(self, split: str, probes: list[Tensor]) -> np.ndarray:
        """Each held-out image's value. Their mean is the score. `probes` are the split's `fit_probes`."""
        batches = self.feed.plain(getattr(self.data, split).rows[:SCORED], self.profile.size)
        features = torch.cat([torch.stack([*map(self._embed, score.halves(x))]) for x in batches], dim=1)
        return torch.stack([*map(score.explained, features, probes)]).mean(0).numpy()

    @torch.no_grad()
    def knn(self, split: str, through: Callable[[Tensor], Tensor] = lambda features: features) -> np.ndarray:
        """The rank of each labelled image's class among its neighbours' votes."""
        queries = getattr(self.data, split).labelled()
        bank_labels, labels = (torch.tensor(part.labels, device=self.feed.device) for part in (self.bank, queries))
        bank, features = through(self._of_split("bank", self.bank)), through(self._of_split(split, queries))
        return knn_ranks(bank, bank_labels, features, labels).cpu().numpy()

    def eigen_knn(self) -> np.ndarray:
        return self.knn("val", lambda features: self.encoder.low(features) @ self.encoder.f_basis)


def fit_probes(split: Split, feed: Feed) -> list[Tensor]:
    """What the score holds a split's features against. They depend on the data alone."""
    parts = feed.train[: score.FITTED], split.rows[:SCORED]
    return score.probes(*(torch.cat([*feed.plain(rows, score.SIDE)]) for rows in parts))


def knn_figures(data: Data, ranks: dict[str, np.ndarray]) -> dict[str, Any]:
    """A result's fields from ranks under the names knn, knn_untrained, knn_eigen and knn_test."""
    fields: dict[str, Any] = {"hits": {}}
    for name, found in ranks.items():
        labels = (data.test if name == "knn_test" else data.val).labelled().labels
        fields[name] = accuracy(found == 0, labels, data.about.balanced)
        fields["hits"][name] = ((found == 0) + np.uint8(ord("0"))).tobytes().decode()
        if name in ("knn", "knn_untrained"):
            fields[name.replace("knn", "knn_top5")] = accuracy(found < 5, labels, data.about.balanced)
    return fields


def score_figures(values: dict[str, np.ndarray]) -> dict[str, Any]:
    """A result's fields from images' values under the names score, score_untrained and score_test."""
    shares = {name: each.astype(float).round(2) for name, each in values.items()}
    means = {name: float(each.mean()) for name, each in shares.items()}
    return means | {"shares": {name: each.tolist() for name, each in shares.items()}}
