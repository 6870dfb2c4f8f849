"""Is `quick` a good instrument? Its spread over seeds, and Table 2's protocols with KNN along the way.

The trials are those of a default sweep, so `augaudit sweep` with the same --out reuses them.
"""

from pathlib import Path

import typer
from common import learning_curves, save

import augaudit
from augaudit.audits.lab import Lab
from augaudit.settings import Settings


def main(data: str, out: Path, seeds: int = 6) -> None:
    lab, simclr = Lab(Settings(data=data, out=out, profile="quick")), augaudit.load_protocol("simclr")
    cells = [("", None, seed) for seed in range(seeds)]
    cells += [(name, s, 0) for name in ("crop", "jitter", "grayscale") for s in (0, 0.25, 0.5, 0.75, 1)]
    with lab.open("run", [simclr], len(cells)):
        jobs = [lab.job(simclr.changed(name, s) if name else simclr, seed) for name, s, seed in cells]
        curves = learning_curves(lab, jobs[:seeds]) + learning_curves(lab, jobs[seeds:])
    rows = [
        {"transform": name, "strength": s, "seed": seed, **curve}
        for (name, s, seed), curve in zip(cells, curves, strict=True)
    ]
    print(save("instrument", rows, lab.device).round(2).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
