"""The recipes. A profile fixes steps, never seconds, so that results repeat."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from augaudit.data import Budget, Data

RECIPE = 1  # raise it when the same settings would train another encoder


@dataclass(frozen=True)
class Architecture:
    """A ResNet-18 and what follows it."""

    widths: tuple[int, ...] = (64, 128, 256, 512)
    strides: tuple[int, ...] = (1, 2, 2, 2)
    stem: Literal["plain", "strided", "imagenet", "whitening"] = "plain"
    projector: tuple[int, ...] = (512, 128)  # the widths of its layers; with none, HFMCA sees the backbone itself

    @property
    def features(self) -> int:
        """K."""
        return (*self.widths, *self.projector)[-1]

    @property
    def title(self) -> str:
        return "ResNet-18" if tuple(self.widths) == Architecture.widths else "narrow ResNet-18"


@dataclass(frozen=True)
class Profile:
    name: str
    architecture: Architecture
    size: int  # of the views
    views: int  # L
    batch: int  # images
    steps: int
    optimiser: Literal["muon", "sgd"]
    lr: float
    decay: float
    lam: float
    other_lr: float = 0.003  # AdamW's, for what Muon does not train
    beta: float = 0.0
    skip: bool = True
    bank: int | None = None  # training images for KNN; None is all
    measured_views: int = 2**14  # for the held-out cost and spectrum
    basis_images: int | None = 2**13  # for the eigenfunctions; None is all
    reads_test: bool = False
    method: str = "hfmca"

    @property
    def measured_together(self) -> int:
        """Views of an image in the measures: HFMCA's number, whatever the method."""
        return self.views if self.method == "hfmca" else PROFILES[self.name].views


PROFILES = {
    "quick": Profile(
        name="quick",
        architecture=Architecture((48, 48, 64, 128), (2, 1, 1, 1), "whitening", ()),
        size=32,
        views=6,
        batch=96,
        steps=300,
        optimiser="muon",
        lr=0.04,
        decay=0.1,
        lam=0.7,
        bank=10_000,
        measured_views=6144,
        basis_images=2**10,
    ),
    "standard": Profile(
        name="standard",
        architecture=Architecture(),
        size=96,
        views=4,
        batch=256,
        steps=1200,
        optimiser="muon",
        lr=0.03,
        decay=0.05,
        lam=0.3,
    ),
    "paper": Profile(
        name="paper",
        architecture=Architecture(),
        size=32,
        views=9,
        batch=64,
        steps=0,  # PAPER_EPOCHS
        optimiser="sgd",
        lr=0.06,
        decay=5e-4,
        lam=0.1,
        beta=0.5,
        skip=False,
        basis_images=None,
        reads_test=True,
    ),
}
PAPER_EPOCHS = 20


def data_budget(name: str, size: int | None) -> Budget:
    """Images keep 3.5 times the views' side, at which a crop of 8% of the area is not yet enlarged."""
    side = math.ceil(3.5 * (size or PROFILES[name].size))
    return Budget(side) if name == "quick" else Budget(side, images=250_000, bytes=2**33)


def for_method(profile: Profile, method: str) -> Profile:
    """A rival brings its own heads and number of views. It sees as many views a step, or under `paper` as many images.

    Its encoder keeps HFMCA's head untrained, which is the views' mean, for the eigenfunctions.
    """
    if method == "hfmca":
        return profile
    views = 4 if method == "fastsiam" else 2
    batch = profile.batch if profile.name == "paper" else profile.batch * profile.views // views
    architecture = replace(profile.architecture, projector=())
    return replace(profile, method=method, views=views, batch=batch, architecture=architecture, skip=True)


def fit_profile(
    name: str,
    data: Data,
    size: int | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    method: str = "hfmca",
) -> Profile:
    """The named profile, made definite for this data."""
    profile = for_method(PROFILES[name], method)
    size = size or (max(8, min(profile.size, data.about.side)) if name == "standard" else profile.size)
    batch = min(profile.batch, len(data.train))
    if not steps and (epochs or not profile.steps):
        steps = math.ceil((epochs or PAPER_EPOCHS) * (len(data.train) // batch))
    architecture = profile.architecture
    if architecture.stem == "plain" and size > 48:
        architecture = replace(architecture, stem="strided" if size <= 128 else "imagenet")
    return replace(profile, architecture=architecture, size=size, batch=batch, steps=steps or profile.steps)
