"""A whole training step, views and optimiser included, against the bare network's forward and backward pass."""

import torch
import typer
from common import rates, save, spread

import augaudit
from augaudit.audits.lab import Lab
from augaudit.protocol import Views
from augaudit.settings import Settings
from augaudit.trial.feed import Feed
from augaudit.trial.train import Training, initial_encoder


def measure(data: str, profile: str, device: str) -> dict[str, list[float]]:
    """Views a second."""
    lab = Lab(Settings(data=data, profile=profile, device=device, steps=10**6))
    trial, feed, fitted = lab.trial(augaudit.load_protocol("simclr"), 0), Feed(lab.data, lab.device), lab.profile
    training = Training(trial, initial_encoder(trial, feed, lab.data.about).train(), feed)
    batches = feed.batches(Views(trial.protocol, fitted.size), fitted.views, fitted.batch, 0, 0)
    views, network = next(batches), training.encoder.network

    def bare() -> int:
        network(views).square().mean().backward()
        network.zero_grad()
        return len(views)

    return rates({"bare": bare, "whole": lambda: training.learn(next(batches)).shape[:2].numel()}, lab.device, 1)


def main(data: str) -> None:
    rows = []
    for threads in (torch.get_num_threads(), 1):
        torch.set_num_threads(threads)
        rows += [
            {"threads": threads, "step": name, **spread(each)} for name, each in measure(data, "quick", "cpu").items()
        ]
    print(save("step", rows, torch.device("cpu")).round(0).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
