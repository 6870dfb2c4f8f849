import os
from dataclasses import replace

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the suite runs one test a core

import torch

from augaudit import processes
from augaudit.data.generated import textures
from augaudit.report import page
from augaudit.trial import profiles


def pytest_collection_modifyitems(items):
    for item in items:
        if "cuda" in item.keywords and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="no GPU"))


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    """No test touches the user's cache or the checkout."""
    monkeypatch.setenv("AUGAUDIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tiny(monkeypatch):
    """Options for a trial of a fraction of a second: `quick` itself, with fewer of everything."""
    small = replace(profiles.PROFILES["quick"], batch=16, steps=4, measured_views=384, basis_images=64)
    monkeypatch.setitem(profiles.PROFILES, "quick", small)
    monkeypatch.setattr(processes, "cores", lambda: 1)
    return {"data": textures(120, 16), "size": 16, "device": "cpu", "out": "out"}


@pytest.fixture
def undrawn(monkeypatch):
    """Reports without their figures, which take most of a tiny run's time."""
    for part in page.PARTS.values():
        monkeypatch.setattr(part, "pictures", lambda audit, samples: samples)
