"""From decoded images to a Data: one size, one scale, no duplicates, and splits that share nothing."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from augaudit import files
from augaudit.data import contrast, splits
from augaudit.data.cache import Decoded
from augaudit.data.catalog import SPLITS, as_text
from augaudit.data.dataset import UNEVEN, About, Data, Split
from augaudit.data.decode import Facts, reduce
from augaudit.data.describe import describe


@dataclass
class Stack:
    """Every tile as a square of one size, with the catalog row that it came from and a hash of its pixels."""

    pixels: np.ndarray
    sources: np.ndarray
    digests: np.ndarray


def _squares(content: bytes, facts: Facts, count: int, windows: contrast.Windows, shape: tuple) -> Iterator[bytes]:
    """`count` of an image's tiles, as uint8 of the data set's shape."""
    tiles = np.frombuffer(content, facts.dtype).reshape(facts.shape)
    if count < len(tiles):
        tiles = tiles[np.linspace(0, len(tiles) - 1, count).astype(int)]
    if facts.depth in windows:
        tiles = contrast.to_bytes(tiles, windows[facts.depth])
    for tile in tiles:
        tile = reduce(tile.transpose(1, 2, 0), *shape[1:]).transpose(2, 0, 1)
        # Two channels show as red and green, and one as grey.
        yield (np.pad(tile, [(0, 1), (0, 0), (0, 0)]) if len(tile) == 2 else np.broadcast_to(tile, shape)).tobytes()


def _stack(decoded: Decoded, rows: list[int], windows: contrast.Windows, most: int, path: Path | None) -> Stack:
    shapes = np.array([decoded.facts[row].shape for row in rows])
    side = int(np.quantile(shapes[:, 2:].max(1), 0.9, method="lower"))
    counts = shapes[:, 0].clip(max=max(1, most // len(rows))) if shapes[:, 0].sum() > most else shapes[:, 0]
    shape = int(counts.sum()), 1 if shapes[:, 1].max() == 1 else 3, side, side
    sources, digests = np.repeat(rows, counts), []

    def squares() -> Iterator[bytes]:
        for row, count, content in zip(rows, counts.tolist(), decoded.pixels(rows), strict=True):
            facts = decoded.facts[row]
            ready = facts.depth not in windows and facts.shape == (1, *shape[1:])
            for square in [content] if ready else _squares(content, facts, count, windows, shape[1:]):
                digests.append(hashlib.sha256(square).digest())
                yield square

    if path:
        with files.replacing(path) as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
            file.writelines(squares())
        pixels = np.load(path, mmap_mode="r")
    else:
        pixels = np.empty(shape, np.uint8)
        for at, content in enumerate(squares()):
            pixels[at] = np.frombuffer(content, np.uint8).reshape(shape[1:])
    return Stack(pixels, sources, np.array(digests, "S16"))


def _numbered(values: np.ndarray) -> np.ndarray:
    """Equal values get equal numbers, in order of first appearance, so that names decide nothing."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]


def assemble(decoded: Decoded, rows: list[int], most: int, need_test: bool, path: Path | None) -> Data:
    """The pixels go to `path` if there is one, and else stay in memory."""
    catalog, facts = decoded.catalog, [decoded.facts[row] for row in rows]
    notes = list(catalog.notes)
    notes += [f"{count:,} {note}." for note, count in Counter(each.note for each in facts if each.note).items()]
    windows = contrast.find_windows(facts)
    stack = _stack(decoded, rows, windows, most, path)
    if len(stack.sources) < (tiles := sum(each.shape[0] for each in facts)):
        notes.append(f"Using {len(stack.sources):,} of {tiles:,} tiles, evenly spaced.")

    sources = stack.sources.tolist()
    given = np.array(
        [SPLITS.index(catalog.splits[row]) if catalog.splits[row] else splits.UNDECIDED for row in sources]
    )
    labels, classes = splits.number_classes([catalog.labels[row] for row in sources], given, notes)
    groups = _groups(stack, catalog.groups)

    # A group that the source has put in two splits stays only in the more held-out one.
    furthest = np.full(groups.max() + 1, splits.UNDECIDED)
    np.maximum.at(furthest, groups, given)
    given = np.where(given == splits.UNDECIDED, furthest[groups], given)
    # Of equal pictures, too, the most held-out stays.
    order = np.lexsort((groups, labels < 0, -given, stack.digests))
    picture = _numbered(stack.digests[order])
    keep = order[np.diff(picture, prepend=-1) > 0]
    if len(keep) < len(order):
        notes.append(f"Left out {len(order) - len(keep):,} exact duplicates.")
    disputed = keep[np.unique(picture[(labels[order] >= 0) & (labels[order] != labels[keep][picture])])]
    if len(disputed):
        labels[disputed] = -1
        notes.append(f"{len(disputed):,} of those pictures were in several classes, and count as unlabelled.")
    if (straddling := given[keep] < furthest[groups[keep]]).any():
        notes.append(f"Left out {straddling.sum():,} images whose group is also in a more held-out split.")
        keep = keep[~straddling]

    given, labels, groups = given[keep], labels[keep], _numbered(groups[keep])
    division = splits.divide(given, labels, groups, need_test)
    splits.check(division, labels, groups)
    # The division went by the start of each hash. Ordering by its end makes any leading part of a split a fair sample.
    order = stack.digests[keep].view(np.uint64)[1::2].argsort(kind="stable")
    keep, division, labels, groups = (each[order] for each in (keep, division, labels, groups))
    parts = [Split(keep[division == at], labels[division == at], groups[division == at]) for at in range(3)]
    aspect = np.array([decoded.facts[row].aspect for row in sources])
    partition = np.where(labels < 0, -1, _numbered(labels))
    decisive = stack.digests[keep], aspect[keep], division, partition, groups
    about = About(
        title=as_text(catalog.title),
        fingerprint=hashlib.sha256(b"".join(array.tobytes() for array in decisive)).hexdigest()[:16],
        classes=classes,
        balanced=_uneven(labels) or _uneven(parts[splits.VAL].labels),
        counts={name: len(part) for name, part in zip(SPLITS, parts, strict=True)},
        side=stack.pixels.shape[-1],
        channels=list(decoded.options.channels or ()) or None,
        windows=windows,
    )
    data = Data(stack.pixels, aspect, parts[0], parts[1], parts[2], about)
    origins = ["given" if (given == at).any() else "held out" for at in (splits.VAL, splits.TEST)]
    about.lines = describe(data, facts, decoded.options.tile, origins) + [as_text(note) for note in notes]
    return data


def _groups(stack: Stack, named: list[str]) -> np.ndarray:
    """Numbers that follow the groups' content. An image without a group makes one with its own tiles."""
    starts = np.flatnonzero(np.diff(stack.sources, prepend=-1))
    keys = [
        b"named " + named[stack.sources[start]].encode(errors="replace")
        if named[stack.sources[start]]
        else stack.digests[start:end].tobytes()
        for start, end in zip(starts.tolist(), [*starts[1:].tolist(), len(stack.sources)], strict=True)
    ]
    numbers: dict[bytes, int] = {}
    groups = np.repeat(
        [numbers.setdefault(key, len(numbers)) for key in keys], np.diff(starts, append=len(stack.sources))
    )
    content = np.zeros(len(numbers), np.uint64)
    np.add.at(content, groups, stack.digests.view(np.uint64)[::2])
    return content.argsort(kind="stable").argsort()[groups]


def _uneven(labels: np.ndarray) -> bool:
    _, counts = np.unique(labels[labels >= 0], return_counts=True)
    return bool(len(counts) and counts.max() - 1 > UNEVEN * counts.min())  # less one, for rounding in a split
