"""Algorithm 2, and every figure of a result. Only this file sees labels."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from augaudit.data import Data, Split
from augaudit.errors import TrialError
from augaudit.evaluation.accuracy import accuracy
from augaudit.evaluation.dependence import measure_dependence
from augaudit.evaluation.knn import knn_ranks
from augaudit.hfmca import decompose, joint_moment
from augaudit.protocol import Views
from augaudit.trial.encoder import Encoder
from augaudit.trial.feed import BASIS, HELD_OUT, Feed
from augaudit.trial.spec import Trial

VERSION = 1  # raise it when a measure changes: stored encoders are then measured again, not trained again


class Measures:
    """Measures of one encoder in eval mode. Each image is embedded once, however many measures use it."""

    def __init__(self, trial: Trial, encoder: Encoder, data: Data, feed: Feed, bank: int | None = None) -> None:
        self.trial, self.encoder, self.data, self.feed = trial, encoder.eval(), data, feed
        self.profile = trial.profile
        self.bank = data.train.labelled(bank or self.profile.bank)
        self._features: dict[str, Tensor] = {}

    def _embed(self, views: Tensor) -> Tensor:
        features = self.encoder.network.features(views)
        if not features.isfinite().all():
            raise TrialError("training diverged: the encoder's features are not finite")
        return features

    def _of_split(self, name: str, split: Split) -> Tensor:
        if name not in self._features:
            self._features[name] = torch.cat([self._embed(x) for x in self.feed.plain(split.rows, self.profile.size)])
        return self._features[name]

    def _of_views(self, rows: np.ndarray, total: int, stream: int, alike: bool = False) -> Iterator[Tensor]:
        """Backbone features (n, L, width) of about `total` views: the fewer the images, the more sets of each."""
        views, each = Views(self.trial.protocol, self.profile.size), self.profile.measured_together
        sets = max(1, total // (len(rows) * each))
        for batch in self.feed.views(views, rows.repeat(sets), each, [self.trial.seed, stream], alike):
            yield self._embed(batch.flatten(0, 1)).unflatten(0, batch.shape[:2])

    @torch.no_grad()
    def fit_eigenfunctions(self) -> None:
        """Re-estimate the moments on training images, and keep their decomposition in the encoder."""
        encoder, most = self.encoder, self.profile.basis_images
        total, count = torch.zeros(()), 0
        for low in map(encoder.low, self._of_views(self.feed.train[:most], self.profile.measured_views // 2, BASIS)):
            total, count = total + len(low) * joint_moment(low, encoder.loss.high(low)), count + len(low)
        for name, value in vars(decompose(total / count, len(encoder.spectrum))).items():
            encoder.get_buffer(name).copy_(value)

    @torch.no_grad()
    def dependence(self) -> dict[str, Any]:
        """On validation images, which training never saw."""
        total = self.profile.measured_views
        rows = self.data.val.rows[: total // self.profile.measured_together]

        def features(alike: bool) -> Tensor:
            return (
                torch.cat([*self._of_views(rows, total, HELD_OUT, alike)]).flatten(0, 1).unflatten(0, (len(rows), -1))
            )

        ordered, encoder = features(False), self.encoder
        alike = features(True) if len(self.trial.protocol.kinds) > 1 else ordered
        loss = encoder.loss if self.profile.method == "hfmca" else None
        found = measure_dependence(encoder.low(ordered), loss, encoder.low(alike))
        backbone = measure_dependence(alike, None) if self.profile.architecture.projector else found
        return vars(found) | {"dependence": sum(found.spectrum), "backbone_dependence": sum(backbone.spectrum)}

    @torch.no_grad()
    def knn(self, split: str, through: Callable[[Tensor], Tensor] = lambda features: features) -> np.ndarray:
        """The rank of each labelled image's class among its neighbours' votes."""
        queries = getattr(self.data, split).labelled()
        bank_labels, labels = (torch.tensor(part.labels, device=self.feed.device) for part in (self.bank, queries))
        bank, features = through(self._of_split("bank", self.bank)), through(self._of_split(split, queries))
        return knn_ranks(bank, bank_labels, features, labels).cpu().numpy()

    def eigen_knn(self) -> np.ndarray:
        return self.knn("val", lambda features: self.encoder.low(features) @ self.encoder.f_basis)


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
