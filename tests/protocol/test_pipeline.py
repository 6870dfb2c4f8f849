import numpy as np
import pytest
import torch

from augaudit import InputError, compile_protocol
from augaudit.protocol import pipeline, presets
from augaudit.protocol.transforms import TRANSFORMS

IMAGES = torch.randint(256, (6, 3, 40, 56), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
EVERYTHING = {"transforms": [{name: {"strength": 0.5, "p": 0.7}} for name in reversed(TRANSFORMS)]}


@pytest.mark.parametrize("protocol", [*presets(), EVERYTHING])
@pytest.mark.parametrize("channels", [1, 3])
def test_any_protocol_gives_floats_of_the_size_and_leaves_its_input_alone(protocol, channels):
    images = IMAGES[:, :channels] / 255
    before = images.clone()
    views = compile_protocol(protocol, 24, seed=1)(images)
    assert views.shape == (6, channels, 24, 24) and views.dtype == torch.float32
    assert views.min() >= 0 and views.max() <= 1
    assert torch.equal(images, before)
    assert torch.equal(views, compile_protocol(protocol, 24, seed=1)(IMAGES[:, :channels]))


def test_every_view_of_every_image_is_its_own_draw(monkeypatch):
    monkeypatch.setattr(pipeline, "CPU_CHUNK", 20_000)
    module = compile_protocol("simclr", 16, seed=0)
    views = torch.cat([module.draw(IMAGES[:1].expand(6, -1, -1, -1), 4) for _ in range(2)])
    assert len(views.flatten(0, 1).unique(dim=0)) == 48


def test_without_a_seed_torch_decides():
    module = compile_protocol()
    torch.manual_seed(3)
    first, second = module(IMAGES), module(IMAGES)
    torch.manual_seed(3)
    assert torch.equal(module(IMAGES), first) and not torch.equal(first, second)


def test_protocols_under_one_seed_share_the_draws_of_what_they_have_in_common():
    crop = compile_protocol({"transforms": ["crop"]}, seed=0)(IMAGES)
    flipped = compile_protocol({"transforms": ["crop", {"flip": {"p": 1}}]}, seed=0)(IMAGES)
    assert torch.equal(crop.flip(3), flipped)


def test_kinds_of_view():
    assert [view.shape[-1] for view in compile_protocol("dino", 224).recipe(IMAGES)] == [224] * 2 + [96] * 8
    kinds = {"views": [{"transforms": []}, {"count": 3, "transforms": [{"solarize": {"strength": 1}}]}]}
    module, black = compile_protocol(kinds, 2, seed=0), torch.zeros(4000, 1, 2, 2)
    assert module.draw(black, 4).mean((0, 2, 3, 4)).tolist() == [0, 1, 1, 1]
    assert np.allclose(module.draw(black, 4, shuffle_kinds=True).mean((0, 2, 3, 4)), 0.75, atol=0.03)


def test_reduction_is_antialiased():
    noise = torch.rand(4, 3, 256, 256, generator=torch.Generator().manual_seed(0))
    for protocol in ("identity", {"transforms": [{"crop": {"strength": 0.1}}]}):
        assert compile_protocol(protocol, seed=0)(noise).std() < 0.03


def test_augments_in_float32_under_autocast():
    with torch.autocast("cpu"):
        views = compile_protocol(EVERYTHING, seed=0)(IMAGES)
    assert torch.equal(views, compile_protocol(EVERYTHING, seed=0)(IMAGES))


@pytest.mark.parametrize("protocol", ["dino", EVERYTHING])
def test_all_work_stays_on_the_images_device(protocol):
    """Meta tensors have no values, so this also fails if the host ever asks for one."""
    assert compile_protocol(protocol, seed=0).draw(IMAGES.to("meta"), 4).is_meta


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (IMAGES.float(), r"\[0, 1\]"),
        (IMAGES.permute(0, 2, 3, 1), "shape"),
        (IMAGES.int(), "uint8"),
        (IMAGES.numpy(), "tensor"),
    ],
)
def test_wrong_images_are_refused(images, message):
    with pytest.raises(InputError, match=message):
        compile_protocol()(images)
