"""Where a trial runs, and in what precision."""

import platform
from dataclasses import dataclass
from typing import Self

import torch

from augaudit.errors import InputError


def _pick(name: str | None) -> torch.device:
    """The named device, or CUDA if there is any. Plain `cuda` leaves the choice among GPUs to the workers."""
    try:
        device = torch.device((name or ("cuda" if torch.cuda.is_available() else "cpu")).lower())
    except RuntimeError:
        raise InputError(f"--device: expected cpu, cuda, cuda:N or mps, got {name!r}") from None
    counts = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= counts.get(device.type, 0):
        raise InputError(f"--device {name}: this machine, or this build of torch, has no such device")
    return device


def _has_bfloat16(device: torch.device) -> bool:
    """Only where the hardware does it: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    able = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(able.get("avx512_bf16") or able.get("amx_bf16"))


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool
    name: str

    @classmethod
    def here(cls, name: str | None) -> Self:
        device = _pick(name)
        return cls(device, _has_bfloat16(device), device_name(device))
