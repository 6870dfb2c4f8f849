"""The search's Optuna sampler: a Gaussian process that learns from paused and finished trials alike.

Optuna's own samplers see one value a trial. Here most protocols are seen only briefly, and the few that go on must
correct what the brief ones suggest.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import FloatDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from augaudit.audits.space import Space, Values
from augaudit.files import key_of
from augaudit.protocol import Protocol

CANDIDATES, PARENTS = 400, 3
# The prior, in units of one measurement's noise.
OWN, JOINT = 2.0, 1.5  # deviations of each transform's own effect, and of their interplay
TONE = 3.0  # of the effect of all changes to pixels' values together, which is where domains differ most
REACH = 0.4  # the change of strength over which an effect stays alike
CARRY = 0.85  # the correlation between one length of training and the next
PULL = 0.75  # the edge of the usual strengths at full length, for each unit of distance
CROP_PULL = 4.0  # strong cropping pays only late, which brief trials cannot see
OPTIMISM = 1.0  # deviations added to a candidate's expected value


class Exhausted(Exception):
    """The bounds leave no protocol that has not been tried."""


class Model:
    """Expected accuracy at full length, up to a monotone map, given the trials' values at each rung."""

    def __init__(self, space: Space, rungs: Sequence[int], noise: float, trials: Sequence[FrozenTrial]) -> None:
        self.space, self.top = space, len(rungs) - 1
        seen = [(t.params, rungs.index(step), value) for t in trials for step, value in t.intermediate_values.items()]
        # A trial that is asked but not yet run adds certainty without a value, which spreads a batch out.
        pending = [(t.params, 0, 0.0) for t in trials if t.params and not t.intermediate_values]
        self.points = self._place([params for params, _, _ in seen + pending])
        self.rungs = np.array([rung for _, rung, _ in seen + pending], int)
        values, known = np.array([value for _, _, value in seen]), self.rungs[: len(seen)]
        # Ruinous protocols are pulled in, so that how bad they are does not drown the differences among good ones.
        gaps = np.array([values[known == rung].max() for rung in known]) - values
        self.covariance = self._kernel(self.points, self.rungs) + np.eye(len(self.rungs))
        self.covariance += 100 * (self.rungs[:, None] == self.rungs)  # each rung has its own level
        surprise = -6 * np.log1p(gaps / (6 * noise)) - self._prior(self.points[: len(seen)]) * known / max(self.top, 1)
        self.weights = np.linalg.solve(self.covariance[: len(seen), : len(seen)], surprise)

    def _prior(self, points: np.ndarray) -> np.ndarray:
        """Where trials cannot tell, published strengths have the edge."""
        usual = self._place([self.space.usual])
        return -np.linalg.norm(points - usual, axis=2) @ np.where(
            np.array(self.space.transforms) == "crop", CROP_PULL, PULL
        )

    def _place(self, protocols: Sequence[Values]) -> np.ndarray:
        """(protocols, transforms, 2). A transform is at the origin if either its strength or its p is 0."""
        names = self.space.transforms
        s, p = (
            np.array([[values.get(f"{name}.{key}", 1.0) for name in names] for values in protocols]).reshape(
                -1, len(names)
            )
            for key in ("strength", "p")
        )
        return np.stack([s * p**0.5, s**0.5 * p], axis=2) / 2**0.5

    def _kernel(self, points: np.ndarray, rungs: np.ndarray) -> np.ndarray:
        distances = ((points[:, None] - self.points) ** 2).sum(3) / (2 * REACH**2)
        shared = OWN**2 * np.exp(-distances).sum(2) + JOINT**2 * np.exp(-distances.sum(2) / 2)
        tonal = np.isin(self.space.transforms, self.space.tonal)
        ours, theirs = (each[:, tonal].sum((1, 2)) / 2**0.5 for each in (points, self.points))
        shared += TONE**2 * np.exp(-((ours[:, None] - theirs) ** 2) / (2 * REACH**2))
        return shared * CARRY ** np.abs(rungs[:, None] - self.rungs)

    def expected(self, protocols: Sequence[Values]) -> np.ndarray:
        points = self._place(protocols)
        links = self._kernel(points, np.full(len(protocols), self.top))
        return self._prior(points) + links[:, : len(self.weights)] @ self.weights

    def doubt(self, protocols: Sequence[Values]) -> np.ndarray:
        """The deviation that a brief trial could remove."""
        links = self._kernel(self._place(protocols), np.zeros(len(protocols), int)) + 100 * (self.rungs == 0)
        prior = OWN**2 * len(self.space.transforms) + JOINT**2 + TONE**2 + 100
        return np.sqrt((prior - (links * np.linalg.solve(self.covariance, links.T).T).sum(1)).clip(min=0))


class Sampler(BaseSampler):
    """Proposes the most promising small change to one of the best protocols so far. Seeded by the trial's number."""

    def __init__(
        self, space: Space, rungs: Sequence[int], noise: float, seed: int, same: Callable[[Protocol, Protocol], bool]
    ) -> None:
        """`same` tells whether two protocols give the same views of this data."""
        self.space, self.rungs, self.noise, self.seed, self.same = space, rungs, noise, seed, same
        self.usual = space.shown(space.usual, same)
        self.distributions: dict[str, Any] = {each.name: FloatDistribution(0, 1) for each in space.dimensions}
        self._taken: set[str] = set()

    def best_first(self, trials: Sequence[FrozenTrial], among: Sequence[FrozenTrial]) -> list[FrozenTrial]:
        expected = Model(self.space, self.rungs, self.noise, trials).expected([trial.params for trial in among])
        return [among[at] for at in np.argsort(-expected.round(6), kind="stable")]

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        return self.distributions

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict[str, Any]) -> Values:
        rng, trials = np.random.default_rng([self.seed, trial.number]), study.get_trials(deepcopy=False)
        candidates = [self.space.origin]
        if trial.number:
            parents = self.best_first(trials, [each for each in trials if each.intermediate_values] or trials[:1])
            candidates = [
                self._mutate(parents[:PARENTS][n % len(parents[:PARENTS])].params, rng) for n in range(CANDIDATES)
            ]
            model = Model(self.space, self.rungs, self.noise, trials)
            promise = model.expected(candidates) + OPTIMISM * model.doubt(candidates)
            candidates = [candidates[at] for at in np.argsort(-promise.round(6), kind="stable")]
        for candidate in [self.usual] * (trial.number == 1) + candidates:
            values = self.space.shown(candidate, self.same)
            if (key := key_of(self.space.protocol(values, "candidate").resolved())) not in self._taken:
                self._taken.add(key)
                return values
        raise Exhausted

    def _mutate(self, parent: Values, rng: np.random.Generator) -> Values:
        """Change one to three transforms: a little, anywhere, or back to the start or the usual.

        Or else scale all those that change pixels' values, since each can stand in for the others.
        """
        values, names = dict(parent), self.space.transforms
        if rng.random() < 0.25:
            factor = float(np.exp(rng.normal(0, 0.6)))
            for name in (name for name in self.space.tonal if values[f"{name}.strength"]):
                keys = [key for key in (f"{name}.strength", f"{name}.p") if key in values]
                values |= {key: round(values[key] * factor ** (len(keys) ** -0.5), 2) for key in keys}
            return self.space.bounded(values)
        for name in rng.choice(names, min(len(names), int(rng.integers(1, 4))), replace=False):
            move = rng.random()
            for each in (each for each in self.space.dimensions if each.transform == name):
                if move < 0.15:
                    values[each.name] = each.start if move < 0.075 else each.usual
                elif each.parameter == "strength" or rng.random() < 0.4:
                    near = values[each.name] + rng.normal(0, 0.15)
                    values[each.name] = round(near if move < 0.55 else rng.uniform(each.low - 0.1, each.high + 0.1), 2)
        return self.space.bounded(values)

    def sample_independent(self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: Any) -> Any:
        raise KeyError(f"{param_name} is not in the search's space")
