"""`compare`: one protocol under several methods and lengths of training, as in the paper's Table 1."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from augaudit.audits.arm import Arm
from augaudit.audits.audit import Audit
from augaudit.audits.lab import Lab
from augaudit.errors import and_list
from augaudit.protocol import Protocol
from augaudit.settings import CompareSettings
from augaudit.store import Entry


def run_comparison(protocol: Protocol, settings: CompareSettings) -> Path:
    """Each length is a whole schedule of its own: a paused trial would be judged at a high learning rate."""
    lab = Lab(settings, need_test=True)
    # Longest first: the workers then end together, and `show_modes` takes each method at its full length.
    profiles = {
        (method, share): replace(whole, steps=max(1, round(whole.steps * share)))
        for share in sorted(set(settings.lengths), reverse=True)
        for method, whole in lab.profiles.items()
    }
    with lab.open("compare", [protocol], len(profiles) * settings.seeds, list(profiles)):
        jobs = [
            lab.enter(
                lab.job(protocol, seed, test=True, profile=profile),
                method=method,
                length=share,
                epochs=profile.steps * profile.batch / len(lab.data.train),
                views=profile.steps * profile.batch * profile.views,
            )
            for seed in lab.seeds
            for (method, share), profile in profiles.items()
        ]
        lab.show(protocol, 4)
        lab.show_modes(jobs, lab.results(jobs))
    return lab.store.folder


class Comparison(Audit):
    """An Audit whose arms are the methods at full length. `cells` has a row a method and length."""

    subjects = "methods"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        if all(getattr(result, f"{self.objective}_test") is not None for _, result in self.rows if not result.failure):
            self.figure = f"{self.objective}_test"

    def name(self, entry: Entry) -> str:
        return str(entry.columns["method"])

    @cached_property
    def lengths(self) -> dict[float, list[Arm]]:
        """The arms at each length, shortest first."""
        shares = sorted({entry.columns["length"] for entry, _ in self.rows})
        return {share: self._arms([row for row in self.rows if row[0].columns["length"] == share]) for share in shares}

    @cached_property
    def arms(self) -> list[Arm]:
        return self.lengths[max(self.lengths)]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """compare.csv: means over seeds."""
        sizes = {(each.columns["method"], each.columns["length"]): each.columns for each in self.run.entries}
        rows: list[dict[str, Any]] = [
            sizes[arm.name, share]
            | {"steps": arm.results[0].steps, "train_seconds": arm.mean("train_seconds"), "seeds": len(arm.results)}
            | self.estimate(arm, self.figure).columns(self.figure)
            | {figure: arm.mean(figure) for figure in ("score", "backbone_dependence")}
            for share, arms in self.lengths.items()
            for arm in arms
        ]
        return pd.DataFrame(rows)

    def recipe(self) -> str:
        return f"Protocol {self.run.protocols[0]['name']}. {self.run.setting()}."

    def _verdict(self) -> list[str]:
        lines = super()._verdict()
        if idle := [arm.name for arm in self.arms if self.learned(arm).sign <= 0]:
            lines.insert(-1, f"Not clearly above the untrained encoder: {and_list(idle)}.")
        return [*lines, "The methods share one encoder, optimiser and schedule, which were tuned for HFMCA alone."]
