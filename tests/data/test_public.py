"""Downloads, from a server on this machine that offers miniatures in the real archives' layouts."""

import functools
import hashlib
import http.server
import io
import pickle
import tarfile
import threading

import numpy as np
import pytest
from helpers import noise
from torchvision import datasets

from augaudit import InputError, load_data
from augaudit.data.public import PUBLIC


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        for name, title in PUBLIC.items():
            monkeypatch.setattr(getattr(datasets, title), "url", f"http://127.0.0.1:{running.server_port}/{name}.tgz")
        yield tmp_path
        running.shutdown()


def md5(content):
    return hashlib.md5(content).hexdigest()


def publish(name, folder, monkeypatch):
    maker, side = getattr(datasets, PUBLIC[name]), 96 if name == "stl10" else 32
    x, y = noise(60, side).transpose(0, 3, 1, 2), np.arange(60) % 2
    if name == "stl10":
        stored, labels = x.swapaxes(2, 3), (y + 1).astype(np.uint8)
        train = {"train_X.bin": stored[:30], "train_y.bin": labels[:30], "unlabeled_X.bin": stored[30:50]}
        test = {"test_X.bin": stored[50:], "test_y.bin": labels[50:]}
        train, test = ({key: value.tobytes() for key, value in part.items()} for part in (train, test))
        rest = {"class_names.txt": b"cat\ndog\n"}
    else:
        train, test = (
            {key: pickle.dumps({"data": x[rows].reshape(-1, 3072), "labels": y[rows].tolist()})}
            for key, rows in (("train", slice(50)), ("test", slice(50, 60)))
        )
        rest = {"meta": pickle.dumps({"names": ["cat", "dog"]})}
        monkeypatch.setattr(maker, "meta", {"filename": "meta", "key": "names", "md5": md5(rest["meta"])})
    with tarfile.open(folder / f"{name}.tgz", "w:gz") as archive:
        for key, content in (train | test | rest).items():
            member = tarfile.TarInfo(f"{maker.base_folder}/{key}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    monkeypatch.setattr(maker, "tgz_md5", md5((folder / f"{name}.tgz").read_bytes()))
    for attribute, part in (("train_list", train), ("test_list", test)):
        monkeypatch.setattr(maker, attribute, [[key, md5(content)] for key, content in part.items()])
    return x


@pytest.mark.parametrize("name", PUBLIC)
def test_downloads_once(name, server, monkeypatch):
    x = publish(name, server, monkeypatch)
    data = load_data(name)
    assert data.about.classes == ["cat", "dog"] and len(data.test) == 10
    assert {image.tobytes() for image in data.pixels} == {image.tobytes() for image in x}
    (server / f"{name}.tgz").unlink()
    assert load_data(name).about.fingerprint == data.about.fingerprint


def test_a_failed_download_says_what_to_do(server):
    with pytest.raises(InputError, match=r"could not download cifar10.*fetch http.*and put it in .*downloads"):
        load_data("cifar10")
