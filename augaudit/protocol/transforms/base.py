"""What every transform shares: strength, probability, and numbers as people type them."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator, model_validator
from torch import Tensor

from augaudit.errors import InputError

TRANSFORMS: dict[str, type["Transform"]] = {}
Draws = dict[str, Any]  # arrays with one row a view, which reach `apply` as tensors, and plain values


def number(value: Any, low: float, high: float) -> float:
    """A number in [low, high]. Text such as 1e-3 and 3/4 is a number too."""
    try:
        top, slash, bottom = str(value).partition("/")
        result = float(top) / (float(bottom) if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"expected a number such as 0.5, got {value!r:.60}") from None
    if not low <= result <= high:
        raise ValueError(f"must be from {low:g} to {high:g}, got {value}")
    return result


def pair(value: Any, low: float, high: float, centre: float | None = None) -> tuple[float, float]:
    """Two numbers in [low, high]. One number x means (x, x), or centre ± x as in torchvision."""
    if isinstance(value, str) and value.startswith("(") and value.endswith(")"):
        value = value[1:-1].split(",")
    if not isinstance(value, list | tuple):
        if centre is None:
            return (number(value, low, high),) * 2
        reach = number(value, 0, high - centre)
        return max(centre - reach, low), centre + reach
    if len(value) != 2:
        raise ValueError(f"expected two numbers such as [0.2, 1], with points for decimals; got {len(value)}")
    return number(value[0], low, high), number(value[1], low, high)


def span(low: float, high: float, centre: float | None = None) -> BeforeValidator:
    """The validator of a range to draw from."""

    def check(value: Any) -> tuple[float, float]:
        least, most = pair(value, low, high, centre)
        if least > most:
            raise ValueError(f"the smaller number comes first, got [{least:g}, {most:g}]")
        return least, most

    return BeforeValidator(check)


Range = tuple[float, float]
Unit = Annotated[float, BeforeValidator(lambda value: number(value, 0, 1))]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _given(cls, value: Any) -> Any:
        if value is None:
            raise ValueError("has no value")
        return value


class Inexpressible(Exception):
    """An export's target cannot do what a transform does."""


def call(function: str, *arguments: Any, **named: Any) -> str:
    """The source of a call."""

    def text(value: Any) -> str:
        return f"({', '.join(map(text, value))})" if isinstance(value, tuple) else repr(_rounded(value))

    words = [*map(text, arguments), *(f"{key}={text(value)}" for key, value in named.items())]
    return f"{function}({', '.join(words)})"


@dataclass(frozen=True)
class Frame:
    """The pictures that a transform is about to receive."""

    height: int
    width: int
    aspect: np.ndarray  # each original's width over its height, which survives storing it as a square
    size: int  # the side of the finished view

    def __len__(self) -> int:
        return len(self.aspect)


class Transform(Strict):
    """One augmentation. A subclass with a `name` becomes available in protocols.

    Its fields are the native parameters, and their defaults do nothing. `natives` says what a strength means,
    `draw` samples each view's parameters on the host, and `apply` is the batched kernel. The `to_` methods export it
    for views of side `size`.
    """

    name: ClassVar[str]
    usual: ClassVar[float] = 0.5  # the strength when none is given
    strongest: ClassVar[float] = 1.0  # as far as a search goes by itself
    usual_p: ClassVar[float] = 1.0  # the probability when a sweep or a search adds it to a protocol
    moves: ClassVar[bool] = False  # it moves pixels, and leaves their values alone
    resizes: ClassVar[bool] = False  # it takes pictures with all their pixels, and returns them at the view's size
    strength: Unit | None = None
    p: Unit = 1.0

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls.__pydantic_parent_namespace__ = None  # the locals around a user's class would be sent to workers with it
        if "name" in vars(cls):
            if not re.fullmatch(r"[a-z][a-z0-9_]*", cls.name):
                raise InputError(f"a transform's name is made of small letters, digits and _, got {cls.name!r}")
            if cls.name in TRANSFORMS and TRANSFORMS[cls.name].built_in():
                raise InputError(f"augaudit has a transform called '{cls.name}' already; choose another name")
            if cls.natives(0) == cls.natives(1) and not issubclass(cls, Switch):
                raise InputError(
                    f"strength would not change '{cls.name}': give it `natives` that depend on the strength, "
                    "or make it an augaudit.Switch if it has no amount"
                )
            TRANSFORMS[cls.name] = cls

    @classmethod
    def built_in(cls) -> bool:
        return cls.__module__.startswith(f"{__package__}.")

    @classmethod
    def natives(cls, strength: float) -> dict[str, Any]:
        """The native parameters that a strength stands for."""
        return {}

    def draw(self, rng: np.random.Generator, frame: Frame) -> Draws:
        return {}

    def apply(self, images: Tensor, **draws: Any) -> Tensor:
        """Transform floats (N, C, H, W) in [0, 1], with C = 1 or 3. May overwrite `images`."""
        raise NotImplementedError

    def to_torchvision(self, size: int) -> str:
        """The source of a v2 transform of one float image."""
        raise Inexpressible("it has no such transform")

    def to_kornia(self, size: int) -> str:
        """The source of a module that transforms a float batch."""
        raise Inexpressible("it has no such transform")

    def to_solo_learn(self, size: int) -> dict[str, dict[str, Any]]:
        """Its key and values in a view group."""
        raise Inexpressible("it has no such transform")

    @property
    def in_pixels(self) -> bool:
        """Its export depends on the pictures' size, which is not known before the crop."""
        return False

    def _sometimes(self, code: str) -> str:
        return code if self.chance == 1 else f"v2.RandomApply([{code}], p={_rounded(self.chance)})"

    def _per_image(self, changed: str, other: str = "x") -> str:
        """A Kornia module that gives each image of the batch `x` its own chance of the change."""
        where = f"torch.where(x.new_empty(len(x), 1, 1, 1).uniform_() < {_rounded(self.chance)}, {changed}, {other})"
        return f"kornia.contrib.Lambda(lambda x: {changed if self.chance == 1 else where})"

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        native = sorted(self.model_fields_set & self.natives(0).keys())
        if native and self.strength is not None:
            raise ValueError(f"strength already sets {' and '.join(native)}; give one or the other")
        if not native:
            self.__dict__["strength"] = strength = self.usual if self.strength is None else self.strength
            self.__dict__.update(_rounded(self.natives(strength)))
        return self

    @property
    def chance(self) -> float:
        """The probability that a view is changed."""
        return 0.0 if _rounded(self._natives) == _rounded(self.natives(0)) else self.p

    @property
    def _natives(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.natives(0)}

    def written(self) -> dict[str, Any]:
        """The parameters as a protocol file gives them."""
        return self.model_dump(mode="json", include=self.model_fields_set | {"strength"}, exclude_none=True)

    def resolved(self) -> dict[str, Any]:
        """All that decides the views, however it was written."""
        return _rounded({**self.model_dump(exclude={"strength"}), "p": self.chance})

    def at(self, strength: float) -> Self:
        """This transform at another strength."""
        kept = {key: value for key, value in self.written().items() if key not in self.natives(0)}
        return type(self)(**{**kept, "strength": strength})

    @property
    def level(self) -> float:
        """The strength, or the one nearest to the native parameters."""
        if self.strength is not None:
            return self.strength
        own = np.hstack([*self._natives.values()])
        return min((s / 100 for s in range(101)), key=lambda s: math.dist(own, np.hstack([*self.natives(s).values()])))


class Switch(Transform):
    """A transform with no amount: its strength is its probability, and multiplies `p` if both are given."""

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        if self.strength is None and "p" not in self.model_fields_set:
            self.__dict__["strength"] = self.usual
        return self

    @property
    def chance(self) -> float:
        return self.p * (1.0 if self.strength is None else self.strength)

    def at(self, strength: float) -> Self:
        return type(self)(**{**self.model_dump(exclude_unset=True, exclude={"p"}), "strength": strength})

    @property
    def level(self) -> float:
        return self.chance


class StockSwitch(Switch):
    """A switch that torchvision and Kornia both have."""

    stock: ClassVar[str]  # its class in both
    solo_learn: ClassVar[str] = ""  # its key there, if it has one

    def to_torchvision(self, size: int) -> str:
        return call(f"v2.{self.stock}", p=self.chance)

    def to_kornia(self, size: int) -> str:
        return call(f"K.{self.stock}", p=self.chance)

    def to_solo_learn(self, size: int) -> dict[str, dict[str, Any]]:
        return {self.solo_learn: {"prob": self.chance}} if self.solo_learn else super().to_solo_learn(size)


def _rounded(value: Any) -> Any:
    """Without float dust, so that strength 0.92 and scale [0.08, 1] are the same crop."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_rounded(float(item)) for item in value)
    return round(value, 9) + 0.0 if isinstance(value, float) else value
