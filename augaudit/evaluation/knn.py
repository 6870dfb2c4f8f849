"""Weighted nearest-neighbour classification of features."""

import torch
import torch.nn.functional as F
from torch import Tensor

TEMPERATURE = 0.1


def neighbours(bank: int) -> int:
    """200 for a bank of 50,000 and in proportion below; at least 5, if there are that many."""
    return min(bank, max(5, min(200, round(bank / 250))))


@torch.no_grad()
def knn_ranks(bank: Tensor, bank_labels: Tensor, queries: Tensor, labels: Tensor) -> Tensor:
    """How many other classes get at least the vote of each query's own. 0 is a top-1 hit, and below 5 a top-5 hit.

    A class that gets no vote is in last place.
    """
    bank, queries = F.normalize(bank.float()), F.normalize(queries.float())
    classes, step = int(max(bank_labels.max(), labels.max())) + 1, max(1, 2**22 // len(bank))
    ranks = []
    for features, own in zip(queries.split(step), labels.split(step), strict=True):
        similarity, nearest = (features @ bank.T).topk(neighbours(len(bank)), sorted=False)
        votes = similarity.new_zeros(len(features), classes)
        votes.scatter_add_(1, bank_labels[nearest], (similarity / TEMPERATURE).exp())
        ranks.append((votes >= votes.gather(1, own[:, None])).sum(1) - 1)
    return torch.cat(ranks)
