"""What a search found."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from augaudit.audits.arm import Arm
from augaudit.audits.audit import Audit
from augaudit.audits.stats import Estimate
from augaudit.errors import and_list
from augaudit.protocol import Protocol, load_protocol
from augaudit.trial.runner import result_name


def importances(amounts: pd.DataFrame, values: np.ndarray) -> dict[str, float]:
    """Each transform's own share of the variance, where noise would give as much less than 5% of the time.

    Effects are fitted as parabolas, and each is dropped in turn for an F test.
    """

    def fit(columns: list[str]) -> tuple[float, int]:
        design = np.column_stack([np.ones(len(values)), amounts[columns], amounts[columns] ** 2])
        weights, _, rank, _ = np.linalg.lstsq(design, values)
        return float(((values - design @ weights) ** 2).sum()), int(rank)

    (rest, rank), found = fit(list(amounts)), {}
    for name in amounts if len(values) > rank and rest > 1e-9 else ():
        without, lower = fit([other for other in amounts if other != name])
        ratio = (without - rest) / max(rank - lower, 1) / (rest / (len(values) - rank))
        if lower < rank and fdtrc(rank - lower, len(values) - rank, ratio) < 0.05 / amounts.shape[1]:
            found[name] = (without - rest) / fit([])[0]
    return dict(sorted(found.items(), key=lambda item: -item[1]))


class Search(Audit):
    """An Audit of the confirmation, with the `best` protocol and `trials`, one row a protocol tried."""

    @cached_property
    def arms(self) -> list[Arm]:
        return self._arms([row for row in self.rows if row[0].columns["stage"] == "confirm"])

    @cached_property
    def start(self) -> Arm | None:
        return next((arm for arm in self.arms if arm.place == 0), None)

    @cached_property
    def leader(self) -> Arm | None:
        """The finalist that did best on the validation images, under fresh seeds."""
        return next((arm for arm in self.arms if arm.place), None)

    def over_start(self, arm: Arm, figure: str) -> Estimate | None:
        """Validation chooses among the finalists, so its intervals allow for their number. The test split does not."""
        alpha = 0.05 / max(len(self.arms) - 1, 1) if figure == self.objective else 0.05
        return self.gain(arm, self.start, figure, alpha) if self.start and arm.place else None

    @cached_property
    def winner(self) -> Arm | None:
        """The leader, if it clearly beats the start on the validation images, or if the start itself fails."""
        gain = self.over_start(self.leader, self.objective) if self.leader else None
        return self.leader if not self.start or (gain and gain.sign > 0) else self.start

    @property
    def best(self) -> Protocol:
        """best.yaml."""
        return load_protocol(self.protocols[0])

    @property
    def protocols(self) -> list[dict[str, Any]]:
        start, place = self.run.protocols[0], self.winner.place if self.winner else 0
        source = f"augaudit search from {start['name']} on {self.run.data.title}. {self.run.recipe()}"
        if not place:
            return [start | {"source": f"Left as it was by {source}"}]
        return [self.run.protocols[place] | {"name": f"{start['name'][:190]}-best", "source": source}]

    @property
    def stages(self) -> dict[int, str]:
        """By step, the column of `trials` with the objective there."""
        return {step: f"{self.objective}_step{step}" for step in self.run.details["rungs"]}

    @property
    def first_stage(self) -> str:
        """The column of `trials` that every protocol has."""
        return self.stages[min(self.stages)]

    def _compared(self) -> list[Arm]:
        return self._arms([row for row in self.rows if row[0].columns["stage"] == "explore"])

    @cached_property
    def trials(self) -> pd.DataFrame:
        """trials.csv."""
        rungs, rows = self.run.details["rungs"], []
        for entry, last in self.rows:
            if entry.columns["stage"] != "explore":
                continue
            row = {"number": entry.columns["number"], "protocol": self.name(entry)}
            row |= self.run.details["tried"][str(row["number"])]
            for step, column in self.stages.items():
                name = result_name(self.run.measures, self.objective, step)
                paused = entry.model_copy(update={"result": str(Path(entry.result).with_name(name))})
                result = last if step == last.steps else self.store.result(paused) if step < last.steps else None
                row[column] = getattr(result, self.objective) if result else None
            early = [point for point in last.curve if point.step <= rungs[0]]
            state = "failed" if last.failure else "complete" if last.steps == rungs[-1] else "stopped early"
            row |= {"early_dependence": sum(early[-1].spectrum) if early else None, "state": state}
            rows.append(row | {"steps": last.steps, "seconds": last.seconds})
        return pd.DataFrame(rows).astype(dict.fromkeys(self.stages.values(), float))

    @cached_property
    def amounts(self) -> pd.DataFrame:
        """Each transform's strength times its probability, for the protocols that did not fail at once."""
        trials = self.trials.dropna(subset=self.first_stage)
        names = [column.removesuffix(".strength") for column in trials if column.endswith(".strength")]
        return pd.DataFrame({name: trials[f"{name}.strength"] * trials.get(f"{name}.p", 1) for name in names})

    @cached_property
    def importances(self) -> dict[str, float]:
        return importances(self.amounts, self.trials[self.first_stage].dropna().to_numpy()) if len(self.amounts) else {}

    def _verdict(self) -> list[str]:
        name, tried = self.run.protocols[0]["name"], len(self.trials)
        test = f"{self.objective}_test"
        gain = self.over_start(self.leader, test) if self.leader else None
        if not (self.winner and self.leader and gain):
            return ["The start and a finalist have not both been confirmed, so no gain can be given."]
        basis = f"on {len(self.held_out(test).groups):,} test images that chose nothing"
        seeds = f"Brackets are 95% intervals over {len(self.leader.results)} fresh seeds and the images."
        if self.winner is self.start:
            return [
                f"Nothing among {tried} protocols clearly beats {name}, so best.yaml is {name} itself.",
                f"The best finalist differs from it by {self.over_start(self.leader, self.objective):+.1f} points "
                f"on the validation images, and by {gain:+.1f} {basis}.",
                seeds,
            ]
        headline = (
            f"best.yaml gains {gain:+.1f} points{' of score' * (self.objective == 'score')} over {name}, {basis}."
        )
        doubt = (
            [] if gain.sign > 0 else ["It clearly won on the validation images, but the test images do not confirm it."]
        )
        reached = f"It is {self.leader.name} of {tried}, and reaches {self.reached(self.leader, test)} there."
        return [headline, *doubt, f"It {self._changes(self.leader)}.", reached, seeds]

    def _changes(self, arm: Arm) -> str:
        def setting(values: dict[str, float], name: str) -> str:
            strength, p = values[f"{name}.strength"], values.get(f"{name}.p", 1)
            return f"{strength:g}" + (f" at p {p:g}" if p < 1 else "") if strength and p else ""

        start, end, changes = self.run.details["tried"]["0"], self.run.details["finalists"][arm.name], []
        for name in self.amounts:
            before, after = setting(start, name), setting(end, name)
            if before != after:
                changed = f"moves {name} from {before} to {after}" if before else f"adds {name} {after}"
                changes.append(changed if after else f"drops {name}")
        return and_list(changes, len(changes))
