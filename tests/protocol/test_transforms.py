"""Each transform against torchvision, applied image by image: its pixels, and the distribution of its parameters."""

import itertools

import kornia
import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional as tv

from augaudit import compile_protocol
from augaudit.protocol import kernels
from augaudit.protocol.pipeline import send
from augaudit.protocol.transforms import TRANSFORMS, Frame
from augaudit.protocol.transforms.geometry import affine_matrices

BILINEAR = InterpolationMode.BILINEAR
N = 3000


def pictures(n=8, channels=3, height=32, width=32):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (n, channels, height, width), generator=generator) / 255


def drawn(name, n=8, height=32, width=32, size=32, **parameters):
    transform = TRANSFORMS[name](**parameters)
    return transform, transform.draw(np.random.default_rng(0), Frame(height, width, np.full(n, width / height), size))


def applied(transform, images, draws):
    return transform.apply(images.clone(), **{key: send(value, images.device) for key, value in draws.items()})


def one(name, size=32, **parameters):
    return compile_protocol({"transforms": [{name: parameters}]}, size, seed=0)


def assert_same(ours, theirs, tolerance=1e-4):
    torch.testing.assert_close(ours, torch.stack(list(theirs)), atol=tolerance, rtol=0)


def assert_alike(ours, theirs):
    assert stats.ks_2samp(np.ravel(ours), np.ravel(theirs)).pvalue > 1e-3


def reference(transform, height=32, width=32):
    torch.manual_seed(0)
    return [transform.make_params([torch.zeros(3, height, width)]) for _ in range(N)]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_strength_zero_is_the_identity_and_one_is_not(name, channels):
    images = pictures(32, channels) * 0.9
    assert torch.equal(one(name, strength=0)(images), images)
    assert torch.equal(one(name, strength=1, p=0)(images), images)
    views = one(name, strength=1)(images)
    assert views.shape == images.shape and views.min() >= 0 and views.max() <= 1
    assert torch.equal(views, images) == (name == "grayscale" and channels == 1)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_p_is_drawn_for_each_image(name):
    images = pictures(1, height=16, width=16).expand(N, -1, -1, -1) ** 2
    parameters = {"rot90": {"turns": [1, 3]}, "blur": {"sigma": 10}}.get(name, {"strength": 1})
    changed = (one(name, 16, p=0.3, **parameters)(images) != images).flatten(1).any(1)
    assert changed.float().mean() == pytest.approx(0.3, abs=0.035)


@pytest.mark.parametrize(("height", "width", "size"), [(32, 32, 32), (256, 256, 32), (45, 70, 24), (20, 20, 48)])
def test_crop_pixels(height, width, size):
    images = pictures(16, 3, height, width)
    crop, draws = drawn("crop", 16, height, width, size, strength=1)
    boxes = draws["boxes"].astype(int).tolist()
    theirs = (tv.resized_crop(x, *box, [size, size], antialias=True) for x, box in zip(images, boxes, strict=True))
    assert_same(applied(crop, images, draws), theirs)


@pytest.mark.parametrize(("height", "width", "scale"), [(32, 32, (0.08, 1)), (40, 90, (0.2, 1)), (90, 40, (0.7, 1))])
def test_crop_distribution(height, width, scale):
    _, draws = drawn("crop", N, height, width, scale=scale)
    theirs = reference(v2.RandomResizedCrop(32, scale), height, width)
    for ours, key in zip(draws["boxes"].T, ("top", "left", "height", "width"), strict=True):
        assert_alike(ours, [each[key] for each in theirs])


def test_the_smallest_crop_is_one_pixel_not_the_whole_image():
    views = one("crop", scale=[0, 0])(pictures())
    assert (views.amax((2, 3)) - views.amin((2, 3))).max() < 1e-6


def test_a_photograph_stored_as_a_square_is_cropped_in_its_true_shape():
    frame = Frame(200, 200, np.full(N, 2.0), 32)
    boxes = TRANSFORMS["crop"](scale=[0.1, 0.3], ratio=[1, 1]).draw(np.random.default_rng(0), frame)["boxes"]
    assert np.allclose(boxes[:, 2] / boxes[:, 3], 2, atol=0.05)


@pytest.mark.parametrize(
    ("name", "parameters", "theirs", "tolerance"),
    [
        ("flip", {"p": 1}, tv.horizontal_flip, 0),
        ("vflip", {"p": 1}, tv.vertical_flip, 0),
        ("rot90", {"turns": 1}, lambda x: tv.rotate(x, 90), 0),
        ("rot90", {"turns": 3}, lambda x: tv.rotate(x, 270), 0),
        ("grayscale", {"strength": 1}, lambda x: tv.rgb_to_grayscale(x, 3), 2e-4),
        ("solarize", {"threshold": 0.5}, lambda x: tv.solarize(x, 0.5), 1e-6),
        ("solarize", {"strength": 0.25}, lambda x: tv.solarize(x, 0.75), 1e-6),
        ("posterize", {"bits": 3}, lambda x: tv.posterize((255 * x).round().byte(), 3) / 255, 1e-6),
        ("equalize", {"p": 1}, lambda x: tv.equalize((255 * x).round().byte()) / 255, 1e-6),
        ("rotate", {"degrees": [25, 25], "edges": "black"}, lambda x: tv.rotate(x, 25, BILINEAR), 1e-4),
    ],
)
def test_pixels_of_transforms_with_fixed_parameters(name, parameters, theirs, tolerance):
    images = (255 * pictures() ** 2).round() / 255
    assert_same(one(name, **parameters)(images), map(theirs, images), tolerance)


def test_rotation_reflects_at_the_edges():
    images = pictures()
    mirrored = np.pad(images, [(0, 0), (0, 0), (16, 16), (16, 16)], "symmetric")
    theirs = tv.center_crop(tv.rotate(torch.tensor(mirrored), 40, BILINEAR), 32)
    assert_same(one("rotate", degrees=[40, 40])(images), theirs)


def test_rotation_distribution():
    theta = drawn("rotate", N, strength=0.5)[1]["theta"]
    theirs = [each["angle"] for each in reference(v2.RandomRotation(90))]
    assert_alike(np.degrees(np.arctan2(theta[:, 1, 0], theta[:, 0, 0])), theirs)


def test_quarter_turns_are_uniform():
    assert stats.chisquare(np.bincount(drawn("rot90", N)[1]["turns"], minlength=4)).pvalue > 1e-3


def test_affine_pixels():
    images, affine = pictures(1), TRANSFORMS["affine"](edges="black")
    theta = affine_matrices(32, np.array([20.0]), np.array([1.2]), np.array([15.0]), np.array([[3, -2]]))
    assert_same(applied(affine, images, {"theta": theta}), tv.affine(images, 20, [3, -2], 1.2, [15, 0], BILINEAR))


def test_affine_distribution():
    natives = {"degrees": 30, "translate": (0.25, 0.1), "scale": (0.6, 1.4), "shear": 20}
    theirs = reference(v2.RandomAffine(**natives))
    angle, shift, zoom, shear = (
        np.array([each[key] for each in theirs]) for key in ("angle", "translate", "scale", "shear")
    )
    expected, theta = affine_matrices(32, angle, zoom, shear[:, 0], shift), drawn("affine", N, **natives)[1]["theta"]
    for row, column in itertools.product(range(2), range(3)):
        assert_alike(theta[:, row, column], expected[:, row, column])


@pytest.mark.parametrize("channels", [1, 3])
def test_jitter_pixels_in_every_order(channels):
    images = pictures(channels=channels)
    jitter, draws = drawn("jitter", strength=1)
    for order in itertools.permutations(draws["order"]):
        theirs = list(images)
        for step in order:
            adjust = getattr(tv, f"adjust_{step}")
            theirs = [adjust(x, float(factor)) for x, factor in zip(theirs, draws[step].ravel(), strict=True)]
        assert_same(applied(jitter, images, draws | {"order": order}), theirs, 1e-3)


def test_jitter_distribution():
    _, draws = drawn("jitter", N, strength=0.5)
    theirs = reference(v2.ColorJitter(0.4, 0.4, 0.4, 0.1))
    for step in draws["order"]:
        assert_alike(draws[step], [each[f"{step}_factor"] for each in theirs])
    rng, frame = np.random.default_rng(0), Frame(8, 8, np.ones(1), 8)
    assert len({tuple(TRANSFORMS["jitter"]().draw(rng, frame)["order"]) for _ in range(300)}) == 24


def test_blur_pixels_and_distribution():
    images = pictures(4, 3, 224, 224)
    blur, draws = drawn("blur", 4, 224, 224, sigma=[0.1, 2], kernel_size=23)
    theirs = (tv.gaussian_blur(x, 23, float(sigma)) for x, sigma in zip(images, draws["sigma"], strict=True))
    assert_same(applied(blur, images, draws), theirs)
    sigmas = [each["sigma"][0] for each in reference(v2.GaussianBlur(23, (0.1, 2)))]
    assert_alike(drawn("blur", N, 224, 224, strength=0.2)[1]["sigma"], sigmas)


def test_blur_means_the_same_at_any_size():
    image = kernels.resize(pictures(1, 3, 14, 14), 448)
    large, small = (one("blur", size, sigma=8)(image) for size in (224, 56))
    change = (small - kernels.resize(image, 56)).abs().mean()
    assert (kernels.resize(large, 56) - small).abs().mean() < change / 20


def test_noise_matches_torchvision_and_draws_a_deviation_for_each_view():
    grey = torch.full((N, 1, 32, 32), 0.5)
    torch.manual_seed(0)
    assert_alike(one("noise", sigma=0.4)(grey[:4]), tv.gaussian_noise(grey[:4], sigma=0.4))
    assert stats.kstest(one("noise", strength=0.2)(grey).std((1, 2, 3)), "uniform", (0, 0.1)).statistic < 0.04


def test_erase_pixels_and_distribution():
    images = pictures()
    erase, draws = drawn("erase", value=0.5)
    boxes = draws["boxes"].astype(int).tolist()
    theirs = (tv.erase(x, *box, torch.tensor(0.5)) for x, box in zip(images, boxes, strict=True))
    assert_same(applied(erase, images, draws), theirs, 0)
    theirs = reference(v2.RandomErasing(1, (0.02, 0.5), (0.3, 1.5)))
    for ours, key in zip(drawn("erase", N, scale=[0.02, 0.5], ratio=[0.3, 1.5])[1]["boxes"].T, "ijhw", strict=True):
        assert_alike(ours, [each[key] for each in theirs])


def test_our_kernels_give_what_the_kornia_kernels_they_replace_give():
    images, amount, enhance = pictures(), torch.linspace(0.2, 1.8, 8), kornia.enhance
    images[0], images[1, 1:] = 0.5, images[1, 1]  # no chroma; and equal green and blue
    factor = amount.view(-1, 1, 1, 1)
    hue = enhance.adjust_hue(images, (amount - 1) * torch.pi)
    assert_same(kernels.shift_hue_(images.clone(), (factor - 1) / 2), hue)
    saturation = enhance.adjust_saturation_with_gray_subtraction(images, amount)
    assert_same(kernels.blend_(images.clone(), kernels.grey(images), factor), saturation)
    assert_same(kernels.solarize_(images.clone(), 0.5), enhance.solarize(images, 0.5))
    blurred = kornia.filters.gaussian_blur2d(images, 9, amount[:, None].expand(-1, 2))
    assert_same(kernels.gaussian_blur(images, amount, 4), blurred)
    cropped = kornia.geometry.resize(images[..., 3:20, 5:25], (32, 32), align_corners=False)
    assert_same(kernels.resized_crop(images, torch.tensor([[3.0, 5, 17, 20]]).expand(8, -1), 32), cropped)
