"""`sweep`: vary one transform's strength at a time, and say what to change."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from augaudit.audits.arm import Arm
from augaudit.audits.audit import Audit
from augaudit.audits.diagnosis import harmed_classes
from augaudit.audits.lab import Lab
from augaudit.audits.stats import Estimate, HeldOut
from augaudit.errors import InputError, and_list, suggest
from augaudit.protocol import Protocol
from augaudit.protocol.transforms import TRANSFORMS
from augaudit.settings import SweepSettings

BASE_SEEDS = 4  # of the protocol itself, at least: they measure the noise
Cells = Mapping[tuple[str, float], np.ndarray]  # values on the held-out images, by transform and strength


def run_sweep(protocol: Protocol, settings: SweepSettings) -> Path:
    names = list(dict.fromkeys(name.lower() for name in settings.vary))
    if unknown := [name for name in names if name not in TRANSFORMS]:
        raise InputError(
            "; ".join(f"--vary {name}: no such transform; {suggest(name, TRANSFORMS)}" for name in unknown)
        )
    cells = {
        (name, strength): protocol.changed(name, strength).model_copy(update={"name": f"{name} {strength:g}"})
        for name in names
        for strength in sorted(set(settings.strengths))
    }
    lab = Lab(settings)
    base_seeds = range(settings.seed, settings.seed + max(settings.seeds, BASE_SEEDS))
    with lab.open("sweep", [protocol], len(cells) * settings.seeds + len(base_seeds), list(cells)):
        lab.run.details["now"] = {name: protocol.strength_of(name) for name in names}
        jobs = [lab.enter(lab.job(protocol, seed), transform=None, strength=None) for seed in base_seeds]
        for seed in lab.seeds:
            jobs += [lab.enter(lab.job(cell, seed), transform=name, strength=s) for (name, s), cell in cells.items()]
        lab.show(protocol, 4)
        lab.show_modes(jobs, lab.results(jobs))
    return lab.store.folder


@dataclass(frozen=True)
class Advice:
    transform: str
    verdict: str  # too weak, about right, too strong, no effect, or cannot tell
    now: float
    use: float
    rival: float | None  # the other strength that did best, whether or not it is the one to use
    gain: Estimate | None  # the rival's, over the protocol


def compare(held: HeldOut, base: np.ndarray, cells: Cells) -> dict[tuple[str, float], Estimate]:
    """Each cell's gain over the base. All the intervals hold at once, 95 times in 100 (Bonferroni)."""
    noise = held.seed_noise([base, *cells.values()])
    return {cell: held.pooled_gain(hits, base, noise, 0.05 / len(cells)) for cell, hits in cells.items()}


def advise(transform: str, now: float, gains: Mapping[float, Estimate], negligible: float) -> Advice:
    """From the gains of the strengths that differ from the protocol's."""
    if not gains:
        return Advice(transform, "cannot tell", now, now, None, None)
    rival = max(gains, key=lambda strength: (gains[strength].sign, gains[strength].mean))
    if gains[rival].sign > 0:
        return Advice(transform, "too weak" if rival > now else "too strong", now, rival, rival, gains[rival])
    if all(gain.within(negligible) for gain in gains.values()):
        verdict = "no effect"
    elif any(gain.sign < 0 for gain in gains.values()) and gains[rival].mean < negligible / 2:
        verdict = "about right"
    else:
        verdict = "cannot tell"
    return Advice(transform, verdict, now, now, rival, gains[rival])


class Sweep(Audit):
    """An Audit with `advice`, one entry a transform, and `cells`, the paper's Table 2."""

    @cached_property
    def base(self) -> Arm | None:
        return next((arm for arm in self.arms if arm.place == 0), None)

    @cached_property
    def varied(self) -> dict[str, dict[float, Arm]]:
        """The finished arms by transform and strength. One that equals the protocol has all the protocol's seeds."""
        arms, varied = {arm.place: arm for arm in self.arms}, dict[str, dict[float, Arm]]()
        for entry in self.run.entries:
            if entry.columns["transform"] and (arm := arms.get(entry.protocol)):
                results = self.base.results if self.base and self.is_base(arm) else arm.results
                cell = Arm(arm.name, arm.place, results)
                varied.setdefault(entry.columns["transform"], {})[entry.columns["strength"]] = cell
        return varied

    @property
    def protocols(self) -> list[dict[str, Any]]:
        return self.run.protocols[:1]

    def is_base(self, arm: Arm) -> bool:
        return bool(self.run.resolved[arm.place] == self.run.resolved[0])

    @cached_property
    def gains(self) -> dict[tuple[str, float], Estimate]:
        """Over the protocol, for the cells that differ from it."""
        if not (self.base and len(self.base.results) > 1):
            return {}
        figure = self.objective
        arms = {(name, s): arm for name, row in self.varied.items() for s, arm in row.items() if not self.is_base(arm)}
        # The very same answers under a seed show a transform that changes nothing, such as grayscale on grey images.
        answers = {(result.seed, getattr(result, figure), result.dependence) for result in self.base.results}
        idle = [
            cell
            for cell, arm in arms.items()
            if {(r.seed, getattr(r, figure), r.dependence) for r in arm.results} <= answers
        ]
        cells = {cell: arm.values(figure) for cell, arm in arms.items() if cell not in idle}
        return compare(self.held_out(), self.base.values(figure), cells) | dict.fromkeys(idle, Estimate(0, 0, 0))

    @cached_property
    def advice(self) -> list[Advice]:
        now = self.run.details["now"]
        return [
            advise(name, now[name], {s: gain for (of, s), gain in self.gains.items() if of == name}, self.negligible)
            for name in self.varied
        ]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """sweep.csv: means over seeds."""
        rows = []
        for name, row in self.varied.items():
            for strength, arm in row.items():
                cell = {"transform": name, "strength": strength, "seeds": len(arm.results)}
                for figure in filter(arm.has, ("knn", "score")):
                    cell |= self.estimate(arm, figure).columns(figure)
                cell |= gain.columns("gain") if (gain := self.gains.get((name, strength))) else {}
                rows.append(cell | {figure: arm.mean(figure) for figure in ("cost", "floor", "dependence")})
        ranges = [f"{name}{end}" for name in ("knn", "score", "gain") for end in ("", "_low", "_high")]
        return pd.DataFrame(rows, columns=["transform", "strength", "seeds", *ranges, "cost", "floor", "dependence"])

    def _compared(self) -> list[Arm]:
        return [arm for arm in self.arms if arm is self.base or not self.is_base(arm)]

    def _harms(self) -> list[str]:
        """Each transform's strengths against its weakest. Of those that harm a class, the first is told."""
        pairs = {
            (name, strength): (arm.values("knn"), row[min(row)].values("knn"))
            for name, row in self.varied.items()
            for strength, arm in row.items()
            if strength > min(row)
        }
        lines: dict[str, str] = {}
        for (name, strength), classes in harmed_classes(pairs, self.run.held_out["val"], self.run.data.classes).items():
            lines.setdefault(name, f"Raising {name} from {min(self.varied[name]):g} to {strength:g} harms {classes}.")
        return list(lines.values())

    def _verdict(self) -> list[str]:
        if not self.base or not self.gains:
            return ["There are too few finished trials that differ from the protocol to give advice."]
        name, changes = self.base.name, [each for each in self.advice if each.use != each.now]
        changes.sort(key=lambda each: -each.gain.mean if each.gain else 0)
        moves = and_list([f"{each.transform} from {each.now:g} to {each.use:g}" for each in changes], len(changes))
        lines = [
            f"In {name}, change {moves}." if changes else f"Keep {name} as it is: no strength tried is clearly better."
        ]
        lines += [_sentence(each, self.negligible) for each in self.advice]
        if len(changes) > 1:
            lines.append("Each gain is for that change alone. They need not add up: `augaudit search` combines them.")
        spread = self.held_out().seed_noise([self.base.values(self.objective)])[0] ** 0.5
        return [
            *lines,
            f"As it is, {name} reaches {self.reached(self.base, self.objective)}, and its "
            f"{len(self.base.results)} seeds vary by {spread:.1f} points. The brackets of all {len(self.gains)} gains "
            "hold together at 95%.",
        ]


def _sentence(advice: Advice, negligible: float) -> str:
    start = f"{advice.transform} at {advice.now:g}: {advice.verdict}."
    if not advice.gain:
        return start
    if advice.use != advice.now:
        return f"{start} Use {advice.use:g}, for {advice.gain:+.1f} points."
    if advice.verdict == "no effect":
        return f"{start} No strength tried makes a difference of {negligible:g} points."
    more = " More seeds or held-out images would narrow that." if advice.verdict == "cannot tell" else ""
    return f"{start} The best other strength, {advice.rival:g}, gives {advice.gain:+.1f} points.{more}"
