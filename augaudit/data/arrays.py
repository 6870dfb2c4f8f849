"""Images in arrays, tensors, torch Datasets and .npz files."""

import bisect
import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augaudit.data.catalog import Catalog, as_splits, as_text, split_named, without_markers
from augaudit.errors import InputError

IMAGE_WORDS = ("images", "x", "imgs", "data")
LABEL_WORDS = ("labels", "y", "targets", "label")


def _host(value: Any) -> Any:
    """A tensor as an array; anything else as it is."""
    if not hasattr(value, "detach"):
        return value
    return (value.float() if value.is_floating_point() else value).detach().cpu().numpy()


def _texts(values: Any, count: int, what: str) -> list[str]:
    """One text an image, from a column, or from rows of one-hot labels."""
    if values is None:
        return [""] * count
    array = np.atleast_1d(_host(values))
    if len(array) != count:
        raise InputError(f"there are {count:,} images but {len(array):,} {what}")
    array = array.reshape(count, -1)
    if array.shape[1] > 1:
        if array.dtype.kind not in "buif" or not (np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all()):
            raise InputError(f"there are several {what} for each image, and KNN needs one; use --labels none")
        array = array.argmax(1)
    if array.dtype.kind == "f" and (np.nan_to_num(array) % 1).any():
        raise InputError(f"the {what} are fractions, not classes; use --labels none")
    return [as_text(value) for value in array.ravel().tolist()]


def _parts(source: Any, labels: Any) -> list[tuple[str, Any, Any]]:
    """(split, images, labels) for each stretch of images in the source."""
    if isinstance(source, tuple) and len(source) == 2:
        return [("", *source)]
    if not isinstance(source, Mapping):
        return [("", source, labels)]
    parts = []
    keys = {str(key).lower(): key for key in source}
    for name, key in keys.items():
        words = name.split("_")
        if word := next((word for word in words if word in IMAGE_WORDS), None):
            partners = ("_".join(other if each == word else each for each in words) for other in LABEL_WORDS)
            partner = next((keys[partner] for partner in partners if partner in keys), None)
            parts.append((split_named(name), source[key], labels if partner is None else source[partner]))
        elif split_named(name) and len(words) == 1:
            parts += [(split_named(name), *part[1:]) for part in _parts(source[key], None)]
    if not parts:
        raise InputError(f"expected the keys x and y, or train_images, train_labels and so on; got {', '.join(keys)}")
    return parts


def read_arrays(source: Any, labels: Any = None, labelled: bool = True, title: str = "arrays") -> Catalog:
    """`source` is images, (images, labels), a Dataset of either, or a dict of those by split or by .npz key."""
    parts = _parts(source, labels)
    starts = [0]

    def read(rows: Sequence[int]) -> Iterator[Any]:
        for row in rows:
            part = bisect.bisect(starts, row) - 1
            _, images, given = parts[part]
            item, label = _unpack(images[row - starts[part]])
            if label is not None and given is None and labelled:  # a Dataset tells the label only with the image
                text, classes = _texts([_host(label)], 1, "labels")[0], getattr(images, "classes", ())
                named = text.isdigit() and int(text) < len(classes)
                catalog.labels[row] = "" if text == "-1" else as_text(classes[int(text)]) if named else text
            yield _host(item)

    catalog = Catalog(title, [], [], [], [], read)
    for split, images, given in parts:
        if not (hasattr(images, "__len__") and hasattr(images, "__getitem__")):
            raise InputError(f"data must be a path, an array, a tensor or an indexable Dataset, not {type(images)}")
        if hasattr(images, "shape") and not hasattr(images, "features") and len(images.shape) not in (3, 4):
            raise InputError(f"expected images of shape (N, H, W), (N, H, W, C) or (N, C, H, W), got {images.shape}")
        starts.append(starts[-1] + len(images))
        catalog.names += [f"{split or 'image'} {index}" for index in range(len(images))]
        catalog.splits += [split] * len(images)
        catalog.labels += _texts(given if labelled and len(images) else None, len(images), "labels")
    catalog.labels = without_markers(catalog.labels)
    extra = source if isinstance(source, Mapping) else {}
    catalog.groups = _texts(extra.get("group", extra.get("groups")), starts[-1], "groups")
    if "split" in extra:
        catalog.splits = as_splits(_texts(extra["split"], starts[-1], "splits"))
    return catalog


def _unpack(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        return item.get("image", item.get("img")), item.get("label")
    if isinstance(item, tuple):
        return item[0], item[1] if len(item) > 1 else None
    return item, None


class _Member:
    """An array inside an .npz file, read a row at a time, so that a huge file never has to fit in memory."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self.file = archive.open(name)
        version = np.lib.format.read_magic(self.file)
        header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        self.shape, self.fortran, self.dtype = header(self.file)
        self.start = self.file.tell()
        self.whole: np.ndarray | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self.whole is None:
            self._refuse_objects()
            self.file.seek(0)
            self.whole = np.lib.format.read_array(self.file, allow_pickle=False)
        return self.whole

    def __getitem__(self, row: int) -> np.ndarray:
        if self.fortran:
            return np.asarray(self)[row]
        self._refuse_objects()
        size = math.prod(self.shape[1:]) * self.dtype.itemsize
        self.file.seek(self.start + row * size)
        return np.frombuffer(self.file.read(size), self.dtype).reshape(self.shape[1:])

    def _refuse_objects(self) -> None:
        if self.dtype.hasobject:
            raise InputError(f"{self.file.name} holds pickled objects, which are never loaded; save numbers or text")


def read_numpy(path: Path, labelled: bool) -> Catalog:
    try:
        if path.suffix.lower() == ".npy":
            return read_arrays(np.load(path, mmap_mode="r", allow_pickle=False), title=path.name)
        archive = zipfile.ZipFile(path)
        members = {name[:-4]: _Member(archive, name) for name in archive.namelist() if name.endswith(".npy")}
        return read_arrays(members, labelled=labelled, title=path.name)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {error}") from None
