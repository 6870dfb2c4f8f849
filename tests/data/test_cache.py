import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import make_folder, noise, save

from augaudit import load_data
from augaudit.data import Budget, cache, decode


@pytest.fixture
def decoded(monkeypatch):
    seen, real = [], decode.decode
    monkeypatch.setattr(decode, "decode", lambda item, options: seen.append(item) or real(item, options))
    return seen


def test_each_file_is_decoded_once_and_changes_are_noticed(decoded):
    make_folder(Path("d"), ["a", "b"])
    first = load_data("d").about.fingerprint
    assert load_data("d").about.fingerprint == first and load_data("d", labels="none").about.classes == []
    assert len(decoded) == 24

    path = Path("d/a/000.png")
    before = path.stat()
    save(path, noise(1, seed=5)[0])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert load_data("d").about.fingerprint != first and len(decoded) == 25
    path.unlink()
    assert len(load_data("d").pixels) == 23 and len(decoded) == 25
    assert len(list(cache.cache_root().rglob("*.npy"))) == 3


def test_a_brief_audit_decodes_only_its_sample(decoded):
    data = load_data(make_folder(Path("d"), ["a", "b"], 150, side=4), budget=Budget(images=100))
    assert len(data.pixels) == 100 and len(decoded) <= 110
    assert "This is a sample of the source's 300 images." in data.about.lines


def test_processes_decode_what_threads_decode(monkeypatch):
    make_folder(Path("d"), ["a", "b"], 40)
    expected = load_data("d").about.fingerprint
    monkeypatch.setenv("AUGAUDIT_CACHE", "another")
    monkeypatch.setattr(cache, "MANY", 10)
    assert load_data("d").about.fingerprint == expected


DIE_MIDWAY = """
import os, augaudit.data.decode as d
real, calls = d.decode, []
d.decode = lambda *given: os._exit(9) if calls.append(1) or len(calls) > 300 else real(*given)
"""
LOAD = "import augaudit; print(augaudit.load_data('d').about.fingerprint)"


def test_a_killed_load_goes_on(decoded):
    make_folder(Path("d"), ["a", "b"], 200, side=4)
    assert subprocess.run([sys.executable, "-c", DIE_MIDWAY + LOAD]).returncode == 9
    data = load_data("d")
    assert len(decoded) < 400
    assert data.about.fingerprint == load_data(noise(400, 4), labels=[0] * 200 + [1] * 200).about.fingerprint


def test_two_loads_at_once():
    make_folder(Path("d"), ["a", "b"], 200, side=4)
    runs = [subprocess.Popen([sys.executable, "-c", LOAD], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert {run.communicate()[0].strip() for run in runs} == {load_data("d").about.fingerprint}
