"""From a file, a preset's name or a dict to a Protocol, with every error at once."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from augaudit.errors import InputError, listing, suggest
from augaudit.protocol import solo_learn
from augaudit.protocol.callables import protocol_of
from augaudit.protocol.spec import Bounds, Kind, Protocol, UnknownName
from augaudit.protocol.transforms import TRANSFORMS

MAX_BYTES = 100_000
MAX_DEPTH = 16
MAX_VALUES = 20_000

ProtocolLike = str | os.PathLike[str] | Mapping[str, Any] | Protocol | Callable[..., Any]
Place = tuple[str | int, ...]


def presets() -> dict[str, Path]:
    """The wheel holds the presets beside this file; a checkout holds them at its top."""
    here = Path(__file__).parent
    folder = here / "presets" if (here / "presets").is_dir() else here.parents[1] / "protocols"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_protocol(source: ProtocolLike) -> Protocol:
    """Read a YAML file (ours or solo-learn's), a preset by its name, a dict shaped like a file, or a callable."""
    if isinstance(source, Protocol):
        return source
    if isinstance(source, Mapping):
        return _Document("protocol").validate(dict(source))
    if callable(source):
        return protocol_of(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a protocol is a path, a preset's name, a dict or a callable, got {type(source).__name__}")
    path = Path(source).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        if str(source).lower() not in presets():
            raise InputError(f"no protocol file or preset '{source}'; {suggest(path.stem, presets())}")
        path = presets()[str(source).lower()]
    document = _Document(str(path))
    content = document.read(path)
    return document.validate({"name": path.stem} | content if isinstance(content, dict) else content)


class _Document:
    """A YAML file as plain values, and the line of each. Scalars stay text until the spec says what they are."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.lines: dict[Place, int] = {}
        self.problems: list[tuple[int, Place, str]] = []
        self.values = 0

    def read(self, path: Path) -> Any:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path}: a protocol is a YAML file of at most {MAX_BYTES:,} bytes")
            # Text copied from a web page has non-breaking spaces, which YAML takes for letters.
            root = yaml.compose(path.read_bytes().replace("\xa0".encode(), b" "), yaml.SafeLoader)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except RecursionError:
            raise InputError(f"{path}: nested more than {MAX_DEPTH} levels deep") from None
        except yaml.reader.ReaderError as error:
            raise InputError(f"{path}: not UTF-8 text (at byte {error.position}); save it as UTF-8") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = "a tab; YAML needs spaces" if "'\\t'" in str(error.problem) else error.problem
            raise InputError(f"{path}:{line}: not valid YAML: {problem}") from None
        if root is None:
            raise InputError(f"{path}: the file is empty")
        return self._plain(root, ())

    def _plain(self, node: yaml.Node, place: Place) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        self.values += 1
        if len(place) > MAX_DEPTH or self.values > MAX_VALUES:
            raise InputError(f"{self.title}: a protocol has at most {MAX_DEPTH} levels and {MAX_VALUES:,} values")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            self.problems.append((node.start_mark.line + 1, place, f"the tag {node.tag} is not allowed"))
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*place, i)) for i, item in enumerate(node.value)]
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in self._items(node):
            name, line = str(key.value), key.start_mark.line + 1
            if name in own:
                self.problems.append((line, (*place, name), f"given twice, first on line {self.lines[*place, name]}"))
            elif name == "<<" and isinstance(value, yaml.MappingNode):
                merged |= self._plain(value, (*place, name))
            else:
                self.lines[*place, name] = line
                own[name] = self._plain(value, (*place, name))
        return merged | own

    @staticmethod
    def _items(node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
        """A mapping's entries. In braces YAML cuts (0.2, 1.0) at its comma, so join the halves again."""
        items: list[tuple[yaml.Node, yaml.Node]] = []
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                key = yaml.ScalarNode(key.tag, "{...}", key.start_mark)
            last = items[-1][1] if items else None
            if last and isinstance(last.value, str) and last.value.startswith("(") and ")" not in last.value:
                items[-1] = items[-1][0], yaml.ScalarNode(last.tag, f"{last.value},{key.value}", last.start_mark)
            else:
                items.append((key, value))
        return items

    def validate(self, content: Any) -> Protocol:
        theirs = solo_learn.recognise(content)
        try:
            protocol = solo_learn.read(content, Path(self.title).stem) if theirs else Protocol.model_validate(content)
        except ValidationError as failure:
            for error in failure.errors():
                place, message = _explain(error, solo_learn.owner_of if theirs else _owner_of)
                known = next((place[:n] for n in range(len(place), -1, -1) if place[:n] in self.lines), None)
                self.problems.append((0 if known is None else self.lines[known], place, message))
        if not self.problems:
            return protocol
        lines = [
            f"{self.title}{f':{line}' if line else ''}: {_path(place)}{message}"
            for line, place, message in sorted(self.problems, key=lambda problem: problem[0])
        ]
        raise InputError(
            lines[0] if len(lines) == 1 else f"{len(lines)} problems in the protocol:{listing(lines, 100)}"
        )


def _path(place: Place) -> str:
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return f"{text.removeprefix('.')}: " if text else ""


def _owner_of(place: Any) -> type[BaseModel]:
    if len(place) == 1:
        return Protocol
    return Bounds if place[0] == "search" else TRANSFORMS.get(place[-2], Kind)


def _explain(error: Any, owner_of: Callable[[Place], type[BaseModel]]) -> tuple[Place, str]:
    """One of pydantic's errors in a protocol's terms. `owner_of` gives the model that a key should belong to."""
    place, cause = error["loc"], error.get("ctx", {}).get("error")
    if isinstance(cause, UnknownName):
        return place[:-1] if place[-1] == "[key]" else (*place, cause.name), str(cause)
    if cause:
        return place, str(cause)
    if error["type"] == "extra_forbidden":
        key = str(place[-1])
        if key.isdigit():
            return place, "a stray number; write decimals with a point, as in 0.5"
        if ":" in key:
            return place, "put a space after the colon"
        return place, f"unknown key; {suggest(key, owner_of(place).model_fields)}"
    if error["type"] == "model_type":
        example = "{strength: 0.5}" if place and place[-1] in TRANSFORMS else "'transforms:' and a list"
        return place, f"expected keys with values, such as {example}"
    if error["type"] == "list_type":
        return place, "expected a list: start each entry with a dash"
    given = f", got {error['input']!r:.60}" if isinstance(error["input"], str | int | float) else ""
    return place, f"{error['msg'][0].lower()}{error['msg'][1:]}{given}"
