import pytest
import torch
import torch.nn.functional as F

from augaudit.trial import winograd
from augaudit.trial.network import Backbone
from augaudit.trial.profiles import PROFILES


@pytest.fixture
def backbone():
    torch.manual_seed(0)
    backbone = Backbone(PROFILES["quick"].architecture).to(memory_format=torch.channels_last)
    backbone.fit_stem(torch.randn(8, 3, 32, 32))
    for name, weight in backbone.named_parameters():
        if name.endswith("bn2.weight"):  # at 0 they would hide the convolutions
            torch.nn.init.ones_(weight)
    return backbone


def test_features_and_gradients_are_those_of_plain_convolutions(backbone, monkeypatch):
    images, target, calls = torch.randn(6, 3, 32, 32), torch.randn(6, 128), []

    def passes():
        features = backbone(images)
        trained = [weight for weight in backbone.parameters() if weight.requires_grad]
        return features, torch.cat([each.flatten() for each in torch.autograd.grad(features, trained, target)])

    through = winograd.through
    monkeypatch.setattr(winograd, "through", lambda x, blocks: calls.append(len(blocks)) or through(x, blocks))
    fast = passes()
    monkeypatch.setattr(winograd, "suits", lambda x, blocks: False)
    for ours, plain in zip(fast, passes(), strict=True):
        assert (ours - plain).norm() < 1e-2 * plain.norm()
    assert calls == [7]


def test_half_of_the_stem_gives_all_of_it(backbone):
    images = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(backbone._whiten(images), F.avg_pool2d(backbone.conv1(images).relu(), 4, 2, 1))
