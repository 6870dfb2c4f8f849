import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.special import eval_hermitenorm
from torch import nn

from augaudit.evaluation.dependence import measure_dependence
from augaudit.hfmca import FMCALoss, HFMCALoss, cost, cost_gradient, decompose, joint_moment, leak_free_spectrum


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def related(n=500, k=5, other=4):
    f = torch.randn(n, k, dtype=torch.float64)
    return f, f @ torch.randn(k, other, dtype=torch.float64) / 2 + torch.randn(n, other)


def shared_and_private(share, n, views, k):
    return share**0.5 * torch.randn(n, 1, k) + (1 - share) ** 0.5 * torch.randn(n, views, k)


def test_trained_fmca_finds_the_hermite_polynomials_of_a_gaussian_pair():
    rho, k = 0.8, 4

    def sample(n):
        x = torch.randn(n, 1)
        return x, rho * x + math.sqrt(1 - rho**2) * torch.randn(n, 1)

    f, g = (
        nn.Sequential(nn.Linear(1, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, k)) for _ in range(2)
    )
    loss, optimiser = FMCALoss(k, lam=1e-4), torch.optim.Adam([*f.parameters(), *g.parameters()], 0.01)
    for _ in range(400):
        x, y = sample(2000)
        optimiser.zero_grad()
        loss(f(x), g(y)).backward()
        optimiser.step()
    with torch.no_grad():
        x, y = sample(100_000)
        modes = decompose(joint_moment(f(x), g(y)), k)
        assert modes.spectrum.tolist() == pytest.approx([rho ** (2 * order) for order in range(k)], abs=0.03)
        for order in range(k):
            hermite = torch.tensor(eval_hermitenorm(order, x[:, 0].double().numpy())) / math.sqrt(math.factorial(order))
            assert abs((modes.phi(f(x))[:, order] * hermite).mean()) > 0.95


def test_a_discrete_table_gives_its_singular_values_and_its_density_ratio():
    counts = torch.randint(1, 30, (4, 5))
    cells = torch.arange(20).repeat_interleave(counts.flatten())
    modes = decompose(joint_moment(F.one_hot(cells // 5).double(), F.one_hot(cells % 5).double()), 4)
    p = counts.double() / counts.sum()
    product = p.sum(1, keepdim=True) * p.sum(0)
    torch.testing.assert_close(modes.spectrum, torch.linalg.svdvals(p / product.sqrt()) ** 2)
    torch.testing.assert_close(modes.density_ratio(torch.eye(4), torch.eye(5)), p / product)


def test_the_cost_is_the_sum_over_the_spectrum_and_ignores_linear_maps():
    f, g = related()
    joint = joint_moment(f, g)
    torch.testing.assert_close(cost(joint, 5), (1 - decompose(joint, 5).spectrum).log().sum())
    mapped = joint_moment(f @ torch.randn(5, 5).double(), g @ torch.randn(4, 4).double())
    torch.testing.assert_close(cost(mapped, 5), cost(joint, 5))


def test_without_the_filter_the_gradient_is_that_of_the_log_determinants():
    f, g = (each.requires_grad_() for each in related())
    joint = joint_moment(f, g) + 0.1 * torch.eye(9, dtype=torch.float64)
    plain = joint.logdet() - joint[:5, :5].logdet() - joint[5:, 5:].logdet()
    ours = FMCALoss(5, 4, lam=0.1, beta=0)(f, g)
    assert ours.item() == pytest.approx(plain.item())
    torch.testing.assert_close(torch.autograd.grad(ours, (f, g)), torch.autograd.grad(plain, (f, g)))


def test_the_filter_averages_with_bias_correction_and_reports_the_true_cost():
    loss, first, (f, g) = FMCALoss(5, 4, lam=0.1, beta=0.5), related(), related()
    loss(*first)
    value, joint = loss(f.requires_grad_(), g), joint_moment(f, g)
    assert value.item() == pytest.approx(cost(joint, 5, 0.1).item())
    gradient = cost_gradient((joint_moment(*first) + 2 * joint.detach()) / 3, 5, 0.1)
    expected = torch.autograd.grad((gradient * joint).sum(), f)
    torch.testing.assert_close(torch.autograd.grad(value, f), expected, atol=1e-7, rtol=1e-4)


def test_normalised_features_are_orthonormal_with_a_diagonal_cross_moment():
    f, g = related(other=5)
    modes = decompose(joint_moment(f, g), 5)
    eye, cross = torch.eye(5).double(), modes.spectrum.sqrt().diag()
    expected = torch.cat([torch.cat([eye, cross], 1), torch.cat([cross, eye], 1)])
    torch.testing.assert_close(joint_moment(modes.phi(f), modes.psi(g)), expected)


@pytest.mark.parametrize(("share", "expected"), [(0, -15.08), (0.5, -103.8)])
def test_an_averaging_head_finds_dependence_where_the_leak_free_spectrum_finds_the_truth(share, expected):
    loss = HFMCALoss(128, 9, lam=0).eval()  # a new head is the views' mean
    found = measure_dependence(shared_and_private(share, 12_000, 9, 128), loss)
    assert found.cost == pytest.approx(expected, rel=0.01)
    assert found.floor == pytest.approx(-15.08, rel=0.01)
    assert np.mean(found.spectrum) == pytest.approx(share, abs=0.005)
    assert np.mean(found.paper_spectrum) == pytest.approx(share + (1 - share) / 9, abs=0.005)


def test_few_images_with_many_views_show_no_dependence_that_is_not_there():
    spectrum = leak_free_spectrum(shared_and_private(0, 15, 500, 128) + 3)
    assert abs(spectrum.sum()) < 0.05 and spectrum.min() < 0 < spectrum.max()


def test_dead_features_count_as_zero():
    features = torch.cat([shared_and_private(0.5, 4000, 4, 3), torch.ones(4000, 4, 5)], dim=2)
    assert leak_free_spectrum(features).tolist() == pytest.approx([0.5] * 3 + [0] * 5, abs=0.03)
    assert leak_free_spectrum(torch.ones(10, 4, 5)).tolist() == [0] * 5


def test_moments_keep_their_precision_under_autocast():
    f, g = (each.float() for each in related())
    with torch.autocast("cpu"):
        joint = joint_moment(f, g)
    assert torch.equal(joint, joint_moment(f, g))


def test_the_head_learns_from_each_view_in_its_place():
    loss, features = HFMCALoss(8, 3, skip=False), shared_and_private(0.5, 64, 3, 8)
    assert loss(features) != loss(features.flip(1))
    loss(features).backward()
    assert all(weight.grad.abs().sum() > 0 for weight in loss.parameters())
