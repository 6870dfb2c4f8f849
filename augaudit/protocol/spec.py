"""The protocol: what a file may say."""

from statistics import fmean
from typing import Annotated, Any, Self

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from augaudit.errors import suggest
from augaudit.protocol.transforms.base import TRANSFORMS, Range, Strict, Transform, number, span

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
    _known(str(name))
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

    def side(self, full: int) -> int:
        return max(1, round(full * self.size))

    @property
    def active(self) -> list[Transform]:
        return [each for each in self.transforms if each.chance]

    @property
    def crops(self) -> bool:
        return any(each.resizes for each in self.active)


class Bounds(Strict):
    """What a search may do to one transform: a range to search, or one value to hold."""

    strength: Annotated[Range, span(0, 1)] | None = None
    p: Annotated[Range, span(0, 1)] | None = None


def _known(name: str) -> str:
    if name not in TRANSFORMS:
        raise UnknownName(name)
    return name


def _bounds(value: Any) -> Bounds | str:
    if isinstance(value, str) and value != "fixed":
        raise ValueError(f"expected 'fixed', or bounds such as {{strength: [0.2, 0.8]}}; got {value!r:.60}")
    return value if value == "fixed" else Bounds.model_validate(value)


Limit = Annotated[
    Bounds | str,
    PlainValidator(_bounds),
    PlainSerializer(lambda limit: limit if limit == "fixed" else limit.model_dump(mode="json", exclude_none=True)),
]


class Protocol(Strict):
    """A named recipe for views: a list of `transforms`, or several kinds of `views` with a list each."""

    version: Annotated[int, BeforeValidator(_version)] = VERSION
    name: Annotated[str, Field(min_length=1, max_length=200)] = "protocol"
    source: str = ""
    transforms: Transforms | None = None
    views: Annotated[list[Kind], Field(min_length=1, max_length=MAX_KINDS)] | None = None
    search: dict[Annotated[str, AfterValidator(_known)], Limit] = {}

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if (self.transforms is None) == (self.views is None):
            raise ValueError("give either 'transforms' or 'views'; 'transforms: []' means no augmentation")
        return self

    @property
    def kinds(self) -> list[Kind]:
        return self.views or [Kind(transforms=self.transforms or [])]

    def find(self, name: str) -> list[Transform]:
        """Each use of the named transform, in every kind of view."""
        return [each for kind in self.kinds for each in kind.transforms if each.name == name and each.p]

    def strength_of(self, name: str) -> float:
        """0 if the protocol lacks the transform, and the mean if it has it several times."""
        return round(fmean([each.level for each in self.find(name)] or [0]), 6)

    def changed(self, name: str, strength: float | None = None, p: float | None = None) -> Self:
        """With the named transform set anew wherever it is. If it is nowhere, it goes at the end of each list."""

        def change(transform: Transform) -> Transform:
            transform = transform if strength is None else transform.at(strength)
            return transform if p is None else type(transform)(**transform.written() | {"p": p})

        copy, known = self.model_copy(deep=True), TRANSFORMS[name]
        lists: list[Any] = copy.views or [copy]
        for kind in lists:
            steps = kind.transforms or []
            if not self.find(name):
                added = known(p=known.usual_p) if known.usual_p < 1 else known()
                steps = [*(each for each in steps if each.name != name), added]
            kind.transforms = [change(each) if each.name == name and each.p else each for each in steps]
        return copy

    def resolved(self) -> list[dict[str, Any]]:
        """All that decides the views. Names, and transforms that do nothing, are left out."""
        return [
            {
                "count": kind.count,
                "size": kind.size,
                "transforms": [{each.name: each.resolved()} for each in kind.active],
            }
            for kind in self.kinds
        ]

    def written(self) -> dict[str, Any]:
        """The protocol as a file gives it."""
        return {"version": VERSION, "name": self.name} | self.model_dump(mode="json", exclude_defaults=True)

    def to_yaml(self) -> str:
        return as_yaml(self.written())

    @property
    def foreign(self) -> list[str]:
        """The names of the transforms that run the user's own code."""
        return [each.name for kind in self.kinds for each in kind.active if not each.built_in()]


def as_yaml(content: Any) -> str:
    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
