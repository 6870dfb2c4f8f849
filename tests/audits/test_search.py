import shutil
from functools import partial
from operator import eq
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from helpers import noise

import augaudit
from augaudit import InputError, load_protocol
from augaudit.audits import search as searching
from augaudit.audits.lab import Lab
from augaudit.audits.sampler import Sampler
from augaudit.audits.samples import same_views
from augaudit.audits.search import explore
from augaudit.audits.space import Space
from augaudit.audits.winner import Search, importances
from augaudit.errors import TrialError
from augaudit.settings import Settings
from augaudit.trial.result import Result
from augaudit.trial.train import Training

POOR = {
    "name": "poor",
    "transforms": [
        {"crop": {"strength": 0.2}},
        "flip",
        {"jitter": {"strength": 0, "p": 0.8}},
        {"grayscale": {"strength": 0}},
    ],
}
RUNGS = [45, 135, 300]


def simulated(values, step):
    """A made-up data set with no "up", on which brief training favours weak cropping."""
    amount = {
        name[:-9]: value * values.get(f"{name[:-9]}.p", 1)
        for name, value in values.items()
        if name.endswith("strength")
    }
    crop = np.interp(
        amount["crop"],
        [0, 0.25, 0.5, 0.75, 1],
        {45: [-6, 0, 0, 0, -2], 135: [-10, -3, -1, 0, -1], 300: [-11, -5, -1.5, 0, -1]}[step],
    )
    colour = -16 * np.exp(-amount["jitter"] / 0.13 - amount["grayscale"] / 0.15) - 18 * amount["grayscale"] ** 4
    rest = 3 * amount["rot90"] ** 0.5 - 8 * amount["noise"] - 3 * amount["blur"] - 4 * (0.5 - amount["flip"]) ** 2
    return 50 + crop + (colour + rest) * {45: 0.5, 135: 0.8, 300: 1}[step]


def simulate(start, budget, seed, fail=()):
    sampler, rng, spent = Sampler(Space(load_protocol(start)), RUNGS, 0.63, seed, eq), np.random.default_rng(seed), {}
    study = optuna.create_study(direction="maximize", sampler=sampler)

    def measure(protocols, step):
        spent.update({number: step for number, _ in protocols})
        return [
            None if number in fail else simulated(values, step) + rng.normal(0, 0.7) for number, values in protocols
        ]

    return study, explore(study, sampler, budget, measure), spent


def test_on_simulated_data_it_nears_the_best_within_its_share_of_training():
    regrets = []
    for seed in range(3):
        study, finished, spent = simulate(POOR, 50, seed)
        assert len(study.trials) == 50 and sum(spent.values()) <= 14.5 * 300
        regrets.append(53 - max(simulated(trial.params, 300) for trial in finished[:2]))
    assert np.median(regrets) < 1.5


def test_a_failed_trial_costs_only_itself():
    study, finished, _ = simulate(POOR, 11, 0, fail={0, 3})
    assert [trial.number for trial in study.trials if trial.state.name == "FAIL"] == [0, 3]
    assert len(study.trials) == 11 and len(finished) == 2


def test_the_file_fixes_and_bounds_values():
    limits = {
        "crop": {"strength": [0.5, 0.7], "p": 1},
        "flip": "fixed",
        "noise": "fixed",
        "rotate": {"strength": [0, 0.3]},
    }
    space = Space(load_protocol(POOR | {"search": limits}))
    sampler = Sampler(space, RUNGS, 0.6, 0, eq)
    study = optuna.create_study(sampler=sampler)
    first, *rest = (space.protocol(study.ask(sampler.distributions).params, "t") for _ in range(20))
    assert first.resolved() == load_protocol(POOR).resolved() and not first.search
    for protocol in rest:
        assert 0.5 <= protocol.strength_of("crop") <= 0.7 and protocol.find("crop")[0].p == 1
        assert (
            protocol.strength_of("flip") == 0.5 and not protocol.find("noise") and protocol.strength_of("rotate") <= 0.3
        )
    assert any(protocol.find("rotate") for protocol in rest)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"crpo": "fixed"}, "search.crpo: .*'crop'"),
        ({"crop": "off"}, "expected 'fixed'"),
        ({"crop": {"strenght": 1}}, "'strength'"),
    ],
)
def test_wrong_bounds(limits, message):
    with pytest.raises(InputError, match=message):
        load_protocol(POOR | {"search": limits})


def test_no_trial_is_spent_on_a_change_that_the_views_do_not_show(tiny):
    space, grey = Space(load_protocol("simclr")), Lab(Settings(**tiny | {"data": noise(100, channels=1)}))
    same, turned = partial(same_views, data=grey.data, size=16), space.origin | {"rot90.strength": 0.7}
    assert space.shown(turned | {"blur.strength": 0.04, "grayscale.strength": 0.9}, same) == turned
    assert space.shown(turned | {"blur.strength": 1.0}, same) == turned | {"blur.strength": 1.0}
    sampler = Sampler(space, RUNGS, 0.6, 0, same)
    study = optuna.create_study(sampler=sampler)
    assert {study.ask(sampler.distributions).params["grayscale.strength"] for _ in range(8)} == {0.2}


def test_a_change_that_shows_only_with_another_or_that_the_bounds_demand_is_kept(tiny):
    same = partial(same_views, data=Lab(Settings(**tiny)).data, size=16)
    grey = Space(
        load_protocol({"name": "grey", "transforms": ["crop", {"grayscale": {"p": 1}}, {"jitter": {"hue": 0.3}}]})
    )
    both = grey.origin | {"grayscale.strength": 0.0, "jitter.p": 0.3}
    assert grey.shown(both, same) == both
    faint = Space(load_protocol(POOR | {"search": {"blur": {"strength": [0.02, 0.04]}}}))
    assert faint.shown(faint.usual, same)["blur.strength"] == 0.02


def test_bounds_that_leave_too_few_protocols_are_named(brief):
    limits = dict.fromkeys(("crop", "flip", "jitter", "vflip", "rot90", "blur", "noise"), "fixed")
    with pytest.raises(InputError, match="only 1 of the 3 protocols"):
        augaudit.search(POOR | {"search": limits}, budget=3, **brief | {"data": noise(100, channels=1)})


def test_importances_find_real_effects_and_rarely_noise():
    rng = np.random.default_rng(0)
    amounts = pd.DataFrame(rng.random((50, 8)) * (rng.random((50, 8)) < 0.5), columns=list("abcdefgh"))
    assert list(importances(amounts, 8 * (amounts["c"] - 0.5).to_numpy() ** 2 + rng.normal(0, 0.3, 50))) == ["c"]
    assert np.mean([bool(importances(amounts, rng.normal(size=50))) for _ in range(100)]) <= 0.08


@pytest.fixture
def brief(tiny, monkeypatch):
    monkeypatch.setattr(searching, "BATCH", 3)
    return tiny | {"steps": 7, "size": 8, "seeds": 1}


def tried(search):
    return search.trials.drop(columns="seconds")


def test_outputs_resuming_and_extending(brief, monkeypatch, undrawn):
    whole = augaudit.search(POOR, budget=5, **brief)
    trials = pd.read_csv("out/trials.csv")
    assert trials["number"].tolist() == list(range(5)) and trials.loc[0, "crop.strength"] == 0.2
    assert set(whole.table.query("stage == 'confirm'")["seed"]) == {1}
    assert whole.table.query("stage == 'explore'")["knn_test"].isna().all()
    assert load_protocol("out/best.yaml").resolved() == load_protocol(POOR).resolved()
    assert whole.finding[0] == "Nothing among 5 protocols clearly beats poor, so best.yaml is poor itself."
    assert len(optuna.load_study(study_name=None, storage="sqlite:///out/study.db").trials) == 5
    assert not list(Path("out").rglob("*.pt"))
    augaudit.run("out/best.yaml", **brief)
    assert Path("out/best.yaml").exists() and Path("out/earlier/1-search/trials.csv").exists()
    assert not Path("out/trials.csv").exists()

    real, calls = Training.learn, []

    def learn(self, views):
        calls.append(1)
        if len(calls) == 9:
            raise KeyboardInterrupt
        return real(self, views)

    monkeypatch.setattr(Training, "learn", learn)
    with pytest.raises(KeyboardInterrupt):
        augaudit.search(POOR, budget=3, **brief | {"out": "broken"})
    assert "not finished" in " ".join(augaudit.rebuild_report("broken").finding)
    augaudit.search(POOR, budget=3, **brief | {"out": "broken"})
    assert tried(augaudit.search(POOR, budget=5, **brief | {"out": "broken"})).equals(tried(whole))


def test_validation_chooses_the_winner_and_the_test_split_only_reports(brief, undrawn):
    search = augaudit.search(POOR, budget=3, **brief)
    confirmed = [entry for entry in search.run.entries if entry.columns["stage"] == "confirm"]
    for entry, (val, test) in zip(confirmed, ("01", "10", "01"), strict=True):
        result = Result.read(Path("out", entry.result))
        result.hits |= {"knn": val * 24, "knn_test": test * 24}
        result.model_copy(update={"knn": 100 * int(val), "knn_test": 100 * int(test)}).write(Path("out", entry.result))
    search = augaudit.rebuild_report(shutil.copytree("out", "copy"))
    assert isinstance(search, Search) and search.finding[0].startswith("best.yaml gains −100.0")
    assert "do not confirm" in search.finding[1]
    assert (
        load_protocol("copy/best.yaml").resolved()
        == load_protocol(search.run.protocols[confirmed[1].protocol]).resolved()
    )


def test_a_diverging_protocol_is_recorded_and_the_search_goes_on(brief, monkeypatch):
    real = Training.learn

    def learn(self, views):
        if self.trial.protocol.name == "trial 1":
            raise TrialError("training diverged")
        return real(self, views)

    monkeypatch.setattr(Training, "learn", learn)
    assert augaudit.search(budget=3, **brief).trials["state"].tolist() == ["complete", "failed", "complete"]


def test_without_labels_it_maximises_the_score(brief):
    search = augaudit.search(budget=3, **brief | {"data": noise(60)})
    assert search.trials["score_step1"].nunique() == 3 and "label-free score" in search.report.read_text()
    assert search.table.query("stage == 'confirm'")["score_test"].notna().all()
    with pytest.raises(InputError, match="knn needs labels"):
        augaudit.search(objective="knn", **brief | {"data": noise(60)})
