"""What the results in an output folder say."""

import itertools
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from augaudit.audits import diagnosis
from augaudit.audits.arm import Arm
from augaudit.audits.stats import NEGLIGIBLE, Estimate, HeldOut
from augaudit.errors import InputError, and_list, suggest
from augaudit.store import Entry, Store
from augaudit.trial.encoder import Encoder, load_encoder
from augaudit.trial.result import Result
from augaudit.trial.runner import ENCODER

FIGURES = (
    *("cost", "floor", "dependence", "score", "knn", "knn_untrained", "knn_top5", "knn_top5_untrained", "knn_eigen"),
    *("score_untrained", "modes", "colour_match"),
)


class Audit:
    """What an output folder holds. `table` has a row a trial, `finding` says what they show, `report` is a path."""

    subjects = "protocols"  # what the arms are

    def __init__(self, folder: Path) -> None:
        self.store = Store(folder)
        self.run = self.store.read_run()
        self.folder, self.report = folder, folder / "report.html"
        found = [(entry, self.store.result(entry)) for entry in self.run.entries]
        self.rows = [(entry, result) for entry, result in found if result]
        self.unfinished = len(found) - len(self.rows)
        self.labelled = bool(self.run.data.classes)
        self.objective = self.run.objective  # knn or score
        self.figure = self.objective  # by which the arms are ranked
        self.negligible = NEGLIGIBLE[self.objective]
        self.knn_metric = "balanced KNN accuracy" if self.run.data.balanced else "KNN accuracy"
        self.metric = self.knn_metric if self.objective == "knn" else "label-free score"

    def __repr__(self) -> str:
        return "\n".join([*self.finding, *self.diagnosis, f"Report: {self.report}"])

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
            *(name for name in ("knn_test", "score_test") if any(getattr(r, name) is not None for _, r in self.rows)),
        ]
        rows: list[dict[str, Any]] = [
            {"protocol": self.run.protocols[entry.protocol]["name"]}
            | entry.columns
            | {name: getattr(result, name) for name in figures}
            | {"metric": self.knn_metric if self.labelled else None, "profile": self.run.profile["name"]}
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
        """The protocols with a finished trial, best first."""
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
        return sorted(arms.values(), key=lambda arm: -arm.mean(self.figure))

    @cached_property
    def _held_out(self) -> dict[str, HeldOut]:
        parts = self.run.held_out.items()
        return {
            name: HeldOut(part["labels"], part["groups"], self.run.data.balanced)
            for name, part in parts
            if part["labels"]
        }

    def held_out(self, figure: str | None = None) -> HeldOut:
        """The images behind a figure: by default, behind the objective."""
        figure = figure or self.objective
        return self._held_out["scored " * figure.startswith("score") + ("test" if figure.endswith("test") else "val")]

    def estimate(self, arm: Arm, figure: str) -> Estimate:
        held = self.held_out(figure)
        return (held.mean if figure.startswith("score") else held.accuracy)(arm.values(figure))

    def reached(self, arm: Arm, figure: str) -> str:
        estimate = self.estimate(arm, figure)
        return (
            f"{estimate:.1f} percent {self.metric}" if self.objective == "knn" else f"a {self.metric} of {estimate:.1f}"
        )

    def learned(self, arm: Arm) -> Estimate:
        """The gain over the untrained encoder."""
        return self.held_out().gain(arm.values(self.objective), arm.values(f"{self.objective}_untrained"))

    def gain(self, arm: Arm, base: Arm, figure: str, alpha: float = 0.05) -> Estimate | None:
        """On the seeds that both have."""
        pairs = [
            (a, b) for a, ours in enumerate(arm.results) for b, r in enumerate(base.results) if ours.seed == r.seed
        ]
        if not pairs:
            return None
        ours, theirs = map(list, zip(*pairs, strict=True))
        return self.held_out(figure).gain(arm.values(figure)[ours], base.values(figure)[theirs], alpha)

    @cached_property
    def gaps(self) -> dict[str, Estimate | None]:
        """Each other protocol against the leader. Any pair could have been this pair, so all pairs are allowed for."""
        pairs = len(self.arms) * (len(self.arms) - 1) / 2
        return {arm.name: self.gain(arm, self.arms[0], self.figure, 0.05 / pairs) for arm in self.arms[1:]}

    @cached_property
    def both_figures(self) -> pd.DataFrame:
        """The score and KNN of each arm that has both."""
        rows = [(arm.name, arm.mean("score"), arm.mean("knn")) for arm in self._compared()]
        return pd.DataFrame(rows, columns=["name", "score", "knn"]).dropna().drop_duplicates(["score", "knn"])

    def _compared(self) -> list[Arm]:
        return self.arms

    @cached_property
    def finding(self) -> list[str]:
        """The verdict in one sentence, then what qualifies it."""
        if not self.arms:
            return ["No trial has finished at full length.", *self._troubles()]
        caution = [
            "The score needs no labels. It is a guide to accuracy, and cannot know which classes you care about."
        ]
        return [*self._verdict(), *caution * (self.objective == "score"), *self._troubles(), self.recipe()]

    @cached_property
    def diagnosis(self) -> list[str]:
        """Why protocols do badly, where there is something to say."""
        if not self.arms:
            return []
        names = [str(each["name"]) for each in self.run.protocols]
        arms = {names[arm.place]: arm for arm in self.arms}
        # From fewer images, the spectrum tells more of their number than of the protocol.
        enough = self.run.data.counts["val"] >= 2 * len(self.arms[0].results[0].spectrum)
        return [
            *diagnosis.shortcut(arms, self.gaps),
            *diagnosis.saturation(arms) * enough,
            *diagnosis.idle({names[place]: parts for place, parts in self.run.idle.items()}),
            *(self._harms() if self.labelled else ()),
            *diagnosis.modes(self.arms[0]) * enough,
            *diagnosis.agreement(self.both_figures, self.subjects),
        ]

    def _harms(self) -> list[str]:
        pairs = {arm.name: (arm.values("knn"), arm.values("knn_untrained")) for arm in self.arms}
        found = diagnosis.harmed_classes(pairs, self.run.held_out["val"], self.run.data.classes)
        lines = [f"Against the untrained encoder, {name} harms {classes}." for name, classes in found.items()]
        return lines if len(lines) <= 4 else [*lines[:3], f"Classes are also harmed under {and_list([*found][3:])}."]

    def recipe(self) -> str:
        return self.run.recipe()

    def _verdict(self) -> list[str]:
        best = self.arms[0]
        learned, images = self.learned(best), len(self.held_out().groups)
        reached = f"{best.name} reaches {self.reached(best, self.objective)}"
        reached = reached if self.figure == self.objective else f"On the validation images, {reached}"
        untrained = f"the untrained encoder's {best.mean(f'{self.objective}_untrained'):.1f}"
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
        trailing = and_list([f"{name} {gap:+.1f}" for name, gap in behind.items()])
        lines = [f"Clearly behind {best}, in points: {trailing}."] if behind else []
        if not level:
            return [f"{best} is the best of these {len(self.arms)} {self.subjects}.", *lines]
        if all(gap and gap.within(self.negligible) for gap in level.values()):
            reason = f"Any difference is under {self.negligible:g} points."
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
