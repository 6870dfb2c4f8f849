from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import noise

import augaudit
from augaudit import InputError, load_data, load_encoder, load_protocol
from augaudit.data import Split
from augaudit.evaluation.knn import knn_ranks
from augaudit.protocol import Views
from augaudit.trial import profiles, train
from augaudit.trial.feed import Feed
from augaudit.trial.optim import NEWTON_STEPS, Muon
from augaudit.trial.profiles import fit_profile
from augaudit.trial.runner import CHECKPOINT, ENCODER, Job, Runner
from augaudit.trial.spec import Trial
from augaudit.trial.train import Training, initial_encoder

CPU = torch.device("cpu")
TIMES = {"seconds", "train_seconds"}


@pytest.fixture
def data(tiny):
    return load_data(tiny["data"])


def trial_on(data, name="quick", steps=None, protocol="simclr", **changes):
    profile = replace(fit_profile(name, data, 16, steps), **changes)
    return Trial(load_protocol(protocol), data.about.fingerprint, profile, seed=0)


def weights(folder):
    return load_encoder(Path(folder, ENCODER)).state_dict()


def test_the_paper_profile_has_the_papers_settings():
    data = load_data(noise(1100, 4, 1))
    paper = fit_profile("paper", data)
    assert (paper.views, paper.architecture.features, paper.batch, paper.lam, paper.size) == (9, 128, 64, 0.1, 32)
    assert (paper.optimiser, paper.lr, paper.steps) == ("sgd", 0.06, 20 * (660 // 64))
    assert fit_profile("paper", data, epochs=2).steps == 20


@pytest.mark.parametrize(("side", "size"), [(28, 28), (200, 96)])
def test_standard_takes_the_images_size_up_to_96(side, size):
    assert fit_profile("standard", load_data(noise(20, side, 1))).size == size


@pytest.mark.parametrize("name", ["standard", "paper"])
def test_full_width_profiles_run_on_a_cpu(name, monkeypatch, undrawn):
    monkeypatch.setitem(profiles.PROFILES, name, replace(profiles.PROFILES[name], measured_views=128))
    audit = augaudit.run(data=noise(20, 8), labels=[0, 1] * 10, profile=name, steps=2, size=8, device="cpu")
    row = audit.table.iloc[0]
    assert row["status"] == "ok" and np.isfinite(row[["cost", "floor", "dependence", "knn"]].astype(float)).all()
    assert ("knn_test" in row) == (name == "paper")
    assert sum(weight.numel() for weight in audit.encoder().network.backbone.parameters()) == 11_168_832


@pytest.mark.parametrize("name", ["quick", "standard", "paper"])
def test_a_step_stays_on_its_device_and_never_reads_a_value_back(data, name):
    """On the meta device a stray CPU tensor, or any question about a value, raises."""
    trial = trial_on(data, name, protocol="dino", batch=8)
    encoder, feed = initial_encoder(trial, Feed(data, CPU), data.about), Feed(data, torch.device("meta"))
    training = Training(trial, encoder.to("meta").train(), feed)
    batches = feed.batches(Views(trial.protocol, 16), trial.profile.views, 8, seed=0, start=0)
    assert training.learn(next(batches)).is_meta and training.step == 1


def test_an_epoch_visits_each_training_image_once_and_no_other(data):
    batches = Feed(data, CPU).batches(Views(load_protocol("identity"), 16), 1, 24, seed=0, start=0)
    epochs = [
        [(255 * view).round().byte().numpy().tobytes() for _ in range(3) for view in next(batches)] for _ in range(2)
    ]
    assert sorted(epochs[0]) == sorted(image.tobytes() for image in data.images(data.train)) == sorted(epochs[1])
    assert epochs[0] != epochs[1]


def test_labels_and_held_out_images_never_reach_the_encoder(data):
    Runner(data, CPU).run(Job(trial_on(data), Path("a")))
    pixels = data.pixels.copy()
    pixels[[*data.val.rows, *data.test.rows]] = 7
    other = replace(
        data, pixels=pixels, train=Split(data.train.rows, data.train.labels[::-1].copy(), data.train.groups)
    )
    Runner(other, CPU).run(Job(trial_on(data), Path("b")))
    torch.testing.assert_close(weights("a"), weights("b"), atol=0, rtol=0)


def test_measures_come_from_validation_and_leave_the_test_split_unread(data):
    def result(blank):
        pixels = data.pixels.copy()
        pixels[blank] = 7
        return Runner(replace(data, pixels=pixels), CPU).run(Job(trial_on(data), Path("a"))).model_dump(exclude=TIMES)

    whole = result([])
    assert result(data.test.rows) == whole
    assert result(data.val.rows)["dependence"] < whole["dependence"] / 2


@pytest.mark.parametrize(("name", "bfloat16"), [("quick", False), ("quick", True), ("paper", False)])
def test_an_interrupted_or_paused_trial_ends_as_an_unbroken_one(data, monkeypatch, name, bfloat16):
    narrow = {"architecture": profiles.PROFILES["quick"].architecture, "batch": 8, "measured_views": 256}
    trial = replace(trial_on(data, name, steps=8, **narrow), bfloat16=bfloat16)
    monkeypatch.setattr(train, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(train, "POINTS", 2)
    runner, heard = Runner(data, CPU), []
    whole = runner.run(Job(trial, Path("whole")))

    def interrupt(steps):
        heard.append(steps)
        if sum(heard) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.run(Job(trial, Path("broken")), interrupt)
    heard.clear()
    assert runner.run(Job(trial, Path("broken"), stop=5), heard.append).steps == 5
    assert heard == [-2, 1, 1, 1]
    assert runner.run(Job(trial, Path("broken"))).model_dump(exclude=TIMES) == whole.model_dump(exclude=TIMES)
    assert not Path("broken", CHECKPOINT).exists()


def test_muon_is_torchs_muon_for_matrices():
    torch.manual_seed(0)
    start, gradients = torch.randn(2, 24, 16), torch.randn(3, 2, 24, 16)
    ours, theirs = ([weight.clone().requires_grad_() for weight in start] for _ in range(2))
    muon = Muon(ours, 0.05, 0.1, torch.float32)
    reference = torch.optim.Muon(theirs, 0.05, 0.1, muon.defaults["momentum"], ns_steps=NEWTON_STEPS)
    for step in gradients:
        for optimiser, pair in ((muon, ours), (reference, theirs)):
            pair[0].grad, pair[1].grad = step.clone()
            optimiser.step()
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0)


def test_a_loaded_encoder_reproduces_the_reported_knn(tiny, data, undrawn):
    row = augaudit.run(**tiny | {"size": 12}).table.iloc[0]
    encoder = load_encoder(Path("out", row["encoder"]))
    for figure, embed in (("knn", encoder), ("knn_eigen", encoder.eigenfunctions)):
        bank, queries = (embed(torch.tensor(data.images(split))) for split in (data.train, data.val))
        ranks = knn_ranks(bank, torch.tensor(data.train.labels), queries, torch.tensor(data.val.labels))
        assert 100 * (ranks == 0).double().mean() == pytest.approx(row[figure])


def test_eigenfunctions_are_orthonormal_and_the_density_ratio_finds_an_images_views(tiny, undrawn):
    tiny["data"] = noise(1000, 8)
    data = load_data(tiny["data"])
    profiles.PROFILES["quick"] = replace(profiles.PROFILES["quick"], basis_images=None)
    encoder, images = augaudit.run("identity", **tiny).encoder(), torch.tensor(data.images(data.train))
    phi = encoder.eigenfunctions(images)[:, :20]
    torch.testing.assert_close(phi.T @ phi / len(phi), torch.eye(20), atol=0.01, rtol=0)
    views = images[:10, None].expand(-1, encoder.config["profile"]["views"], -1, -1, -1)
    assert encoder.density_ratio(images[:10], views).argmax(1).tolist() == list(range(10))


def test_an_encoder_prepares_deep_images_as_loading_did(tiny, undrawn):
    raw = np.random.default_rng(0).integers(100, 900, (30, 5, 16, 16), dtype=np.uint16)
    encoder = augaudit.run(**tiny | {"data": raw, "channels": [4, 1]}).encoder()
    loaded = torch.tensor(load_data(raw, channels=[4, 1]).pixels)
    assert torch.equal(encoder(torch.from_numpy(raw)), encoder(loaded))


def test_another_file_is_no_encoder():
    Path("x").write_text("no")
    with pytest.raises(InputError, match="not an encoder"):
        load_encoder("x")
