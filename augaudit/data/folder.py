"""Image folders: [split/][class/][any folders/]image."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from augaudit.data.catalog import UNLABELLED, Catalog, as_text, file_stamp, split_named
from augaudit.data.formats import SUFFIXES, is_preview
from augaudit.errors import InputError

CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini"}


class NoImages(InputError):
    pass


@dataclass
class Tree:
    """A folder's images, as paths from the root, and those of its subfolders that hold any."""

    images: list[str] = field(default_factory=list)
    folders: dict[str, "Tree"] = field(default_factory=dict)

    def everything(self) -> list[str]:
        return self.images + [image for tree in self.folders.values() for image in tree.everything()]

    def unwrapped(self, classes: frozenset[str] = frozenset()) -> "Tree":
        """Without the lone outer folders that archives add."""
        if self.images or len(self.folders) != 1:
            return self
        ((name, inner),) = self.folders.items()
        return self if name.casefold() in classes else inner.unwrapped(classes)


def _scan(root: str, prefix: str, above: frozenset[str], others: Counter[str]) -> Tree:
    tree, real = Tree(), os.path.realpath(root + prefix)
    if real in above:  # a link back to a parent
        return tree
    for entry in os.scandir(root + prefix):
        name = entry.name
        lower = name.lower()
        if name[0] == "." or lower in CLUTTER:
            continue
        suffix = lower.rpartition(".")[2]
        if entry.is_dir():
            inner = _scan(root, f"{prefix}{name}/", above | {real}, others)
            if inner.images or inner.folders:
                tree.folders[name] = inner
        elif suffix not in SUFFIXES:
            others[f".{suffix}" if "." in name else "without a suffix"] += 1
        elif not ("preview" in lower and is_preview(Path(entry.path))):
            tree.images.append(prefix + name)
    tree.images.sort()
    tree.folders = dict(sorted(tree.folders.items()))
    return tree


def _find_splits(tree: Tree, notes: list[str]) -> list[tuple[str, str, Tree]]:
    """(split, folder name, contents). `train` beside `tank` and `tiger` is a class, not a split."""
    named = [(split_named(name), name, inner) for name, inner in tree.folders.items() if split_named(name)]
    rest = [name for name in tree.folders if not split_named(name)]
    kinds = {split for split, _, _ in named}
    nested = any(split == "train" and inner.folders for split, _, inner in named)
    if "train" not in kinds or (rest and not (nested and (len(kinds) > 1 or len(named) > 1))):
        return [("", "", tree)]
    if rest or tree.images:
        loose = [f"{len(tree.images):,} loose images"] if tree.images else []
        notes.append(f"Left out, because they are in no split: {', '.join(rest + loose)}.")
    return sorted(named, key=lambda part: part[0] != "train")


def read_folder(path: Path, labelled: bool, group_by: str | None) -> Catalog:
    """With `group_by`, an image's group is its first folder below the split and the class."""
    root, others, notes = f"{path.resolve()}/", Counter[str](), list[str]()
    tree = _scan(root, "", frozenset(), others).unwrapped()
    skipped = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common(5))
    if not (tree.images or tree.folders):
        raise NoImages(f"{path}: no images found" + (f", only other files ({skipped})" if others else ""))
    if group_by not in (None, "folder"):
        raise InputError(f"--group-by {group_by}: a folder has no columns; use --group-by folder")
    if others:
        notes.append(f"Files that are not read as images: {skipped}.")

    parts: list[tuple[str, str, Tree]] = []
    classes: frozenset[str] = frozenset()
    for split, name, inner in _find_splits(tree, notes):
        parts.append((split, name, inner.unwrapped(classes)))
        classes |= {folder.casefold() for folder in parts[-1][2].folders}
    if group_by and labelled and not any(inner.folders for _, _, part in parts for inner in part.folders.values()):
        labelled = False
        notes.append("The folders are groups, so they are not taken as classes.")

    catalog = Catalog(path.resolve().name, [], [], [], [], lambda rows: (root + catalog.names[row] for row in rows))
    catalog.stamp, catalog.home, catalog.notes = lambda row: file_stamp(root + catalog.names[row]), root, notes

    def add(images: list[str], split: str, label: str, group: str) -> None:
        catalog.names += images
        catalog.splits += [split] * len(images)
        catalog.labels += [label] * len(images)
        catalog.groups += [as_text(group) if group_by else ""] * len(images)

    for split, title, part in parts:
        add(part.images, split, "", "")
        for name, inner in part.folders.items():
            if not labelled:
                add(inner.everything(), split, "", name)
                continue
            label = "" if name.lower() in UNLABELLED or title.lower() in UNLABELLED else as_text(name)
            add(inner.images, split, label, "")
            for group, deeper in inner.folders.items():
                add(deeper.everything(), split, label, group)
    if group_by and not any(catalog.groups):
        raise InputError(f"{path}: --group-by folder needs the images to be in subfolders")
    return catalog
