"""CSV manifests: a path, and optionally a label, a split and a group, for each image."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from augaudit.data.catalog import Catalog, as_splits, as_text, file_stamp, without_markers
from augaudit.errors import InputError, listing, suggest

COLUMNS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image"),
    "label": ("label", "labels", "class", "classname", "category", "finelabel"),
    "split": ("split", "set", "subset"),
    "group": ("group", "groupid"),
}
MISSING = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}  # as R, spreadsheets and databases write it


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def find_columns(header: Iterable[str], group_by: str | None = None) -> dict[str, int]:
    """Where each role's column is, whatever its case and spacing."""
    header = list(header)
    plain, found = [_plain(name) for name in header], {}
    for role, names in (COLUMNS | ({"group": (_plain(group_by),)} if group_by else {})).items():
        if name := next((name for name in names if name in plain), None):
            if plain.count(name) > 1:
                raise InputError(f"two columns are called '{name}'; keep one")
            found[role] = plain.index(name)
    if group_by and "group" not in found:
        raise InputError(f"--group-by {group_by}: no such column; {suggest(group_by, ['folder', *header])}")
    return found


def _table(path: Path) -> list[tuple[int, list[str]]]:
    """Numbered rows from the header on, under the separator that reveals a path column."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save it as 'CSV UTF-8'") from None
    for number, first in enumerate(text.split("\n", 50)[:50]):
        for separator in ",;\t|":
            if any(_plain(cell) in COLUMNS["path"] for cell in first.split(separator)):
                body = io.StringIO(text.split("\n", number)[-1])
                reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
                try:
                    rows = [(number + reader.line_num, [cell.strip() for cell in row]) for row in reader]
                except csv.Error as error:
                    raise InputError(f"{path}:{number + reader.line_num}: {error}; is a quote left open?") from None
                return [(line, row) for line, row in rows if any(row)]
    raise InputError(f"{path}: no header with a 'path' column; begin with a line such as path,label,split,group")


def read_manifest(path: Path, group_by: str | None) -> Catalog:
    """Paths count from the manifest's folder."""
    (_, header), *rows = _table(path)
    columns = find_columns(header, None if group_by == "folder" else group_by)
    rows = [(line, row) for line, row in rows if row != header]
    if not rows or "path" not in columns:
        raise InputError(f"{path}: the manifest lists no images")

    def column(role: str) -> list[str]:
        at = columns.get(role)
        cells = [row[at] if at is not None and at < len(row) else "" for _, row in rows]
        return ["" if cell in MISSING else cell for cell in cells]

    base = path.absolute().parent
    names = [name.replace("\\", "/") for name in column("path")]
    files = [str((base / name).absolute()) for name in names]
    problems = []
    for (line, row), name, file in zip(rows, names, files, strict=True):
        if any(row[len(header) :]):
            problems.append(f"line {line}: more cells than the header has; quote a cell that holds the separator")
        elif any("\n" in row[at] for at in columns.values() if at < len(row)):
            problems.append(f"line {line}: a cell runs over several lines; is a quote left open?")
        elif not name or file_stamp(file).startswith("unreadable"):
            problems.append(f"line {line}: no file '{name}'")
    if problems:
        raise InputError(f"{path} (paths count from {base}):{listing(problems)}")

    groups = [str(PurePosixPath(name).parent) for name in names] if group_by == "folder" else column("group")
    unused = [name for at, name in enumerate(header) if name and at not in columns.values()]
    notes = [f"Columns: {', '.join(f'{role} from {header[at]!r}' for role, at in columns.items())}."]
    notes[0] += f" Not used: {', '.join(unused)}." if unused else ""
    return Catalog(
        title=path.name,
        names=names,
        labels=without_markers([as_text(label) for label in column("label")]),
        splits=as_splits(column("split")),
        groups=[as_text(group) for group in groups],
        read=lambda wanted: (files[row] for row in wanted),
        stamp=lambda row: file_stamp(files[row]),
        home=str(path.resolve()),
        notes=notes,
    )
