"""`run`: protocols side by side on paired seeds."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from augaudit.audits.lab import Lab
from augaudit.protocol import Protocol
from augaudit.settings import Settings


def run_protocols(protocols: Sequence[Protocol], settings: Settings) -> Path:
    """Train each protocol under each seed. Returns the output folder."""
    lab, protocols = Lab(settings), _named_apart(protocols)
    with lab.open("run", protocols, len({lab.trial(each, 0).key for each in protocols}) * settings.seeds):
        # Seed by seed, so that a run that is cut short still has pairs to compare.
        jobs = [lab.enter(lab.job(protocol, seed)) for seed in lab.seeds for protocol in protocols]
        for protocol in protocols:
            lab.show(protocol, 6 if len(protocols) == 1 else 3)
        lab.show_modes(jobs, lab.results(jobs))
    return lab.store.folder


def _named_apart(protocols: Sequence[Protocol]) -> list[Protocol]:
    taken: set[str] = set()
    named = []
    for protocol in protocols:
        names = (protocol.name if n == 1 else f"{protocol.name[:190]} ({n})" for n in itertools.count(1))
        taken.add(name := next(name for name in names if name not in taken))
        named.append(protocol.model_copy(update={"name": name}))
    return named
