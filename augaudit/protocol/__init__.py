"""Protocols: the YAML spec, its transforms, and the pipeline that it compiles to."""

from augaudit.protocol.exports import export
from augaudit.protocol.load import ProtocolLike, load_protocol, presets
from augaudit.protocol.pipeline import Views, compile_protocol
from augaudit.protocol.spec import Protocol
from augaudit.protocol.transforms import Switch, Transform

__all__ = [
    "Protocol",
    "ProtocolLike",
    "Switch",
    "Transform",
    "Views",
    "compile_protocol",
    "export",
    "load_protocol",
    "presets",
]
