"""What a source holds, before any image is decoded. Every source is turned into a Catalog."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import stat
from typing import Any

from augaudit.errors import InputError

SPLITS = ("train", "val", "test")
UNLABELLED = ("unlabeled", "unlabelled")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", *UNLABELLED), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass
class Catalog:
    """One entry an image. An empty label, split or group means that none is given."""

    title: str
    names: list[str]
    labels: list[str]
    splits: list[str]
    groups: list[str]
    read: Callable[[Sequence[int]], Iterator[Any]]  # for rising indices: paths, bytes, arrays or PIL images
    stamp: Callable[[int], str] | None = None  # changes when the image does; without one, nothing is cached
    home: str = ""  # where the source is, which names its cache
    notes: list[str] = field(default_factory=list)


def file_stamp(path: str) -> str:
    """The change time notices a replacement that keeps the size and the modification time."""
    try:
        status = stat(path)  # noqa: PTH116 (a Path for each file would double the time of a cached load)
    except OSError as error:
        return f"unreadable: {error.errno}"  # decoding names it, together with any others
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def split_named(name: str) -> str:
    """The split that a name such as `Training` or `val2017` stands for, or ''."""
    found = {_SPLIT_WORDS[word] for word in re.findall("[a-z]+", name.lower()) if word in _SPLIT_WORDS}
    return found.pop() if len(found) == 1 else ""


def as_splits(values: Iterable[Any]) -> list[str]:
    texts = [as_text(value) for value in values]
    known = {text: split_named(text) for text in set(texts)}
    if unknown := sorted(text for text, split in known.items() if text and not split):
        raise InputError(f"a split is train, val or test, not {', '.join(map(repr, unknown[:5]))}")
    return [known[text] for text in texts]


def as_text(value: Any) -> str:
    """A label or group as text, such that 1, 1.0 and ' 1' agree. Missing values are empty."""
    if value is None or value != value:
        return ""
    # Bytes of a file name that are not UTF-8 stay apart, as escapes.
    raw = value if isinstance(value, bytes) else str(value).encode(errors="surrogateescape")
    text = raw.decode(errors="backslashreplace")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", text).strip())


def without_markers(labels: list[str]) -> list[str]:
    """By convention −1 marks an unlabelled image, except where the classes are −1 and 1."""
    return labels if set(labels) - {""} == {"-1", "1"} else ["" if label == "-1" else label for label in labels]
