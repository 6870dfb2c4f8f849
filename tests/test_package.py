"""The package as people get it: the wheel, the manual's examples, and the direction of its imports."""

import ast
import os
import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import ROOT, make_folder

import augaudit
from augaudit.trial import profiles

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"api"},
    {"report"},
    {"audits"},
    {"store", "cluster", "settings"},
    {"workers"},
    {"trial"},
    {"evaluation"},
    {"protocol", "hfmca", "data"},
    {"errors", "files", "processes", "progress", "seeds"},
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_imports_point_one_way():
    depth = {name: number for number, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "augaudit").rglob("*.py"):
        own = path.relative_to(ROOT / "augaudit").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("augaudit"):
                for other in node.module.split(".")[1:2] or [each.name for each in node.names]:
                    assert other == own or depth[other] > depth[own] or own == "__init__", f"{path} imports {other}"


def test_every_public_name_is_there():
    assert all(callable(getattr(augaudit, name)) for name in augaudit.__all__)


@pytest.mark.slow
def test_the_wheel_runs_a_preset_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    make_folder(Path("d"), ["a", "b"])
    script = "import augaudit as a; print(a.__file__, a.run('simclr', data='d', steps=1, size=8, device='cpu').report)"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": "site"}, stdout=subprocess.PIPE, text=True
    )
    package, report = map(Path, done.stdout.split())
    assert package.is_relative_to(tmp_path) and "simclr reaches" in report.read_text()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page, tiny, monkeypatch):
    """Under the real profiles, but brief and small."""
    for name in ("quick", "standard"):
        small = replace(profiles.PROFILES[name], steps=2, batch=8, size=8, measured_views=64, basis_images=16)
        monkeypatch.setitem(profiles.PROFILES, name, small)
    make_folder(Path("photos"), ["cat", "dog"])
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")], ids=lambda page: page.name)
def test_protocol_examples(page):
    for block in blocks(page, "yaml"):
        Path("p.yaml").write_text(block)
        assert augaudit.load_protocol("p.yaml").resolved()[0]["transforms"]
