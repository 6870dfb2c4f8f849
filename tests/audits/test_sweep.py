from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import noise

import augaudit
from augaudit import InputError, load_protocol
from augaudit.audits import stats
from augaudit.audits.stats import Estimate, HeldOut
from augaudit.audits.sweep import BASE_SEEDS, advise, compare
from augaudit.data.generated import textures


@pytest.mark.parametrize(
    ("images", "seeds", "seed_sd"), [(30, 1, 0), (1000, 1, 0), (1000, 1, 0.03), (1000, 1, 0.3), (1000, 3, 0.1)]
)
def test_with_no_true_effect_a_change_is_advised_at_most_one_time_in_twenty(monkeypatch, images, seeds, seed_sd):
    monkeypatch.setattr(stats, "RESAMPLES", 200)
    rng, held, advised = np.random.default_rng(0), HeldOut(np.zeros(images, int), np.arange(images), False), 0
    for _ in range(300):
        difficulty = rng.normal(size=images)
        base, *rest = (
            (difficulty + rng.normal(0, seed_sd, (n, 1)) + rng.normal(0, 0.5, (n, images)) > 0) * 1.0
            for n in [max(seeds, BASE_SEEDS)] + [seeds] * 14
        )
        gains = compare(held, base, {("t", number): hits for number, hits in enumerate(rest)})
        advised += advise("t", -1, {strength: gain for (_, strength), gain in gains.items()}, 2).use != -1
    assert advised <= 15


@pytest.mark.parametrize(
    ("weaker", "stronger", "reach", "verdict", "use"),
    [
        (-5, 4, 2, "too weak", 1),
        (4, 3, 2, "too strong", 0),
        (-5, 0.3, 2, "about right", 0.5),
        (-5, 1.9, 2, "cannot tell", 0.5),
        (0.2, -0.3, 1, "no effect", 0.5),
        (0.2, -0.3, 9, "cannot tell", 0.5),
    ],
)
def test_verdicts(weaker, stronger, reach, verdict, use):
    advice = advise(
        "t", 0.5, {s: Estimate(gain, gain - reach, gain + reach) for s, gain in ((0, weaker), (1, stronger))}, 2
    )
    assert (advice.verdict, advice.use) == (verdict, use)


def test_changing_a_strength_keeps_all_else():
    byol = load_protocol("byol").changed("blur", 0.5).changed("solarize", 1).changed("rotate", 0.1)
    assert [(blur.sigma, blur.p) for blur in byol.find("blur")] == [((0.25, 5), 1), ((0.25, 5), 0.1)]
    assert len(byol.find("solarize")) == 1 and len(byol.find("rotate")) == 2
    assert load_protocol("simclr").changed("flip", 0.25).find("flip")[0].chance == 0.25
    assert load_protocol("byol").strength_of("crop") == 0.92


def test_outputs(tiny):
    images, labels = tiny.pop("data")
    sweep = augaudit.sweep(vary="jitter,grayscale,rotate", strengths="0,0.5", data=(images[..., 0], labels), **tiny)
    cells = pd.read_csv("out/sweep.csv").set_index(["transform", "strength"])
    assert cells["seeds"].tolist() == [1, 4, 1, 1, 4, 1]
    assert len(list(Path("out/store/trials").iterdir())) == 4 + 4  # jitter 0.5 and rotate 0 are the protocol itself
    assert {each.transform: each.verdict for each in sweep.advice}["grayscale"] == "no effect"
    assert pd.read_csv("out/advice.csv")["now"].tolist() == [0.5, 0.2, 0]
    assert pd.read_csv("out/results.csv")["strength"].dropna().tolist() == [0, 0.5] * 3
    latex = Path("out/sweep.tex").read_text()
    assert latex.isascii() and latex.count(r"\begin{tabular}") == 3


def test_without_labels_the_advice_follows_the_score(tiny):
    sweep = augaudit.sweep(vary=["crop"], strengths=[0, 1], **tiny | {"data": noise(100)})
    (advice,) = sweep.advice
    score = sweep.cells.set_index("strength")["score"][advice.rival]
    assert advice.gain.mean == pytest.approx(score - sweep.base.mean("score"))
    assert sweep.cells["dependence"].is_monotonic_decreasing and sweep.cells["knn"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"), [({"vary": "crpo"}, "did you mean 'crop'"), ({"strengths": "0,2"}, "--strengths")]
)
def test_wrong_options(options, message):
    with pytest.raises(InputError, match=message):
        augaudit.sweep(**options)


def sweep_on(data, transforms, vary, strength, objective="knn"):
    options = {"steps": 40, "size": 16, "device": "cpu", "workers": 1, "threads": 1, "objective": objective}
    return augaudit.sweep({"transforms": ["crop", *transforms]}, data=data, vary=vary, strengths=strength, **options)


@pytest.mark.slow
def test_where_colour_is_the_class_the_advice_is_to_drop_grayscale(undrawn):
    images, _ = textures(2000, 16)
    labels = np.random.default_rng(0).integers(3, size=2000)
    tinted = images.mean(3, keepdims=True) * (0.7 + 0.15 * np.eye(3)[labels])[:, None, None]
    sweep = sweep_on((tinted.astype(np.uint8), labels), [{"grayscale": {"strength": 0.8}}], "grayscale", [0, 0.8])
    assert (sweep.advice[0].verdict, sweep.advice[0].use) == ("too strong", 0)
    assert any(line.startswith("Raising grayscale from 0 to 0.8 harms") for line in sweep.diagnosis)


@pytest.mark.slow
def test_where_colour_is_a_nuisance_the_advice_is_to_add_jitter(undrawn):
    for objective in ("knn", "score"):
        (advice,) = sweep_on(textures(2000, 16), [], "jitter", 1, objective).advice
        assert (advice.verdict, advice.use) == ("too weak", 1)
