"""`run`, its store and its report, through the Python API."""

import errno
import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import make_folder, noise

import augaudit
from augaudit import InputError, processes
from augaudit.store import Store
from augaudit.trial import measure, profiles
from augaudit.trial.train import Training
from augaudit.workers import fastest_count

BLANK = {"name": "blank", "transforms": [{"crop": {"scale": [0, 0]}}, {"jitter": {"brightness": [0, 0]}}]}


def figures(audit):
    return audit.table.drop(columns="seconds")


@pytest.fixture
def trained(monkeypatch):
    """The seeds of the trials that were really trained."""
    seeds, real = [], Training.run
    monkeypatch.setattr(Training, "run", lambda self, *rest: seeds.append(self.trial.seed) or real(self, *rest))
    return seeds


def test_the_output_folder(tiny):
    audit = augaudit.run("simclr", "dino", seeds=2, seed=5, **tiny)
    table, spectra = pd.read_csv("out/results.csv"), pd.read_csv("out/spectrum.csv")
    assert table[["protocol", "seed"]].values.tolist() == [["simclr", 5], ["dino", 5], ["simclr", 6], ["dino", 6]]
    assert (table["cost"] < table["floor"]).all() and (table["knn"] <= table["knn_top5"]).all()
    assert table["cost"].nunique() == 4 and (table.groupby("seed")["knn_untrained"].nunique() == 1).all()
    assert spectra.groupby(["seed", "protocol"], sort=False)["leak_free"].sum().tolist() == pytest.approx(
        table["dependence"], abs=1e-3
    )
    record = json.loads(Path("out/run.json").read_text())
    assert record["resolved"][0][0]["transforms"][0]["crop"]["scale"] == [0.08, 1] and "torch" in record["versions"]
    page = audit.report.read_text()
    assert page.count("<img") == page.count("<figcaption>") == 8
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)
    assert "2 seeds" in page and "Profile quick: narrow ResNet-18, 16 px views" in page


def test_the_same_seed_gives_the_same_numbers_and_leaves_torch_as_it_was(tiny, undrawn):
    first = augaudit.run(**tiny)
    state = torch.manual_seed(1).get_state()
    assert figures(augaudit.run(**tiny | {"out": "other"})).equals(figures(first))
    assert torch.equal(torch.get_rng_state(), state)


def test_workers_give_the_numbers_of_one_process(tiny, undrawn):
    tiny |= {"data": make_folder(Path("d"), ["a", "b"], 20), "seeds": 3, "threads": 1}
    assert figures(augaudit.run(**tiny, workers=2)).equals(figures(augaudit.run(**tiny | {"out": "one"}, workers=1)))


@pytest.mark.parametrize(
    ("cores", "trials", "views", "count"), [(2, 1, 1e6, 1), (2, 4, 1e6, 2), (2, 4, 100, 1), (16, 4, 1e6, 4)]
)
def test_the_default_number_of_workers(monkeypatch, cores, trials, views, count):
    monkeypatch.setattr(processes, "cores", lambda: cores)
    assert fastest_count(torch.device("cpu"), trials, views, None) == count


def test_equal_trials_run_once_and_are_indistinguishable(tiny, trained, undrawn):
    native = [{"crop": {"scale": [0.08, 1]}}, "flip", {"jitter": {"p": 0.8}}, {"grayscale": {"p": 0.2}}]
    audit = augaudit.run("simclr", {"name": "simclr", "transforms": native}, **tiny)
    assert trained == [0] and audit.finding[0] == "simclr and simclr (2) are indistinguishable."


@pytest.mark.parametrize("change", [{"steps": 3}, {"size": 12}, {"seed": 1}, {"data": noise(40)}, {"labels": "none"}])
def test_a_different_run_neither_reuses_nor_overwrites(tiny, trained, change, undrawn):
    first = augaudit.run(**tiny)
    before = Path("out/results.csv").read_bytes()
    augaudit.run(**tiny | change)
    assert len(trained) == 2 and Path("out/earlier/1-run/results.csv").read_bytes() == before
    assert augaudit.rebuild_report("out/earlier/1-run").table.equals(first.table)


def test_more_seeds_and_new_measures_cost_no_second_training(tiny, trained, monkeypatch, undrawn):
    augaudit.run(**tiny)
    first = augaudit.run(**tiny, seeds=2)
    monkeypatch.setattr(measure, "VERSION", measure.VERSION + 1)
    assert figures(augaudit.run(**tiny, seeds=2)).equals(figures(first))
    assert trained == [0, 1]


def test_folders_that_are_not_ours_to_write(tiny):
    Path("out").mkdir()
    Path("out/results.csv").write_text("mine")
    with pytest.raises(InputError, match="not augaudit's"):
        augaudit.run(**tiny)
    with pytest.raises(InputError, match="cannot write"):
        augaudit.run(**tiny | {"out": "out/results.csv"})
    assert Path("out/results.csv").read_text() == "mine"
    with Store(Path("busy")).claim("run"), pytest.raises(InputError, match="another augaudit"):
        augaudit.run(**tiny | {"out": "busy"})


def test_a_full_disk_loses_no_finished_trial(tiny, trained, monkeypatch, undrawn):
    def fsync(descriptor):
        if len(trained) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        augaudit.run(**tiny, seeds=2)
    assert not list(Path("out").rglob("*.partial"))
    trained.append("room again")
    assert "1 trials have not finished" in " ".join(augaudit.rebuild_report("out").finding)
    assert len(augaudit.run(**tiny, seeds=2).table) == 2 and trained == [0, 1, "room again", 1]


def test_a_diverging_trial_is_reported_as_failed(tiny):
    profiles.PROFILES["quick"] = replace(profiles.PROFILES["quick"], lr=1e30)
    audit = augaudit.run(**tiny)
    row = pd.read_csv("out/results.csv").iloc[0]
    assert row["status"] == "failed" and "diverged" in row["cause"] and pd.isna(row["knn"])
    assert "simclr failed: training diverged" in audit.report.read_text()


def test_views_that_share_nothing_show_no_dependence(tiny):
    row = augaudit.run(BLANK, **tiny).table.iloc[0]
    assert row["status"] == "ok" and abs(row["dependence"]) < 0.5


def test_without_labels_all_but_knn_works(tiny):
    audit = augaudit.run("simclr", "identity", **tiny | {"data": make_folder(Path("d"), [""], 30)})
    assert audit.table["knn"].isna().all() and audit.table["dependence"].is_monotonic_increasing
    assert [arm.name for arm in audit.arms] == audit.table.sort_values("score", ascending=False)["protocol"].tolist()
    assert "cannot exceed 5" in audit.report.read_text() and "a label-free score of" in repr(audit)


def test_users_text_stays_text(tiny):
    name = '=HYPERLINK("x") <script>$\\frac$ [/b] 名'
    data = make_folder(Path("<b>d"), ["<img src=x>", "{{ 7 * 7 }}"])
    page = augaudit.run(
        {"name": name, "source": "</pre><i>", "transforms": []}, "simclr", **tiny | {"data": data}
    ).report.read_text()
    assert not re.search("<script>|<b>|<img src=x|<i>", page) and "{{ 7 * 7 }}" in page and "&lt;script&gt;" in page
    assert pd.read_csv("out/results.csv")["protocol"][0] == f"'{name}"


def test_a_moved_folder_gives_its_report_again_without_the_data(tiny):
    page = augaudit.run(**tiny).report.read_text()
    shutil.move("out", "moved")
    Path("moved/report.html").unlink()
    assert augaudit.rebuild_report("moved").report.read_text() == page
    assert "image/png" not in augaudit.rebuild_report("moved", no_images=True).report.read_text()


def test_a_newer_format_is_refused(tiny, undrawn):
    augaudit.run(**tiny, no_images=True)
    assert not Path("out/store/samples").exists()
    Path("out/run.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(InputError, match="newer augaudit"):
        augaudit.rebuild_report("out")


def test_a_preview_never_replaces_a_users_picture(tiny):
    make_folder(Path("d"), [""], 20)
    assert augaudit.preview(data="d", out="p") == augaudit.preview("byol", data="d", out="p") == Path("p/preview.png")
    with pytest.raises(InputError, match="not a preview"):
        augaudit.preview(data="d", out="d/000.png")


@pytest.mark.slow
def test_on_the_generated_images_training_learns_and_augmentation_matters(undrawn):
    audit = augaudit.run("simclr", "identity", steps=50, device="cpu", workers=1, threads=1)
    table = audit.table.set_index("protocol")
    assert table["knn"]["simclr"] > table["knn_untrained"]["simclr"] + 12
    assert audit.finding[0] == "simclr is the best of these 2 protocols."
    assert table["score"]["simclr"] > table["score"]["identity"]
    assert audit.diagnosis[1].startswith("The spectrum is saturated under identity: ")
    assert f"Under simclr, {table['modes']['simclr']:.0f} of 128 modes stand above noise" in " ".join(audit.diagnosis)
