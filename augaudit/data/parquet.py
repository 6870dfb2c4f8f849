"""Parquet files in Hugging Face's layout: a column of {bytes, path}, and the split in the file's name."""

import bisect
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from augaudit.data.catalog import Catalog, as_splits, as_text, file_stamp, split_named, without_markers
from augaudit.data.manifest import find_columns
from augaudit.errors import InputError


def read_parquet(source: Path, paths: list[Path], labelled: bool, group_by: str | None) -> Catalog:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise InputError("reading Parquet needs pyarrow: pip install pyarrow") from None
    starts, files = [0], list[tuple[Any, str]]()

    def read(rows: Sequence[int]) -> Iterator[Any]:
        wanted = set(rows)
        for part in sorted({bisect.bisect(starts, row) - 1 for row in rows}):
            row, (file, column) = starts[part], files[part]
            for batch in file.iter_batches(64, columns=[column]):
                for offset, cell in enumerate(batch[0]):
                    if row + offset in wanted:
                        image = cell.as_py() or {}
                        yield image.get("bytes") or str(paths[part].parent / (image.get("path") or ""))
                row += len(batch)

    stamps = [file_stamp(str(path)) for path in paths]
    catalog = Catalog(source.resolve().name, [], [], [], [], read, home=str(source.resolve()))
    catalog.stamp = lambda row: stamps[bisect.bisect(starts, row) - 1]
    for path in paths:
        try:
            file = pq.ParquetFile(path)
        except pa.ArrowException as error:
            raise InputError(f"{path}: {error}") from None
        schema, count = file.schema_arrow, file.metadata.num_rows
        images = [each.name for each in schema if pa.types.is_struct(each.type) and "bytes" in each.type.names]
        if not images:
            raise InputError(f"{path}: no column of images as {{bytes, path}} among {', '.join(schema.names)}")
        files.append((file, "image" if "image" in images else images[0]))
        starts.append(starts[-1] + count)
        names = {role: schema.names[at] for role, at in find_columns(schema.names, group_by).items() if role != "path"}
        names = {role: name for role, name in names.items() if labelled or role != "label"}
        if nested := [name for name in names.values() if pa.types.is_nested(schema.field(name).type)]:
            raise InputError(f"{path}: the column '{nested[0]}' has several values an image; use --labels none")
        table = file.read(columns=list(names.values())).to_pydict()
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
        classes = dict(enumerate(features.get(names.get("label"), {}).get("names", [])))
        split = split_named(path.stem) or (split_named(path.parent.name) if path != source else "")
        catalog.names += [f"{path.relative_to(source.parent)} row {row}" for row in range(count)]
        catalog.labels += [
            as_text(classes.get(value, value)) for value in table.get(names.get("label"), [None] * count)
        ]
        catalog.groups += [as_text(value) for value in table.get(names.get("group"), [None] * count)]
        catalog.splits += as_splits(table.get(names.get("split"), [split] * count))
    catalog.labels = without_markers(catalog.labels)
    if len(set(catalog.splits)) == 1:  # one file of a split is all that there is to divide
        catalog.splits = [""] * len(catalog.splits)
    return catalog
