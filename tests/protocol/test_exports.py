"""Exported code is run, and its views are compared with ours."""

from pathlib import Path

import pytest
import torch
import yaml
from scipy import stats
from torchvision.transforms.v2.functional import to_pil_image

from augaudit import InputError, compile_protocol, export, load_protocol
from augaudit.protocol import presets
from augaudit.protocol.transforms import TRANSFORMS

SIZE, N = 24, 300
CASES = {
    "crop": {"scale": [0.1, 0.5], "ratio": [1.5, 2], "p": 0.7},
    "flip": {"p": 0.8},
    "vflip": {"p": 0.3},
    "rot90": {"turns": [0, 2]},
    "rotate": {"degrees": [10, 60], "p": 0.7},
    "affine": {"degrees": [0, 30], "translate": [0.3, 0], "scale": [0.6, 0.9], "shear": [10, 30]},
    "jitter": {"brightness": [0.5, 1.1], "contrast": 0.3, "saturation": 0.6, "hue": [0, 0.2], "p": 0.8},
    "grayscale": {"strength": 0.4},
    "blur": {"sigma": [5, 30], "p": 0.7},
    "solarize": {"threshold": 0.6, "p": 0.6},
    "posterize": {"bits": 2, "p": 0.6},
    "equalize": {"p": 0.6},
    "noise": {"strength": 0.6, "p": 0.8},
    "erase": {"strength": 0.5, "value": 1, "p": 0.8},
}


def picture(side):
    """Without symmetries, and with some fine detail."""
    y, x = torch.meshgrid(*[torch.linspace(0, 1, side)] * 2, indexing="ij")
    return (255 * torch.stack([x, 0.8 * y**2, 0.4 + 0.3 * torch.sin(9 * x + 4 * y)])).round().byte()


def theirs(protocol, to, image, size=SIZE):
    """A list of batches, one for each of the protocol's views."""
    names = {}
    exec(export(protocol, to, size), names)
    torch.manual_seed(0)
    if to == "kornia":
        return names["transform"](image.expand(N, -1, -1, -1) / 255)
    image = to_pil_image(image)
    return [torch.stack(views) for views in zip(*(names["transform"](image) for _ in range(N)), strict=True)]


def summary(views):
    """For each view, the means of its quarters by channel, and its roughness each way."""
    quarters = torch.nn.functional.adaptive_avg_pool2d(views, 2).flatten(1)
    return torch.cat([quarters, *(views.diff(dim=axis).abs().mean((1, 2, 3))[:, None] for axis in (2, 3))], 1).numpy()


def alike(ours, other, slack=0.006):
    """No summary is shifted either way, beyond rounding to bytes."""
    pairs = list(zip(summary(ours).T, summary(other).T, strict=True))
    tests = [stats.ks_2samp(x + slack, y, "greater", "asymp") for a, b in pairs for x, y in ((a, b), (b, a))]
    return ours.shape[1:] == other.shape[1:] and min(test.pvalue for test in tests) > 1e-4


@pytest.mark.parametrize("to", ["torchvision", "kornia"])
@pytest.mark.parametrize("name", [name for name, known in TRANSFORMS.items() if known.built_in()])
def test_each_transform(name, to):
    protocol, image = {"transforms": [{name: CASES[name]}]}, picture(SIZE)
    if (name, to) == ("erase", "kornia"):
        with pytest.raises(InputError, match="erase: its RandomErasing"):
            export(protocol, to)
        return
    ours = compile_protocol(protocol, SIZE, seed=0).draw(image[None], 2 * N)[0]
    if name == "jitter":  # a batch shares the order of its four steps, so take many batches
        ours = torch.cat([compile_protocol(protocol, SIZE, seed).draw(image[None], 10)[0] for seed in range(60)])
    exported = torch.cat(theirs(protocol, to, image))
    assert alike(ours, exported, 0.02 if name in ("jitter", "posterize") else 0.006)
    assert not alike(image.expand(N, -1, -1, -1) / 255, exported)


@pytest.mark.parametrize("to", ["torchvision", "kornia"])
def test_kinds_of_view_keep_their_counts_sizes_and_distributions(to):
    protocol, image = load_protocol("dino"), picture(40)
    protocol.views[2].count = 2
    ours = compile_protocol(protocol, 28, seed=0).recipe(image.expand(N, -1, -1, -1))
    exported = theirs(protocol, to, image, 28)
    assert [view.shape[-1] for view in exported] == [28, 28, 12, 12]
    assert all(alike(a, b, 0.02) for a, b in zip(ours, exported, strict=True))


@pytest.mark.parametrize("name", presets())
def test_presets_go_to_solo_learn_and_back(name):
    Path("theirs.yaml").write_text(export(name, "solo-learn"))
    for ours, back in zip(load_protocol(name).kinds, load_protocol("theirs.yaml").kinds, strict=True):
        assert (ours.size, ours.count) == (back.size, back.count)
        for a, b in zip(*(sorted(kind.active, key=lambda step: step.name) for kind in (ours, back)), strict=True):
            assert a.name == b.name
            assert all(value == pytest.approx(b.resolved()[key], 1e-3) for key, value in a.resolved().items() if value)


def test_solo_learns_keys():
    assert yaml.safe_load(export("simclr", "solo-learn", 32)) == [
        {
            "rrc": {"enabled": True, "crop_min_scale": 0.08, "crop_max_scale": 1.0},
            "color_jitter": {"prob": 0.8, "brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1},
            "grayscale": {"prob": 0.2},
            **{key: {"prob": 0.0} for key in ("gaussian_blur", "solarization", "equalization")},
            "horizontal_flip": {"prob": 0.5},
            "crop_size": 32,
            "num_crops": 2,
        }
    ]


def test_solo_learns_blur_is_in_pixels_of_its_own_views():
    Path("s.yaml").write_text(
        "- rrc: {enabled: False}\n  gaussian_blur: {prob: 0.5}\n  crop_size: 32\n  num_crops: 2\n"
    )
    (blur,) = load_protocol("s.yaml").transforms
    assert (blur.sigma, blur.p) == ((0.7, 14), 0.5)


def test_a_wrong_solo_learn_file_gets_every_error():
    Path("s.yaml").write_text(
        "- rrc:\n    enabled: True\n  greyscale:\n    prob: 0.2\n  crop_size: big\n  num_crops: 2\n"
    )
    with pytest.raises(InputError, match=r"(?s)s.yaml:3: .*did you mean 'grayscale'.*s.yaml:5: \[0\].crop_size"):
        load_protocol("s.yaml")


@pytest.mark.parametrize(
    ("transforms", "to", "message"),
    [
        (["crop", "vflip", "noise"], "solo-learn", "(?s)vflip: it has no such.*noise: it has no such"),
        (["grayscale", "jitter"], "solo-learn", "color_jitter before grayscale"),
        (["jitter", "jitter"], "solo-learn", "each transform once"),
        ([{"crop": {"p": 0.5}}], "solo-learn", "crops every view"),
        ([{"blur": {"strength": 1}}], "solo-learn", "always 0.1 to 2 px"),
        ([{"solarize": {"threshold": 0.7}}], "solo-learn", "always 0.5"),
        ([{"jitter": {"hue": [0, 0.1]}}], "solo-learn", "both ways"),
        (["blur", "crop"], "torchvision", "blur: .*after the crop"),
        ([{"crop": {"scale": [0, 0]}}], "kornia", "whole image"),
        ([], "korina", "did you mean 'kornia'"),
    ],
)
def test_what_a_target_cannot_express_is_named(transforms, to, message):
    with pytest.raises(InputError, match=message):
        export({"transforms": transforms}, to)


def test_names_stay_comments():
    text = export({"name": "coding: x\nraise SystemExit", "source": "a\rraise SystemExit", "transforms": []})
    exec(compile(text.encode(), "exported", "exec"), names := {})
    assert len(names["views"]) == 2 and "raise SystemExit" in text
