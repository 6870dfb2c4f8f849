"""A trial: all that decides an encoder."""

from dataclasses import asdict, dataclass
from typing import Any

from augaudit.files import key_of
from augaudit.protocol import Protocol
from augaudit.trial.profiles import RECIPE, Profile


@dataclass(frozen=True)
class Trial:
    protocol: Protocol
    fingerprint: str  # the data's
    profile: Profile
    seed: int
    device: str = "cpu"  # its kind
    bfloat16: bool = False

    def facts(self) -> dict[str, Any]:
        return vars(self) | {"recipe": RECIPE, "protocol": self.protocol.resolved(), "profile": asdict(self.profile)}

    @property
    def key(self) -> str:
        return key_of(self.facts())
