import os
import shutil
import unicodedata
from pathlib import Path

import pytest
from helpers import make_folder, noise, save

import augaudit
from augaudit import InputError, load_data


def names(data, split):
    return {data.about.classes[label] for label in split.labels if label >= 0}


def test_an_untidy_copy_is_the_same_data():
    clean = make_folder(Path("clean"), ["cat", "café"])
    untidy = Path(shutil.copytree(clean, "untidy/photos"))
    (untidy / "café").rename(untidy / unicodedata.normalize("NFD", "café "))
    for number, path in enumerate(sorted(untidy.glob("cat/*"), reverse=True)):
        path.rename(path.with_name(os.fsdecode(b"\xff %d.PNG" % number)))
    shutil.copy(next(untidy.glob("cat/*")), untidy / "cat" / "0 - Copy.png")
    for junk in (".ipynb_checkpoints/a.png", "cat/.ipynb_checkpoints/b.png", "../__MACOSX/cat/c.png"):
        save(untidy / junk, noise(1, seed=9)[0])
    for junk in ("cat/._x.jpg", "cat/Thumbs.db", ".DS_Store", "notes.txt"):
        (untidy / junk).write_text("junk")
    (untidy / "empty").mkdir()
    (untidy / "cat" / "loop").symlink_to(untidy.resolve())
    for out in ("reports/preview", "cat/sheet.png"):
        augaudit.preview(data=clean, out=untidy / out)
    assert load_data("untidy").about.fingerprint == load_data(clean).about.fingerprint
    assert load_data("untidy").about.classes == ["café", "cat"]


@pytest.mark.parametrize(
    ("folders", "classes", "counts"),
    [
        (["", "."], [], (14, 5, 5)),
        (["images", "images"], [], (14, 5, 5)),
        (["a", "b"], ["a", "b"], (16, 4, 4)),
        (["tank", "test", "train"], ["tank", "test", "train"], (24, 6, 6)),
        (["train/tank", "train/train", "test/tank", "test/train"], ["tank", "train"], (20, 4, 24)),
        (["Training/a", "Training/b", "Valid/A", "Valid/b"], ["a", "b"], (24, 24, 0)),
        (["seg_train/seg_train/a", "seg_train/seg_train/b", "seg_test/seg_test/a"], ["a", "b"], (20, 4, 12)),
        (["train/a", "train/b", "test"], ["a", "b"], (16, 4, 16)),
        (["train/a/images", "train/b/images", "val/images"], ["a", "b"], (16, 16, 4)),
        (["train", "test"], [], None),
        (["a", "b", "", "unlabeled"], ["a", "b"], (40, 4, 4)),
        (["10", "9"], ["9", "10"], (16, 4, 4)),
    ],
)
def test_layouts(folders, classes, counts):
    data = load_data(make_folder(Path("d"), folders, 12 if counts else 20))
    assert data.about.classes == classes
    assert (len(data.train), len(data.val), len(data.test)) == (counts or (16, 4, 20))


def test_a_class_missing_from_a_split_shifts_no_label():
    data = load_data(make_folder(Path("d"), ["train/a", "train/b", "train/c", "val/a", "val/c", "test/c", "test/d"]))
    assert [names(data, split) for split in (data.train, data.val, data.test)] == [set("abc"), set("ac"), set("cd")]
    assert "Not in the validation split, so not scored: b." in data.about.lines


def test_folders_as_plates():
    make_folder(Path("d"), [f"plate{n}/well{m}" for n in range(5) for m in range(2)], 4)
    assert load_data("d", labels="none").about.classes == []
    data = load_data("d", labels="none", group_by="folder")
    assert [len(set(split.groups)) for split in (data.train, data.val, data.test)] == [3, 1, 1]
    assert len(data.val) == 8


def test_a_patient_under_two_classes_is_one_group():
    data = load_data(make_folder(Path("d"), [f"{c}/p{n}" for c in "ab" for n in range(5)], 3), group_by="folder")
    assert len(set(data.val.groups)) == 1 and len(data.val) == 6 and names(data, data.val) == {"a", "b"}


def test_folders_that_are_groups_are_not_classes():
    assert load_data(make_folder(Path("d"), list("abcde"), 5), group_by="folder").about.classes == []


def test_refusals():
    with pytest.raises(InputError, match="no file or folder 'nowhere'"):
        load_data("nowhere")
    Path("d").mkdir()
    Path("d/a.heic").touch()
    with pytest.raises(InputError, match=r"no images found, only other files \(1 .heic\)"):
        load_data("d")
    with pytest.raises(InputError, match="too few images"):
        load_data(make_folder(Path("d"), ["a", "b"], 4))
