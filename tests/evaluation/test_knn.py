import numpy as np
import torch

from augaudit.evaluation.accuracy import accuracy
from augaudit.evaluation.knn import knn_ranks, neighbours


def test_k():
    assert [neighbours(bank) for bank in (3, 50, 10_000, 50_000, 200_000)] == [3, 5, 40, 200, 200]


def test_ranks_are_those_of_a_plain_weighted_vote():
    rng = np.random.default_rng(0)
    bank, queries = rng.normal(size=(2500, 6)) * rng.uniform(0.1, 9, (2500, 1)), rng.normal(size=(200, 6))
    bank_labels, labels = rng.integers(8, size=2500), rng.integers(9, size=200)
    expected = []
    for query, label in zip(queries, labels, strict=True):
        cosine = bank @ query / np.linalg.norm(bank, axis=1) / np.linalg.norm(query)
        near = np.argsort(-cosine)[:10]
        votes = np.bincount(bank_labels[near], np.exp(cosine[near] / 0.1), 9)
        expected.append((votes > votes[label]).sum() if votes[label] else 8)
    assert knn_ranks(*map(torch.tensor, (bank, bank_labels, queries, labels))).tolist() == expected


def test_balanced_accuracy_counts_each_class_alike():
    labels = np.array([0] * 9 + [2])
    assert accuracy(labels == 0, labels, balanced=False) == 90
    assert accuracy(labels == 0, labels, balanced=True) == 50
