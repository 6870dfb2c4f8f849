"""The protocol: what a file may say."""

from typing import Annotated, Any, Self

import yaml
from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, TypeAdapter, model_validator

from augaudit.errors import suggest
from augaudit.protocol.transforms.base import TRANSFORMS, Strict, Transform, number

VERSION = 1
MAX_TRANSFORMS = 64
MAX_KINDS = 32


class UnknownName(ValueError):
    """A misspelt name, for the message to point at."""

    def __init__(self, name: str) -> None:
        super().__init__(f"unknown transform; {suggest(name, TRANSFORMS)}")
        self.name = name


def _transform(entry: Any) -> Transform:
    """`- crop` or `- crop: {...}`, as the registered class."""
    if isinstance(entry, Transform):
        return entry
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, dict) or len(entry) != 1:
        raise ValueError(
            "expected one transform after each dash, as in '- crop: {strength: 0.9}'; check the indentation"
        )
    ((name, parameters),) = entry.items()
    if name not in TRANSFORMS:
        raise UnknownName(str(name))
    # Validating under its name puts the name into each error's location.
    adapter = TypeAdapter(dict[str, TRANSFORMS[name]])  # type: ignore[valid-type]
    return adapter.validate_python({name: {} if parameters is None else parameters})[name]


def _version(value: Any) -> int:
    if str(value) != str(VERSION):
        raise ValueError(f"this release reads version {VERSION}, got {value}; upgrade augaudit for newer files")
    return VERSION


Entry = Annotated[Transform, PlainValidator(_transform), PlainSerializer(lambda t: {t.name: t.written()})]
Transforms = Annotated[list[Entry], Field(max_length=MAX_TRANSFORMS)]


class Kind(Strict):
    """One kind of view, such as DINO's local crops."""

    name: str = ""
    count: Annotated[int, Field(ge=1, le=64)] = 1
    size: Annotated[float, BeforeValidator(lambda value: number(value, 0.05, 1))] = 1.0
    transforms: Transforms


class Protocol(Strict):
    """A named recipe for views: a list of `transforms`, or several kinds of `views` with a list each."""

    version: Annotated[int, BeforeValidator(_version)] = VERSION
    name: Annotated[str, Field(min_length=1, max_length=200)] = "protocol"
    source: str = ""
    transforms: Transforms | None = None
    views: Annotated[list[Kind], Field(min_length=1, max_length=MAX_KINDS)] | None = None

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if (self.transforms is None) == (self.views is None):
            raise ValueError("give either 'transforms' or 'views'; 'transforms: []' means no augmentation")
        return self

    @property
    def kinds(self) -> list[Kind]:
        return self.views or [Kind(transforms=self.transforms or [])]

    def resolved(self) -> list[dict[str, Any]]:
        """All that decides the views. Names, and transforms that do nothing, are left out."""
        return [
            {
                "count": kind.count,
                "size": kind.size,
                "transforms": [{each.name: each.resolved()} for each in kind.transforms if each.chance],
            }
            for kind in self.kinds
        ]

    def written(self) -> dict[str, Any]:
        """The protocol as a file gives it."""
        return {"version": VERSION, "name": self.name} | self.model_dump(mode="json", exclude_defaults=True)

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.written(), sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
