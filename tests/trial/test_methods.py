from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch

import augaudit
from augaudit import InputError, load_data, load_protocol
from augaudit.protocol.pipeline import Places, Views
from augaudit.settings import METHODS
from augaudit.trial import methods, profiles
from augaudit.trial.profiles import fit_profile
from augaudit.trial.runner import Job, Runner
from augaudit.trial.spec import Trial

TIMES = {"seconds", "train_seconds"}


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_rival_trains_resumes_exactly_and_has_no_cost(tiny, method):
    data = load_data(tiny["data"])
    profile = fit_profile("quick", data, 16, 3, method=method)
    trial = Trial(load_protocol("simclr"), data.about.fingerprint, profile, 0, bfloat16=method == "vicregl")
    runner = Runner(data, torch.device("cpu"))
    whole = runner.run(Job(trial, Path("whole")))
    runner.run(Job(trial, Path("paused"), stop=2))
    assert runner.run(Job(trial, Path("paused"))).model_dump(exclude=TIMES) == whole.model_dump(exclude=TIMES)
    assert whole.failure is None and whole.cost is None and whole.floor is None and whole.dependence > 0
    assert profile.batch * profile.views == 16 * 6
    assert augaudit.load_encoder("whole/encoder.safetensors").network.backbone.layer4[1].bn2.weight.abs().sum() > 0


def test_under_paper_every_method_takes_64_images():
    assert {profiles.for_method(profiles.PROFILES["paper"], method).batch for method in METHODS} == {64}


def test_places_follow_the_views():
    """On a picture whose red is its row and whose green is its column, a view shows its own places."""
    protocol = {"transforms": ["crop", "noise", "flip", "rot90", "rotate"]}
    ramp = torch.linspace(0, 1, 24).expand(24, -1)
    images = torch.stack([ramp.T, ramp, ramp * 0]).expand(5, -1, -1, -1)
    views = Views(load_protocol(protocol).changed("noise", 0), 16).draw(images, 2, seed=[3])
    for axis in (0, 1):
        places = Places(load_protocol(protocol), 16, axis).draw(torch.rand_like(images), 2, seed=[3])
        torch.testing.assert_close(places[:, :, 0], views[:, :, axis])


def test_run_and_sweep_name_the_method_and_keep_its_trials_apart(tiny):
    ours, theirs = augaudit.run(**tiny), augaudit.sweep(method="Barlow_Twins", vary="flip", strengths=0, **tiny)
    assert not set(ours.table["encoder"]) & set(theirs.table["encoder"])
    assert "barlow-twins" in theirs.finding[-1] and "Floor" not in theirs.report.read_text()
    assert pd.read_csv("out/results.csv")[["cost", "floor"]].isna().all(axis=None)
    assert "Spectrum" in augaudit.run(method="barlow-twins", **tiny).report.read_text()


def test_compare(tiny):
    comparison = augaudit.compare(methods="hfmca,simclr,fastsiam", lengths="0.5,1", **tiny)
    cells = pd.read_csv("out/compare.csv").set_index(["method", "steps"])
    assert len(cells) == 6 and set(cells["views"]) == {2 * 96, 4 * 96}
    assert cells.loc[("simclr", 4), "epochs"] == pytest.approx(3 * cells.loc[("hfmca", 4), "epochs"], 1e-4)
    row = comparison.table.query("method == 'simclr' and steps == 4").iloc[0]
    assert row["knn_test"] == pytest.approx(cells.loc[("simclr", 4), "knn_test"], 1e-4)
    assert comparison.encoder("simclr").config["profile"]["steps"] == 4
    assert f"What views share under {comparison.arms[0].name}" in comparison.report.read_text()
    assert augaudit.run(method="simclr", **tiny).table["knn"][0] == row["knn"]


def test_without_labels_compare_ranks_by_the_score(tiny):
    comparison = augaudit.compare(methods="hfmca,simclr", lengths=1, labels="none", **tiny)
    assert comparison.arms[0].name == comparison.table.set_index("method")["score_test"].idxmax()
    assert "Methods by label-free score" in comparison.report.read_text()


def test_dependence_on_the_backbone_is_known_beside_a_projector(tiny, undrawn):
    quick = profiles.PROFILES["quick"]
    profiles.PROFILES["quick"] = replace(quick, architecture=replace(quick.architecture, projector=(2,)))
    ((_, result),) = augaudit.run("identity", **tiny).rows
    assert result.dependence < 2.01 < 10 < result.backbone_dependence


def test_without_lightly(tiny, monkeypatch):
    monkeypatch.setattr(methods, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="moco needs lightly"):
        augaudit.run(method="moco", **tiny)
