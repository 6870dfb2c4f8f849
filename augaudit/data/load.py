"""From whatever `--data` names to a Data, decoding no more than is needed, and no image twice."""

import hashlib
import os
import sqlite3
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from augaudit.data import splits
from augaudit.data.arrays import read_arrays, read_numpy
from augaudit.data.assemble import assemble
from augaudit.data.cache import Decoded, cache_folder, cache_root
from augaudit.data.catalog import Catalog
from augaudit.data.dataset import Data
from augaudit.data.decode import Decoding
from augaudit.data.folder import NoImages, read_folder
from augaudit.data.formats import NOT_DATA
from augaudit.data.generated import textures
from augaudit.data.manifest import read_manifest
from augaudit.data.parquet import read_parquet
from augaudit.data.public import PUBLIC, read_public
from augaudit.errors import InputError, listing

VERSION = 1  # raise it when the same decoded images give another Data
PROBE = 32  # images decoded first, to learn how many fit the budget
KEPT = 3  # finished data sets of one source in the cache


@dataclass(frozen=True)
class Budget:
    """How much of a source an audit uses."""

    side: int = 112
    images: int = 70_000
    bytes: int = 2**30


def _catalog(source: Any, labels: Any, labelled: bool, group_by: str | None) -> Catalog:
    if source is None:
        catalog = read_arrays(textures(), title="generated textures")
        catalog.notes.append("No --data was given, so this runs on the built-in generated textures.")
        return catalog
    if not isinstance(source, str | os.PathLike):
        return read_arrays(source, labels, labelled)
    if labels is not None:
        raise InputError("labels go with images in arrays; files carry their own")
    path = Path(source).expanduser()
    if not os.path.exists(path) or not str(source):  # noqa: PTH110 (Path.exists raises on an overlong name)
        if (name := str(source).lower().replace("-", "")) in PUBLIC:
            return read_public(name, cache_root() / "downloads")
        raise InputError(f"no file or folder '{source}'; the names that download are {', '.join(PUBLIC)}")
    if path.is_dir():
        try:
            return read_folder(path, labelled, group_by)
        except NoImages:
            if tables := sorted(path.rglob("[!.]*.parquet")):
                return read_parquet(path, tables, labelled, group_by)
            raise
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return read_manifest(path, group_by)
        case ".npz" | ".npy":
            return read_numpy(path, labelled)
        case ".parquet":
            return read_parquet(path, [path], labelled, group_by)
    raise InputError(f"{path}: data is a folder of images, or a .csv, .npz, .npy or .parquet file")


def _ranked(catalog: Catalog) -> np.ndarray:
    """All rows, by a hash of their names: any leading part is a fair sample, whatever the order of the files."""
    sums = np.array([zlib.crc32(name.encode(errors="replace")) for name in catalog.names], np.uint64)
    mixed = sums * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)).argsort(kind="stable")


def _sample(catalog: Catalog, ranked: np.ndarray, most: int) -> list[int]:
    """At most `most` rows. Given held-out splits, scarce labels and rare classes keep their place in it."""
    if len(ranked) <= most:
        return list(range(len(ranked)))
    share = min(most // 6, 2 * splits.MOST)
    room = {"val": share, "test": share, "labelled": most // 2}
    each_class = max(1, share // len(set(catalog.labels)))
    rare, first, rest, seen = [], [], [], dict[tuple[str, str], int]()
    for row in ranked.tolist():
        split, label = catalog.splits[row], catalog.labels[row]
        kind = split if split in room else "labelled" if label else ""
        seen[split, label] = count = seen.get((split, label), 0) + 1
        if label and count <= min(each_class, 25):
            rare.append(row)
        elif room.get(kind, 0) > 0:
            first.append(row)
            room[kind] -= 1
        elif split not in room:
            rest.append(row)
    return sorted((rare + first + rest)[:most])


def _build(
    decoded: Decoded, ranked: np.ndarray, budget: Budget, skip: bool, need_test: bool, path: Path | None
) -> Data:
    catalog, problems = decoded.catalog, list[str]()

    def readable(rows: Sequence[int]) -> list[int]:
        decoded.fetch(rows)
        problems[:] = sorted(f"{catalog.names[row]}: {why}" for row, why in decoded.problems.items() if why != NOT_DATA)
        if problems and (not skip or not decoded.facts):
            hint = "" if skip else " Remove them, or pass --skip-unreadable."
            raise InputError(f"{catalog.title}: {len(problems):,} images cannot be read.{hint}{listing(problems)}")
        if not decoded.facts:
            raise InputError(f"{catalog.title}: there are no images")
        return [row for row in rows if row in decoded.facts]

    decoded.fetch(probe := ranked[:PROBE].tolist())
    if not decoded.facts:
        readable(probe)
    shapes = np.array([facts.shape for facts in decoded.facts.values()])
    most = min(budget.images, budget.bytes // int(shapes[:, 1].max() * shapes[:, 2:].max() ** 2))
    rows = readable(_sample(catalog, ranked, max(2 * PROBE, int(most / shapes[:, 0].mean()))))
    if problems:
        catalog.notes.append(f"Skipped {len(problems):,} unreadable images. {'; '.join(problems[:10])}.")
    if len(rows) + len(decoded.problems) < len(ranked):
        catalog.notes.append(f"This is a sample of the source's {len(ranked):,} images.")
    return assemble(decoded, rows, most, need_test, path)


def _cached(catalog: Catalog, options: Decoding, budget: Budget, skip: bool, need_test: bool) -> Data:
    ranked = _ranked(catalog)
    if not catalog.stamp:
        with closing(Decoded(catalog, options, None, [""] * len(ranked))) as decoded:
            return _build(decoded, ranked, budget, skip, need_test, None)

    folder = cache_folder(catalog, options)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    state = hashlib.sha256(repr((VERSION, budget, skip, need_test, catalog.title, catalog.notes)).encode())
    stamps = [catalog.stamp(row) for row in range(len(ranked))]
    for column in (catalog.names, stamps, catalog.labels, catalog.splits, catalog.groups):
        state.update("\0".join(column).encode(errors="surrogatepass"))
    index = folder / f"{state.hexdigest()[:16]}.index"
    with FileLock(folder / "lock"):  # a second run waits, and then finds the work done
        if not (index.exists() and index.with_suffix(".npy").exists()):
            keep = {old.stem for old in sorted(folder.glob("*.index"), key=os.path.getmtime)[1 - KEPT :]}
            for stale in (*folder.glob("*.index"), *folder.glob("*.npy"), *folder.glob(".*.partial")):
                if stale.stem not in keep:
                    stale.unlink()
            with closing(Decoded(catalog, options, folder, stamps)) as decoded:
                _build(decoded, ranked, budget, skip, need_test, index.with_suffix(".npy")).save_index(index)
        return Data.open(index)


def load_data(
    source: Any = None,
    *,
    labels: Any = None,
    group_by: str | None = None,
    tile: int | None = None,
    channels: Sequence[int] | None = None,
    skip_unreadable: bool = False,
    budget: Budget = Budget(),
    need_test: bool = False,
) -> Data:
    """Read a folder, manifest, .npz, Parquet, a public set's name, arrays or a Dataset; or None for generated images.

    `labels` is "none" to ignore the source's labels, or one label an image for arrays.
    """
    labelled = not (isinstance(labels, str) and labels == "none")
    try:
        catalog = _catalog(source, labels if labelled else None, labelled, group_by)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or source}: {error.strerror or error}") from None
    if not catalog.names:
        raise InputError(f"{catalog.title}: there are no images")
    if group_by and not any(catalog.groups):
        raise InputError(f"--group-by {group_by}: {catalog.title} has no such groups")
    if not labelled:
        catalog.labels = [""] * len(catalog.names)
    options = Decoding(budget.side, tile, tuple(channels) if channels else None)
    try:
        return _cached(catalog, options, budget, skip_unreadable, need_test)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source}: damaged ({error})") from None
    except sqlite3.Error as error:
        raise OSError(f"the image cache in {cache_root()} failed ({error}); make room, or delete it") from None
