"""`run`: protocols side by side on paired seeds, and what their results say."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from augaudit.audits.lab import Lab
from augaudit.audits.stats import NEGLIGIBLE, Estimate, HeldOut
from augaudit.errors import InputError, suggest
from augaudit.protocol import Protocol
from augaudit.settings import Settings
from augaudit.store import Entry, Store
from augaudit.trial.encoder import Encoder, load_encoder
from augaudit.trial.result import Result, hit_matrix
from augaudit.trial.runner import ENCODER

FIGURES = ("cost", "floor", "dependence", "knn", "knn_untrained", "knn_top5", "knn_top5_untrained", "knn_eigen")


def run_protocols(protocols: Sequence[Protocol], settings: Settings) -> Path:
    """Train each protocol under each seed. Returns the output folder."""
    lab, protocols = Lab(settings), _named_apart(protocols)
    with lab.open("run", protocols, len({lab.trial(each, 0).key for each in protocols}) * settings.seeds):
        # Seed by seed, so that a run that is cut short still has pairs to compare.
        jobs = [lab.enter(lab.job(protocol, seed)) for seed in lab.seeds for protocol in protocols]
        for protocol in protocols:
            lab.show(protocol, 6 if len(protocols) == 1 else 3)
        lab.results(jobs)
    return lab.store.folder


def _named_apart(protocols: Sequence[Protocol]) -> list[Protocol]:
    taken: set[str] = set()
    named = []
    for protocol in protocols:
        names = (protocol.name if n == 1 else f"{protocol.name[:190]} ({n})" for n in itertools.count(1))
        taken.add(name := next(name for name in names if name not in taken))
        named.append(protocol.model_copy(update={"name": name}))
    return named


@dataclass
class Arm:
    """One protocol's finished trials, one a seed."""

    name: str
    place: int
    results: list[Result]

    @property
    def has_cost(self) -> bool:
        """Only HFMCA has a cost, a floor and the paper's spectrum."""
        return self.results[0].cost is not None

    def mean(self, figure: str) -> float:
        """NaN where the trials lack the figure."""
        return float(np.array([getattr(result, figure) for result in self.results], float).mean())


class Audit:
    """What an output folder holds. `table` has a row a trial, `finding` says what they show, `report` is a path."""

    subjects = "protocols"  # what the arms are
    figure = "knn"  # by which they are ranked

    def __init__(self, folder: Path) -> None:
        self.store = Store(folder)
        self.run = self.store.read_run()
        self.folder, self.report = folder, folder / "report.html"
        found = [(entry, self.store.result(entry)) for entry in self.run.entries]
        self.rows = [(entry, result) for entry, result in found if result]
        self.unfinished = len(found) - len(self.rows)
        self.labelled = bool(self.run.data.classes)
        self.metric = "balanced KNN accuracy" if self.run.data.balanced else "KNN accuracy"

    def __repr__(self) -> str:
        return "\n".join([*self.finding, f"Report: {self.report}"])

    def name(self, entry: Entry) -> str:
        return str(self.run.protocols[entry.protocol]["name"])

    def _encoder_path(self, entry: Entry, result: Result) -> str | None:
        path = Path(entry.result).with_name(ENCODER)
        return path.as_posix() if not (result.failure or entry.paused) else None

    @cached_property
    def table(self) -> pd.DataFrame:
        """results.csv."""
        figures = [
            "seed",
            "seconds",
            *FIGURES,
            *(["knn_test"] if any("knn_test" in r.hits for _, r in self.rows) else []),
        ]
        rows: list[dict[str, Any]] = [
            {"protocol": self.run.protocols[entry.protocol]["name"]}
            | entry.columns
            | {name: getattr(result, name) for name in figures}
            | {"metric": self.metric if self.labelled else None, "profile": self.run.profile["name"]}
            | {"method": entry.columns.get("method", self.run.profile["method"])}
            | {"steps": result.steps, "threads": result.threads, "status": "failed" if result.failure else "ok"}
            | {"cause": result.failure, "encoder": self._encoder_path(entry, result)}
            for entry, result in self.rows
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(figures[1:], float))

    @cached_property
    def spectra(self) -> pd.DataFrame:
        """spectrum.csv."""
        labels = ["method", "length"] if self.run.command == "compare" else []
        rows = [
            {"protocol": self.run.protocols[entry.protocol]["name"], "seed": result.seed}
            | {key: entry.columns[key] for key in labels}
            | {"mode": mode, "leak_free": free, "paper": paper}
            for entry, result in self.rows
            for mode, (free, paper) in enumerate(itertools.zip_longest(result.spectrum, result.paper_spectrum), 1)
        ]
        columns = ["protocol", "seed", *labels, "mode", "leak_free", "paper"]
        return pd.DataFrame(rows, columns=columns).astype({"paper": float})

    def encoder(self, protocol: str | None = None, seed: int | None = None) -> Encoder:
        """A trial's encoder: by default the leading protocol's, under its first seed."""
        wanted = protocol or (self.arms[0].name if self.arms else "")
        for entry, result in sorted(self.rows, key=lambda row: -row[1].steps):
            if (
                self.name(entry) == wanted
                and seed in (None, result.seed)
                and (path := self._encoder_path(entry, result))
            ):
                return load_encoder(self.store.root / path)
        raise InputError(f"no encoder for '{wanted}' and seed {seed}; {suggest(wanted, [a.name for a in self.arms])}")

    @cached_property
    def arms(self) -> list[Arm]:
        """The protocols with a finished trial, best first where there are labels."""
        return self._arms(self.rows)

    @property
    def protocols(self) -> list[dict[str, Any]]:
        """Those that the report spells out, as written: a report must not need the user's own transforms."""
        return self.run.protocols

    def _arms(self, rows: list[tuple[Entry, Result]]) -> list[Arm]:
        arms: dict[tuple[int, str], Arm] = {}
        for entry, result in rows:
            if self._encoder_path(entry, result):
                arm = arms.setdefault((entry.protocol, self.name(entry)), Arm(self.name(entry), entry.protocol, []))
                arm.results += [] if any(each.seed == result.seed for each in arm.results) else [result]
        return sorted(arms.values(), key=lambda arm: -arm.mean(self.figure) if self.labelled else 0)

    @cached_property
    def _held_out(self) -> dict[str, HeldOut]:
        parts = self.run.held_out.items()
        return {
            name: HeldOut(part["labels"], part["groups"], self.run.data.balanced)
            for name, part in parts
            if part["labels"]
        }

    def held_out(self, figure: str = "knn") -> HeldOut:
        return self._held_out["test" if figure == "knn_test" else "val"]

    def accuracy(self, arm: Arm, figure: str = "knn") -> Estimate:
        return self.held_out(figure).accuracy(hit_matrix(arm.results, figure))

    def learned(self, arm: Arm) -> Estimate:
        """The gain over the untrained encoder."""
        return self.held_out().gain(hit_matrix(arm.results), hit_matrix(arm.results, "knn_untrained"))

    def gain(self, arm: Arm, base: Arm, alpha: float = 0.05, figure: str = "knn") -> Estimate | None:
        """On the seeds that both have."""
        pairs = [(ours, theirs) for ours in arm.results for theirs in base.results if ours.seed == theirs.seed]
        if not pairs:
            return None
        ours, theirs = (hit_matrix(list(side), figure) for side in zip(*pairs, strict=True))
        return self.held_out(figure).gain(ours, theirs, alpha)

    @cached_property
    def gaps(self) -> dict[str, Estimate | None]:
        """Each other protocol against the leader. Any pair could have been this pair, so all pairs are allowed for."""
        pairs = len(self.arms) * (len(self.arms) - 1) / 2
        others = self.arms[1:] if self.labelled else []
        return {arm.name: self.gain(arm, self.arms[0], 0.05 / pairs, self.figure) for arm in others}

    @cached_property
    def finding(self) -> list[str]:
        """The verdict in one sentence, then what qualifies it."""
        if not self.arms:
            return ["No trial has finished at full length.", *self._troubles()]
        return [*self._verdict(), *self._troubles(), self.recipe()]

    def recipe(self) -> str:
        return self.run.recipe()

    def _verdict(self) -> list[str]:
        best = self.arms[0]
        if not self.labelled:
            values = ", ".join(f"{arm.mean('dependence'):.1f} under {arm.name}" for arm in self.arms)
            return [
                f"Dependence between views of held-out images is {values}.",
                "Without labels there is no KNN, and no ranking: dependence tells how much a protocol leaves in "
                "common, so it is highest with no augmentation at all.",
            ]
        learned, images = self.learned(best), len(self.held_out().groups)
        reached = f"{best.name} reaches {self.accuracy(best):.1f} percent {self.metric}"
        reached = reached if self.figure == "knn" else f"On the validation images, {reached}"
        untrained = f"the untrained encoder's {best.mean('knn_untrained'):.1f}"
        if learned.sign:
            side = "above" if learned.sign > 0 else "below"
            lines = [f"{reached}, {abs(learned.mean):.1f} points {side} {untrained}."]
        else:
            lines = [f"{reached}. {images:,} held-out images cannot tell that from {untrained}."]
        lines = [*self._ranking(), *lines]
        if (seeds := min(len(arm.results) for arm in self.arms)) == 1:
            return [
                *lines,
                f"Brackets are 95% intervals over {images:,} held-out images. --seeds 3 would add the seeds' part.",
            ]
        return [*lines, f"Brackets are 95% intervals over {seeds} seeds and {images:,} held-out images."]

    def _ranking(self) -> list[str]:
        if not self.gaps:
            return []
        best = self.arms[0].name
        behind = {name: gap for name, gap in self.gaps.items() if gap and gap.sign < 0}
        level = {name: gap for name, gap in self.gaps.items() if name not in behind}
        trailing = "; ".join(f"{name} {gap:+.1f}" for name, gap in behind.items())
        lines = [f"Clearly behind {best}, in points: {trailing}."] if behind else []
        if not level:
            return [f"{best} is the best of these {len(self.arms)} {self.subjects}.", *lines]
        if all(gap and gap.negligible for gap in level.values()):
            reason = f"Any difference is under {NEGLIGIBLE:g} points."
        else:
            reason = "A real difference may be hidden in the noise; more seeds or held-out images would narrow it."
        return [f"{and_list([best, *level])} are indistinguishable.", reason, *lines]

    def _troubles(self) -> list[str]:
        failures = Counter((self.name(entry), result.failure) for entry, result in self.rows if result.failure)
        lines = [
            f"{name} failed{f' {count} times' if count > 1 else ''}: {cause}."
            for (name, cause), count in failures.items()
        ]
        if self.unfinished:
            lines.append(f"{self.unfinished} trials have not finished. The same command goes on with them.")
        return lines


def and_list(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
