from dataclasses import replace
from pathlib import Path

import pytest
import torch

import augaudit
from augaudit.data.generated import textures
from augaudit.protocol import Views
from augaudit.protocol.transforms import TRANSFORMS
from augaudit.settings import METHODS
from augaudit.trial import graphs
from augaudit.trial.feed import Feed
from augaudit.trial.network import Network
from augaudit.trial.profiles import Architecture, fit_profile
from augaudit.trial.runner import Job, Runner
from augaudit.trial.spec import Trial
from augaudit.trial.train import Training, initial_encoder

pytestmark = pytest.mark.cuda
CUDA = torch.device("cuda", 0)


@pytest.fixture(scope="module")
def data():
    return augaudit.load_data(textures(2000))


def trial_on(data, name, steps):
    return Trial(
        augaudit.load_protocol("byol"), data.about.fingerprint, fit_profile(name, data, steps=steps), 0, "cuda", True
    )


@pytest.mark.parametrize("name", sorted(set(TRANSFORMS) - {"noise"}))
def test_a_gpu_draws_the_views_that_a_cpu_draws(name):
    images = torch.randint(256, (16, 3, 32, 32), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    cpu, gpu = (augaudit.compile_protocol({"transforms": [name]}, seed=0)(images.to(at)).cpu() for at in ("cpu", CUDA))
    assert ((cpu - gpu).abs() > 2e-3).float().mean() < 0.01


@pytest.mark.parametrize("name", ["quick", "standard", "paper"])
@pytest.mark.parametrize("resident", [True, False])
def test_a_step_never_makes_the_host_wait(data, name, resident):
    trial, feed = trial_on(data, name, 10), Feed(data, CUDA)
    feed.resident, feed.block = feed.resident if resident else None, 1
    training = Training(trial, initial_encoder(trial, Feed(data, CUDA), data.about).train(), feed)
    batches = feed.batches(Views(trial.protocol, 32), trial.profile.views, trial.profile.batch, 0, 0)
    training.learn(next(batches))
    torch.cuda.set_sync_debug_mode("error")
    try:
        low = training.learn(next(batches))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert low.isfinite().all()


def test_one_graph_serves_every_trial_and_gives_the_plain_gradient():
    views, captured = torch.rand(32, 3, 32, 32, device=CUDA), []
    for _ in range(2):
        plain, other = (Network(Architecture()).to(CUDA) for _ in range(2))
        other.load_state_dict(plain.state_dict())
        captured.append(graphs.graphed(other, "test", views.shape))
        for network in (plain, captured[-1]):
            network(views).square().mean().backward()
        gradients = [network.backbone.conv1.weight.grad.flatten() for network in (plain, captured[-1])]
        assert torch.cosine_similarity(*gradients, dim=0) > 0.99
    assert captured[0] is captured[1]


@pytest.mark.parametrize("name", ["quick", "standard", "paper"])
def test_training_learns_and_resumes(data, name):
    runner, job = Runner(data, CUDA), Job(trial_on(data, name, 400), Path("trial"))
    runner.run(replace(job, stop=200))
    result = runner.run(job)
    assert result.knn > result.knn_untrained + 10 and result.cost < result.floor


@pytest.mark.parametrize("method", METHODS[1:])
def test_rivals_learn(method):
    pytest.importorskip("lightly")
    (row,) = augaudit.run(method=method, profile="quick").table.itertuples()
    assert row.knn > row.knn_untrained + 5


def test_workers_share_the_gpus():
    audit = augaudit.run("simclr", "identity", steps=20, workers=2)
    assert set(audit.table["status"]) == {"ok"} and set(audit.table["profile"]) == {"standard"}
