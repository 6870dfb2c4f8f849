"""Protocols: the YAML spec, its transforms, and the pipeline that it compiles to."""

from augaudit.protocol.load import ProtocolLike, load_protocol, presets
from augaudit.protocol.pipeline import Views, compile_protocol
from augaudit.protocol.spec import Protocol

__all__ = ["Protocol", "ProtocolLike", "Views", "compile_protocol", "load_protocol", "presets"]
