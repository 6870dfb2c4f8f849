"""Callables, and transforms of the user's own."""

import random

import kornia.augmentation as K
import numpy as np
import pytest
import torch
from helpers import run_command
from lightly.transforms import SimCLRTransform
from PIL import ImageOps
from torchvision.transforms import v2

import augaudit
from augaudit import InputError, Transform, compile_protocol
from augaudit.protocol.transforms import TRANSFORMS

IMAGES = torch.randint(256, (4, 3, 16, 16), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
TENSOR = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
MIRRORS = {
    "PIL": ImageOps.mirror,
    "tensor": lambda x: x.flip(-1),
    "array": lambda *, image: {"image": image[:, ::-1].copy()},
    "batch": K.RandomHorizontalFlip(p=1),
    "normalised": v2.Compose([v2.RandomHorizontalFlip(1), *TENSOR, v2.Normalize([0.5, 0.4, 0.3], [0.2, 0.3, 0.25])]),
    "up to 255": lambda x: np.asarray(x, np.float32)[:, ::-1].copy(),
    "several views": lambda x: [ImageOps.mirror(x)] * 3,
}


@pytest.mark.parametrize("form", MIRRORS)
@pytest.mark.parametrize("channels", [1, 3])
def test_any_form_of_callable_gives_views_in_the_unit_range(form, channels):
    images = IMAGES[:, :channels]
    views = compile_protocol(MIRRORS[form], 16).draw(images, 2)
    torch.testing.assert_close(views, (images.flip(-1) / 255)[:, None].expand_as(views), atol=1e-3, rtol=0)


def test_lightlys_transform_is_seeded_and_leaves_the_global_generators_alone():
    transform, state = SimCLRTransform(16), (random.getstate(), torch.get_rng_state())
    first, again, other = (compile_protocol(transform, 16, seed).draw(IMAGES, 4) for seed in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first, other) and not torch.equal(first[:, 0], first[:, 1])
    assert random.getstate() == state[0] and torch.equal(torch.get_rng_state(), state[1])
    assert 0.4 < first.mean() < 0.6 and (first == 0).float().mean() < 0.2


def test_a_callable_sees_a_photographs_own_shape():
    sizes = []
    views = compile_protocol(lambda image: sizes.append(image.size) or image, 8)
    views.draw(IMAGES[:2], 1, aspect=np.array([2.0, 0.5]))
    assert sizes[-2:] == [(32, 16), (16, 32)]


def test_a_callables_results_are_never_reused(tiny, undrawn):
    flipped = False

    def mine(image):
        return ImageOps.flip(image) if flipped and random.random() < 0.5 else image

    first = augaudit.run(mine, "simclr", **tiny).table.set_index("protocol")
    flipped = True
    second = augaudit.run(mine, "simclr", **tiny).table.set_index("protocol")
    assert second["dependence"]["mine"] < first["dependence"]["mine"]
    assert second["seconds"]["simclr"] == first["seconds"]["simclr"]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: augaudit.run(lambda image: "no"), "does not turn an image"),
        (lambda: augaudit.run(5), "got int"),
        (lambda: augaudit.sweep(ImageOps.mirror), "no strengths to vary"),
        (lambda: augaudit.export(ImageOps.mirror), "callable: it has no such"),
        (lambda: type("Mine", (Transform,), {"name": "crop", "__module__": "mine"}), "already"),
        (lambda: type("Mine", (Transform,), {"name": "invert", "__module__": "mine"}), "augaudit.Switch"),
    ],
)
def test_refusals(use, message):
    with pytest.raises(InputError, match=message):
        use()


def test_an_own_transform_with_no_amount():
    class Invert(augaudit.Switch):
        name = "invert"

        def apply(self, images):
            return 1 - images

    views = compile_protocol({"transforms": [{"invert": {"strength": 1}}]}, 16)
    del TRANSFORMS["invert"]
    torch.testing.assert_close(views(IMAGES), 1 - IMAGES / 255)


@pytest.fixture
def darken():
    class Darken(Transform):
        name = "darken"
        most: float = 0.0

        @classmethod
        def natives(cls, strength):
            return {"most": strength}

        def draw(self, rng, frame):
            return {"factor": 1 - rng.uniform(0, self.most, (len(frame), 1, 1, 1))}

        def apply(self, images, factor):
            return images * factor

    yield
    del TRANSFORMS["darken"]


@pytest.mark.slow
def test_an_own_transform_is_swept_in_workers_and_reported_without_its_code(tiny, darken):
    protocol = {"transforms": [{"darken": {"strength": 0.2}}]}
    sweep = augaudit.sweep(protocol, vary="darken", strengths=[0, 1], workers=2, **tiny)
    none, full = sweep.cells["dependence"]
    assert full < none and sweep.advice[0].now == 0.2
    assert sweep.finding[0] in run_command("report", "out").stdout
