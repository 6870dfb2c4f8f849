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
    occasion: str = ""  # new for each command if the protocol runs the user's code, whose changes no hash would see

    def facts(self) -> dict[str, Any]:
        profile = asdict(self.profile) | {"measured_together": self.profile.measured_together}
        return vars(self) | {"recipe": RECIPE, "protocol": self.protocol.resolved(), "profile": profile}

    @property
    def key(self) -> str:
        return key_of(self.facts())
