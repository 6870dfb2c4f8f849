"""Algorithm 1: the training loop, with its checkpoints."""

import io
import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from augaudit import files
from augaudit.data import About
from augaudit.errors import TrialError
from augaudit.evaluation.dependence import measure_dependence
from augaudit.protocol.pipeline import Places, Views
from augaudit.seeds import seeded
from augaudit.trial.encoder import Encoder
from augaudit.trial.feed import Feed
from augaudit.trial.graphs import graphed
from augaudit.trial.methods import HFMCA, Method, VICRegL, rival
from augaudit.trial.optim import Optimiser
from augaudit.trial.result import Point
from augaudit.trial.spec import Trial

POINTS = 20  # on the training curve
POINT_IMAGES = 512  # behind each point
FIT_PIXELS = 2**21  # of the images that set the initial statistics
CHECKPOINT_SECONDS = 15.0


def initial_encoder(trial: Trial, feed: Feed, about: About) -> Encoder:
    """The same for every protocol under one seed."""
    with seeded(trial.seed):
        encoder = Encoder(trial.facts() | {"channels": about.channels, "windows": about.windows})
    size = trial.profile.size
    encoder.to(feed.device).network.fit(feed.plain(feed.train[: max(256, FIT_PIXELS // size**2)], size))
    return encoder.eval()


class Training:
    """One trial's training, which can stop at any step and go on from its checkpoint with the same result."""

    def __init__(self, trial: Trial, encoder: Encoder, feed: Feed) -> None:
        self.trial, self.encoder, self.feed = trial, encoder, feed
        profile = trial.profile
        encoder.network.mixed = trial.bfloat16
        self.method: Method = HFMCA(profile, encoder.loss)
        if profile.method != "hfmca":
            with seeded(trial.seed):
                self.method = rival(profile, encoder.network).to(feed.device).train()
        elif feed.device.type == "cuda":
            shape = profile.batch * profile.views, feed.pixels.shape[1], profile.size, profile.size
            encoder.network = graphed(encoder.network, (profile.architecture, trial.bfloat16), shape)
        dtype = torch.bfloat16 if trial.bfloat16 else torch.float32
        self.optimiser = Optimiser(encoder.network, self.method, profile, dtype)
        self.step, self.seconds = 0, 0.0
        self.curve: list[Point] = []
        self.recent: list[Tensor] = []  # the features behind the curve's next point

    def learn(self, views: Tensor, *places: Tensor) -> Tensor:
        """One step. Under HFMCA the host never waits for the device. Returns the views' Z⁽¹⁾."""
        loss, low = self.method(self.encoder.network, views, *places)
        loss.backward()
        self.optimiser.step(self.step)
        self.step += 1
        return low.detach()

    def run(self, until: int, checkpoint: Path | None, advance: Callable[[int], None]) -> None:
        trial, profile = self.trial, self.trial.profile
        sources = [Views(trial.protocol, profile.size)]
        sources += [Places(trial.protocol, profile.size, axis) for axis in (0, 1) if isinstance(self.method, VICRegL)]
        batches = [self.feed.batches(each, profile.views, profile.batch, trial.seed, self.step) for each in sources]
        interval, window = math.ceil(profile.steps / POINTS), math.ceil(POINT_IMAGES / profile.batch)
        began, saved = time.monotonic() - self.seconds, time.monotonic()
        self.encoder.train()
        while self.step < until:
            self.recent = [*self.recent, self.learn(*map(next, batches))][-min(window, interval) :]
            advance(1)
            if self.step % interval == 0 or self.step == profile.steps:
                self._record()
            self.seconds = time.monotonic() - began
            if checkpoint and time.monotonic() - saved > CHECKPOINT_SECONDS:
                self.save(checkpoint)
                saved = time.monotonic()
        self.encoder.eval()

    def _record(self) -> None:
        low = torch.cat(self.recent)
        if not low.isfinite().all():
            raise TrialError(f"training diverged: the features were no longer finite at step {self.step}")
        now = measure_dependence(low, self.encoder.loss.eval() if isinstance(self.method, HFMCA) else None)
        self.encoder.loss.train()
        spectrum = [round(value, 3) for value in now.spectrum]
        self.curve.append(Point(step=self.step, cost=now.cost, floor=now.floor, spectrum=spectrum))

    def save(self, path: Path) -> None:
        state = {
            "encoder": self.encoder.state_dict(),
            "method": self.method.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "curve": [point.model_dump() for point in self.curve],
            "place": (self.step, self.seconds, self.recent),
        }
        content = io.BytesIO()  # torch would turn a full disk into an error that does not say so
        torch.save(state, content)
        files.write(path, content.getvalue())

    def load(self, path: Path) -> None:
        state = torch.load(path, self.feed.device, weights_only=True)
        self.encoder.load_state_dict(state["encoder"])
        self.method.load_state_dict(state["method"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.curve = [Point(**point) for point in state["curve"]]
        self.step, self.seconds, self.recent = state["place"]
