"""Intervals against simulated results whose truth is known."""

import numpy as np
import pytest

from augaudit.audits import stats
from augaudit.audits.stats import HeldOut, over_seeds


@pytest.fixture(autouse=True)
def _fewer_resamples(monkeypatch):
    monkeypatch.setattr(stats, "RESAMPLES", 300)


def simulate(rng, groups, seeds, seed_sd, difficulty=None):
    """Hits whose true accuracy is 50%. Images of a group share their difficulty."""
    difficulty = rng.normal(size=groups.max() + 1)[groups] if difficulty is None else difficulty
    return (difficulty + rng.normal(0, seed_sd, (seeds, 1)) + rng.normal(0, 0.5, (seeds, len(groups))) > 0) * 1.0


@pytest.mark.parametrize(("images", "each", "seeds", "seed_sd"), [(15, 1, 1, 0), (600, 30, 1, 0), (2000, 1, 4, 0.1)])
def test_accuracy_intervals_cover_the_truth(images, each, seeds, seed_sd):
    rng, groups = np.random.default_rng(0), np.arange(images) // each
    held = HeldOut(np.zeros(images, int), groups, balanced=False)
    found = [held.accuracy(simulate(rng, groups, seeds, seed_sd)) for _ in range(1500)]
    assert 0.92 <= np.mean([each.low <= 50 <= each.high for each in found]) <= 0.998


@pytest.mark.parametrize(("images", "seeds", "seed_sd"), [(15, 1, 0), (2000, 1, 0.02), (2000, 3, 0.05)])
def test_equal_protocols_are_rarely_told_apart(images, seeds, seed_sd):
    rng, groups = np.random.default_rng(0), np.arange(images)
    held, signs = HeldOut(np.zeros(images, int), groups, balanced=False), []
    for _ in range(400):
        difficulty = rng.normal(size=images)
        signs.append(held.gain(*(simulate(rng, groups, seeds, seed_sd, difficulty) for _ in range(2))).sign)
    assert np.mean(np.abs(signs)) <= 0.06


def test_pairing_finds_a_small_steady_gain():
    base = np.tile(np.arange(1000) % 2, (3, 1))
    better = base.copy()
    better[:, :40] = 1
    held = HeldOut(np.zeros(1000, int), np.arange(1000), balanced=False)
    assert held.accuracy(better).low < 50
    assert held.gain(better, base).sign == 1 and held.gain(better, base).mean == pytest.approx(2)
    assert held.gain(base, base).within(2)


def test_a_few_images_prove_little():
    held, perfect = HeldOut(np.arange(15) % 5, np.arange(15), balanced=False), np.ones((1, 15))
    assert held.accuracy(perfect).low < 80
    assert not held.gain(perfect, perfect).within(2)


def test_over_seeds():
    assert over_seeds([1.0]) is None
    assert f"{over_seeds([1.0, 2.0, 3.0]):.2f}" == "2.00 (−0.48 to 4.48)"
