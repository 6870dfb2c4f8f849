"""Find out which image augmentations suit your data before self-supervised training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from augaudit.api import compare, preview, rebuild_report, run, search, sweep
    from augaudit.audits.audit import Audit
    from augaudit.data import load_data
    from augaudit.errors import InputError
    from augaudit.hfmca import FMCALoss, HFMCALoss
    from augaudit.protocol import Protocol, Switch, Transform, compile_protocol, export, load_protocol
    from augaudit.trial.encoder import load_encoder

__all__ = [
    "Audit",
    "FMCALoss",
    "HFMCALoss",
    "InputError",
    "Protocol",
    "Switch",
    "Transform",
    "compare",
    "compile_protocol",
    "export",
    "load_data",
    "load_encoder",
    "load_protocol",
    "preview",
    "rebuild_report",
    "run",
    "search",
    "sweep",
]


def __getattr__(name: str) -> Any:
    """Import on first use, lightest module first: torch takes a second, which `--help` and decoders do not need."""
    if name in __all__:
        for home in ("errors", "data", "hfmca", "protocol", "trial.encoder", "api"):
            if hasattr(module := import_module(f"augaudit.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'augaudit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
