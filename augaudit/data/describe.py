"""The few lines that tell people what was understood of their data."""

import numpy as np

from augaudit.data.dataset import Data
from augaudit.data.decode import Facts


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def describe(data: Data, facts: list[Facts], tile: int | None, origins: list[str]) -> list[str]:
    about, parts = data.about, (data.train, data.val, data.test)
    sizes = sorted({(each.width, each.height) for each in facts}, key=lambda size: (size[0] * size[1], size))
    size = " to ".join(dict.fromkeys(f"{width}×{height}" for width, height in (sizes[0], sizes[-1])))
    colours = " and ".join(("grey", "two channels", "colour")[n - 1] for n in sorted({each.shape[1] for each in facts}))
    chosen = f" (channels {','.join(map(str, about.channels))})" if about.channels else ""
    tiles = f", cut into {len(data.pixels):,} tiles of {tile} px" if tile else ""
    kept = "" if sizes == [(about.side, about.side)] else f", kept at {about.side} px"
    lines = [f"{about.title}: {len(facts):,} images, {size} px, {colours}{chosen}{tiles}{kept}."]
    for depth, window in about.windows.items():
        ranges = ", ".join(dict.fromkeys(f"{black:.5g} to {white:.5g}" for black, white in zip(*window, strict=True)))
        lines.append(f"Black to white in all {depth} images: {ranges}.")

    labels, groups = (np.concatenate([getattr(part, key) for part in parts]) for key in ("labels", "groups"))
    if about.classes:
        line = f"{len(about.classes):,} classes: {_some(about.classes)}."
        line += f" {(labels < 0).sum():,} images have no label." if (labels < 0).any() else ""
        lines.append(line + (" Classes are uneven, so KNN is balanced accuracy." if about.balanced else ""))
    else:
        lines.append("No classes: everything but KNN is measured.")
    line = f"Splits: {len(data.train):,} train, {len(data.val):,} validation ({origins[0]})"
    line += f", {len(data.test):,} test ({origins[1]})" if len(data.test) else ""
    lines.append(
        line + (f"; {len(set(groups)):,} groups, each in one split." if len(set(groups)) < len(groups) else ".")
    )
    if unseen := sorted(set(data.val.labels) - set(data.train.labels) - {-1}):
        lines.append(
            f"Not in the training split, so KNN cannot get them right: {_some([about.classes[n] for n in unseen])}."
        )
    if about.classes and (unscored := sorted(set(data.train.labels) - set(data.val.labels) - {-1})):
        lines.append(f"Not in the validation split, so not scored: {_some([about.classes[n] for n in unscored])}.")
    return lines
