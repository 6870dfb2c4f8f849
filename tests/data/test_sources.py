"""Manifests, .npz, Parquet, arrays and Datasets: all give what the folder gives."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from helpers import noise, save
from torch.utils.data import TensorDataset
from torchvision.datasets import ImageFolder

from augaudit import InputError, load_data

X, Y = noise(60), np.arange(60) % 3
CLASSES = ["zebra", "ant", "bee"]
SPLIT = np.array(["train"] * 36 + ["val"] * 12 + ["test"] * 12)
PARTS = {name: (X[name == SPLIT], Y[name == SPLIT]) for name in ("train", "val", "test")}
PATHS = [f"d/{split}/{CLASSES[y]}/{n}.png" for n, (split, y) in enumerate(zip(SPLIT, Y, strict=True))]
ROWS = [f"{path},{CLASSES[y]},{split}" for path, y, split in zip(PATHS, Y, SPLIT, strict=True)]
MANIFEST = "\n".join(["path,label,split", *ROWS]) + "\n"


@pytest.fixture
def folder():
    for path, image in zip(PATHS, X, strict=True):
        save(Path(path), image)
    return load_data("d")


def manifest(content):
    Path("m.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "m.csv"


def npz(write=np.savez_compressed, **arrays):
    write("a.npz", **arrays)
    return "a.npz"


def parquet():
    Path("hub/data").mkdir(parents=True)
    features = {"info": {"features": {"label": {"names": CLASSES, "_type": "ClassLabel"}}}}
    for split, name in (("train", "train"), ("val", "validation"), ("test", "test")):
        images = [{"bytes": Path(PATHS[n]).read_bytes(), "path": None} for n in np.flatnonzero(split == SPLIT)]
        table = pa.table({"img": images, "label": PARTS[split][1]}, metadata={"huggingface": json.dumps(features)})
        pq.write_table(table, f"hub/data/{name}-00000-of-00001.parquet", row_group_size=10)
    return "hub"


SOURCES = {
    "manifest": lambda: manifest(MANIFEST),
    "medmnist": lambda: npz(
        **{f"{s}_{k}": v for s, (x, y) in PARTS.items() for k, v in (("images", x), ("labels", y[:, None]))}
    ),
    "keras": lambda: npz(
        np.savez, **{f"{k}_{s}": v for s, part in PARTS.items() for k, v in zip("xy", part, strict=True)}
    ),
    "x and y": lambda: npz(x=np.asfortranarray(X[::-1]), y=np.eye(3)[Y[::-1]], split=SPLIT[::-1]),
    "parquet": parquet,
    "arrays": lambda: PARTS,
    "tensors": lambda: {
        s: TensorDataset(torch.tensor(x).permute(0, 3, 1, 2) / 255, torch.tensor(y)) for s, (x, y) in PARTS.items()
    },
    "datasets": lambda: {split: ImageFolder(f"d/{split}") for split in PARTS},
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_data(folder, source):
    data = load_data(SOURCES[source]())
    assert data.about.fingerprint == folder.about.fingerprint
    for name in PARTS:
        assert np.array_equal(data.images(getattr(data, name)), folder.images(getattr(folder, name)))
    if source in ("manifest", "parquet", "datasets"):
        assert data.about.classes == sorted(CLASSES)


def test_and_the_same_result(folder, tiny, undrawn):
    import augaudit

    sources = ["d", *(SOURCES[name]() for name in ("manifest", "medmnist", "arrays"))]
    tables = [augaudit.run(**tiny | {"data": source, "out": f"out{n}"}).table for n, source in enumerate(sources)]
    assert all(table.drop(columns="seconds").equals(tables[0].drop(columns="seconds")) for table in tables)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + MANIFEST.replace("\n", "\r\n"),
        MANIFEST.replace("\n", "\r"),
        "sep=;\n" + MANIFEST.replace(",", ";"),
        MANIFEST.replace(",", "\t"),
        "My images,,\n\n" + MANIFEST.replace("\n", ",,\n,,\n\n"),
        MANIFEST.replace("path,label,split", " File Path , LABEL ,Split").replace(",val", ", Validation "),
        MANIFEST.replace("/", "\\"),
        "\n".join(
            ",".join(f'"{cell}"' for cell in [n, *row.split(",")[::-1]]) for n, row in enumerate(MANIFEST.split())
        ),
        MANIFEST.replace(",zebra,", ",1.0,", 5).replace(",zebra,", ",1,"),
        MANIFEST + MANIFEST,
        MANIFEST.replace(",bee,", ",BEE,", 1).replace(",ant,", ",ant.,", 1).replace(",zebra,", ",ｚebra,", 1),
    ],
    ids=range(11),
)
def test_manifests_as_people_save_them(folder, content):
    assert load_data(manifest(content)).about.fingerprint == folder.about.fingerprint


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n".join(ROWS), "no header with a 'path' column"),
        ("path,label\n", "lists no images"),
        (MANIFEST.replace("/7.png", "/x.png"), "line 9: no file 'd/train/ant/x.png'"),
        (MANIFEST.replace("7.png,ant", "7.png,ant,red"), "line 9: more cells"),
        (MANIFEST.replace("/7.png,ant", '/7.png,"ant'), "quote left open"),
        (MANIFEST.replace(",test", ",holdout"), "not 'holdout'"),
        (MANIFEST.replace("split", "Label"), "two columns are called 'label'"),
        (MANIFEST.replace(",bee", ",bée").encode("cp1252"), "m.csv:4: not UTF-8"),
    ],
    ids=range(8),
)
def test_manifests_that_cannot_be_read(folder, content, message):
    with pytest.raises(InputError, match=message):
        load_data(manifest(content))


def test_a_manifest_with_groups_and_gaps(folder):
    rows = [f"{path},{['a', 'b', 'NA', ''][n % 4]},p{n // 6}" for n, path in enumerate(PATHS)]
    data = load_data(manifest("\n".join(["path,label,Patient ID", *rows])), group_by="patient_id")
    assert data.about.classes == ["a", "b"]
    assert all(
        set(np.unique(split.groups, return_counts=True)[1]) == {6} for split in (data.train, data.val, data.test)
    )
    with pytest.raises(InputError, match="no such column"):
        load_data("m.csv", group_by="plate")


def test_minus_one_is_unlabelled_unless_it_is_one_of_two_classes():
    assert load_data((X, Y - 1)).about.classes == ["0", "1"]
    assert load_data(X, labels=np.where(Y, 1, -1)).about.classes == ["1", "-1"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: npz(x=X, y=np.array([Path()] * 60)), "pickled objects"),
        (lambda: npz(x=X.astype(object)), "pickled objects"),
        (lambda: npz(pictures=X), "expected the keys .* got pictures"),
        (lambda: npz(x=X, y=np.ones((60, 14))), "--labels none"),
        (lambda: Path("a.npz").write_text("no") and "a.npz", "a.npz"),
        (lambda: Path("a.parquet").write_text("no") and "a.parquet", "a.parquet"),
        (lambda: (X, Y[:5]), "60 images but 5 labels"),
        (lambda: (X, Y / 7), "fractions"),
        (lambda: X.reshape(60, -1), "shape"),
        (lambda: noise(30, channels=5), "--channels"),
        (lambda: iter(X), "indexable"),
        (lambda: X[:0], "no images"),
    ],
)
def test_arrays_that_cannot_be_read(source, message):
    with pytest.raises(InputError, match=message):
        load_data(source())


def test_labels_that_knn_cannot_use_can_be_ignored():
    assert load_data(npz(x=X, y=np.ones((60, 14))), labels="none").about.classes == []
