"""Decoded images on disk, in SQLite: each batch is one transaction, so a kill loses only the batch under way."""

import os
import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import astuple
from itertools import islice
from pathlib import Path
from typing import Any

import platformdirs

from augaudit import processes, progress
from augaudit.data import decode
from augaudit.data.catalog import Catalog
from augaudit.data.decode import Decoding, Facts
from augaudit.files import key_of

BATCH_PIXELS = 30_000_000  # of the originals, in one job
MANY = 10_000  # images, from which Python's lock costs threads more than processes take to start


def cache_root() -> Path:
    return Path(os.environ.get("AUGAUDIT_CACHE") or platformdirs.user_cache_dir("augaudit")).expanduser()


def cache_folder(catalog: Catalog, options: Decoding) -> Path:
    return cache_root() / "images" / key_of([decode.VERSION, catalog.home, astuple(options)])


class Decoded:
    """The decoded images of one source. Without a folder they last only as long as this object."""

    def __init__(self, catalog: Catalog, options: Decoding, folder: Path | None, stamps: Sequence[str]) -> None:
        self.catalog, self.options, self.stamps = catalog, options, stamps
        self.facts: dict[int, Facts] = {}
        self.problems: dict[int, str] = {}
        self.db = sqlite3.connect(folder / "decoded.sqlite" if folder else "")
        self.db.executescript(
            "PRAGMA page_size = 32768; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS images (name BLOB PRIMARY KEY, stamp TEXT, facts TEXT, pixels BLOB)"
        )
        self._stored = {name: rest for name, *rest in self.db.execute("SELECT name, stamp, facts FROM images")}

    def close(self) -> None:
        self.db.close()

    def _name(self, row: int) -> bytes:
        return self.catalog.names[row].encode(errors="surrogatepass") if self.catalog.stamp else b"%d" % row

    def fetch(self, rows: Sequence[int]) -> None:
        """Decode those of the rows that are new or changed."""
        stamps, missing = self.stamps, []
        for row in sorted(set(rows) - self.facts.keys() - self.problems.keys()):
            stamp, facts = self._stored.get(self._name(row), (None, ""))
            if stamp == stamps[row]:
                self.facts[row] = Facts.from_json(facts)
            else:
                missing.append(row)
        with progress.bar("Reading images", len(missing)) as advance:
            for batch, results in self._decode(missing):
                records = []
                for row, result in zip(batch, results, strict=True):
                    if isinstance(result, str):
                        self.problems[row] = result
                    else:
                        self.facts[row] = Facts.from_json(result[0])
                        records.append((self._name(row), stamps[row], *result))
                with self.db:
                    self.db.executemany("INSERT OR REPLACE INTO images VALUES (?, ?, ?, ?)", records)
                advance(len(batch))

    def _decode(self, rows: list[int]) -> Iterator[tuple[list[int], list[Any]]]:
        """Batches in order, with few under way at a time, so that memory does not grow with the source."""
        area = max((facts.height * facts.width for facts in islice(self.facts.values(), 64)), default=BATCH_PIXELS)
        cores = processes.cores()
        step = max(1, min(BATCH_PIXELS // area, 512, len(rows) // (4 * cores)))
        tiny = area < 128**2
        pool: Executor
        if tiny and len(rows) >= MANY and self.catalog.stamp:
            pool = processes.pool(cores)
        else:
            pool = ThreadPoolExecutor(1 if tiny else cores)
        items, pending = self.catalog.read(rows), deque[tuple[list[int], Future]]()
        with pool:
            for start in range(0, len(rows), step):
                batch = rows[start : start + step]
                pending.append((batch, pool.submit(decode.decode_all, list(islice(items, step)), self.options)))
                while pending and (len(pending) > 2 * cores or start + step >= len(rows)):
                    batch, future = pending.popleft()
                    yield batch, future.result()

    def pixels(self, rows: Sequence[int]) -> Iterator[bytes]:
        """Each row's tiles, as its facts describe them."""
        self.db.execute("BEGIN")  # or else each query would lock the file anew
        for row in rows:
            yield self.db.execute("SELECT pixels FROM images WHERE name = ?", (self._name(row),)).fetchone()[0]
