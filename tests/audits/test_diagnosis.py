from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import noise

import augaudit
from augaudit.audits import diagnosis, stats
from augaudit.audits.samples import idle_parts


def test_a_harmed_class_is_named_and_noise_seldom_is(monkeypatch):
    monkeypatch.setattr(stats, "RESAMPLES", 100)
    rng, labels = np.random.default_rng(0), np.arange(900) % 3
    held = {"labels": labels, "groups": np.arange(900)}

    def harmed(loss):
        base, *hits = (rng.random((1, 900)) < 0.7 - each * (labels == 1) for each in (0, 0, loss))
        return diagnosis.harmed_classes({"same": (hits[0], base), "worse": (hits[1], base)}, held, ["a", "b", "c"])

    ((key, classes),) = harmed(0.4).items()
    assert key == "worse" and classes.startswith("b by ") and float(classes.split()[2]) == pytest.approx(40, abs=8)
    assert sum(bool(harmed(0)) for _ in range(60)) <= 3


@pytest.mark.parametrize(
    ("channels", "idle"), [(3, ["blur"]), (1, ["jitter's saturation", "jitter's hue", "grayscale", "blur"])]
)
def test_parts_that_do_nothing(channels, idle):
    protocol = augaudit.load_protocol("simclr").changed("blur", 0.05)
    assert idle_parts(protocol, augaudit.load_data(noise(40, channels=channels)), 16) == idle


def test_the_agreement_of_score_and_knn():
    figures = pd.DataFrame({"name": list("abcd"), "score": [1, 2, 4, 3], "knn": [50, 60, 70, 72.5]})
    assert diagnosis.agreement(figures, "protocols") == [
        "The label-free score puts c first, whose KNN is 2.5 points below d's. "
        "Over 4 protocols, their rank correlation is 0.80."
    ]
    assert not diagnosis.agreement(figures[:1], "protocols")


def test_a_run_by_the_score_on_labelled_data_with_its_diagnosis(tiny):
    strong = augaudit.load_protocol("simclr").changed("jitter", 1, 1)
    audit = augaudit.run("identity", strong, objective="score", **tiny)
    assert audit.arms[0].mean("score") == audit.table["score"].max() and audit.table["knn"].notna().all()
    assert audit.gaps[audit.arms[1].name].mean == pytest.approx(-np.ptp(audit.table["score"]))
    assert audit.diagnosis[0].startswith("A shortcut under identity (100%): ")
    assert "Unless colour" in audit.diagnosis[0]
    arms = {arm.name: arm for arm in audit.arms}
    assert "may be what matters" in diagnosis.shortcut(arms, {"simclr": stats.Estimate(-5, -7, -3)})[0]
    assert not any("modes" in line for line in audit.diagnosis)  # 24 images cannot say
    assert "What views share under identity" in Path("out/report.html").read_text()

    ends = torch.tensor(audit.store.read_samples(audit.run.ends[audit.rows[1][1].key])["originals"][0])
    data, encoder = augaudit.load_data(tiny["data"]), audit.encoder("simclr")
    values = encoder.eigenfunctions(torch.tensor(data.images(data.val)))[:, 0].sort().values
    torch.testing.assert_close(
        encoder.eigenfunctions(ends)[:, 0], torch.cat([values[:5], values[-5:]]), atol=1e-3, rtol=1e-3
    )
