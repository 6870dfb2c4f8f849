"""CUDA graphs of the network's forward and backward pass. They need no compiler, and no protocol is part of them."""

from collections.abc import Hashable

import torch

from augaudit.trial.network import Network

_captured: dict[Hashable, Network] = {}


def graphed(network: Network, kind: Hashable, shape: tuple[int, ...]) -> Network:
    """A network with these weights whose training passes replay a graph. One capture serves a process's trials."""
    device = network.mean.device
    state = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    key = kind, shape, device
    if key not in _captured:
        _captured.clear()
        with torch.cuda.device(device), torch.backends.cudnn.flags(enabled=True, benchmark=True):
            torch.cuda.make_graphed_callables(network.train(), (torch.rand(shape, device=device),))
        _captured[key] = network
    _captured[key].load_state_dict(state)  # in place, and it undoes what capturing did to BatchNorm
    _captured[key].zero_grad()
    return _captured[key]
