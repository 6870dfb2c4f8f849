import pytest
import torch
import torch.nn.functional as F

from augaudit.evaluation.dependence import measure_dependence, modes_above_noise
from augaudit.evaluation.score import explained, halves, probes
from augaudit.evaluation.shortcuts import colour_match


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def related(n, share):
    features = torch.randn(n, 32, dtype=torch.float64)
    return features, share**0.5 * features[:, :4] + (1 - share) ** 0.5 * torch.randn(n, 4)


@pytest.mark.parametrize("images", [8, 40, 400])
def test_unrelated_features_explain_nothing_however_few_the_images(images):
    found = torch.stack([explained(*related(images, 0)).mean() for _ in range(300)])
    assert found.mean().abs() < 3 * found.std() / 300**0.5


@pytest.mark.parametrize("images", [150, 1000])
def test_the_explained_share_and_its_error(images):
    values = torch.stack([explained(*related(images, 0.5)) for _ in range(200)])
    assert values.mean() == pytest.approx(50 / 1.1, abs=2)  # the ridge takes its tenth
    assert 0.9 < values.std(1).mean() / images**0.5 / values.mean(1).std() < 1.5


def stripes(count, tied):
    """Two textures under two tints, which go together or have nothing to do with each other."""
    kind = torch.randint(2, (count,))
    tint = kind if tied else torch.randint(2, (count,))
    wave = 0.1 * torch.sin(1.5 * torch.arange(32.0))
    images = torch.stack([wave.expand(32, 32), wave[:, None].expand(32, 32)])[kind, None] + 0.4
    images = images + 0.2 * F.one_hot(tint, 3)[..., None, None] + 0.03 * torch.randn(count, 3, 32, 32)
    return images, kind[:, None].float(), tint[:, None].float()


@pytest.mark.parametrize("tied", [False, True])
def test_colour_counts_only_where_it_goes_with_texture(tied):
    images, kind, tint = stripes(600, tied)
    probe = probes(images[:400], images[400:])[0]
    by_texture, by_colour = (explained(each[400:], probe).mean() for each in (kind, tint))
    assert by_colour > 60 if tied else by_colour < 2 < by_texture


@pytest.mark.parametrize("channels", [1, 3])
def test_a_half_is_held_against_pixels_that_it_does_not_hold(channels):
    images = torch.rand(60, channels, 32, 32)
    other = torch.cat([images[..., :16], images[..., 16:].flip(0)], dim=3)
    assert torch.equal(halves(images)[0], halves(other)[0])
    before, after = probes(images, images), probes(images, other)
    assert torch.equal(before[1], after[1]) and not torch.allclose(before[0], after[0])


def test_blank_images_and_constant_features_score_zero():
    blank = torch.zeros(8, 3, 32, 32)
    assert not explained(torch.randn(8, 16), probes(blank, blank)[0]).any()
    assert explained(torch.ones(50, 16), related(50, 0)[1]).abs().max() < 1e-9


def test_colour_matching_runs_from_chance_to_certainty():
    own, noise = torch.rand(300, 1, 6), torch.rand(300, 4, 6)
    assert colour_match(noise) == pytest.approx(10, abs=2)
    assert colour_match(own + noise / 100) > 99.9


@pytest.mark.parametrize("shared", [0, 5, 20])
def test_modes_above_noise(shared):
    features = torch.randn(500, 6, 32)
    features[..., :shared] += torch.randn(500, 1, shared)
    assert shared <= modes_above_noise(features, measure_dependence(features, None).spectrum) <= shared + 2
