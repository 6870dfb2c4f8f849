"""solo-learn's augmentation file, read and written: a list of view groups, each with its steps in a fixed order."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, model_validator

from augaudit.protocol.spec import MAX_KINDS, Protocol
from augaudit.protocol.transforms import Inexpressible, Transform
from augaudit.protocol.transforms.base import Strict, Unit, number
from augaudit.protocol.transforms.detail import PUBLISHED_SIGMA, PUBLISHED_SIZE

Reach = Annotated[float, BeforeValidator(lambda value: number(value, 0, 9))]


class Step(Strict):
    enabled: bool = True  # older files have it; solo-learn reads it only for the crop
    prob: Unit


class Crop(Strict):
    enabled: bool
    crop_min_scale: Unit = 0.08
    crop_max_scale: Unit = 1.0

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.crop_min_scale > self.crop_max_scale:
            raise ValueError("crop_min_scale is above crop_max_scale")
        return self


class Jitter(Step):
    brightness: Reach = 0
    contrast: Reach = 0
    saturation: Reach = 0
    hue: Annotated[float, BeforeValidator(lambda value: number(value, 0, 0.5))] = 0


class Group(Strict):
    """Its steps are listed in the order in which they apply."""

    rrc: Crop = Crop(enabled=False)
    color_jitter: Jitter = Jitter(prob=0)
    grayscale: Step = Step(prob=0)
    gaussian_blur: Step = Step(prob=0)
    solarization: Step = Step(prob=0)
    equalization: Step = Step(prob=0)
    horizontal_flip: Step = Step(prob=0)
    crop_size: Annotated[int, Field(ge=9, le=4096)]
    num_crops: Annotated[int, Field(ge=1, le=64)]

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if both := [key for key, step in self if isinstance(step, Step) and step.prob and not step.enabled]:
            raise ValueError(f"{both[0]} is not enabled but has a prob, which solo-learn's releases read differently")
        return self

    def transforms(self) -> list[dict[str, Any]]:
        crop, zoom = self.rrc, PUBLISHED_SIZE / self.crop_size
        steps: dict[str, dict[str, Any]] = {
            "crop": {"scale": [crop.crop_min_scale, crop.crop_max_scale], "p": int(crop.enabled)},
            "jitter": self.color_jitter.model_dump(exclude={"enabled", "prob"}) | {"p": self.color_jitter.prob},
            "grayscale": {"p": self.grayscale.prob},
            "blur": {"sigma": [round(each * zoom, 4) for each in PUBLISHED_SIGMA], "p": self.gaussian_blur.prob},
            "solarize": {"threshold": 0.5, "p": self.solarization.prob},
            "equalize": {"p": self.equalization.prob},
            "flip": {"p": self.horizontal_flip.prob},
        }
        return [{name: values} for name, values in steps.items() if values["p"]]


def recognise(content: Any) -> bool:
    return isinstance(content, list) and any(
        isinstance(group, dict) and group.keys() & {"rrc", "crop_size", "num_crops"} for group in content
    )


def owner_of(place: Any) -> type[BaseModel]:
    return Group if len(place) == 2 else type(Group.model_fields[place[1]].default)


def read(content: list[Any], name: str) -> Protocol:
    groups: list[Group] = TypeAdapter(Annotated[list[Group], Field(max_length=MAX_KINDS)]).validate_python(content)
    side = max(group.crop_size for group in groups)
    views = [{"count": g.num_crops, "size": g.crop_size / side, "transforms": g.transforms()} for g in groups]
    lists = {"views": views} if len(views) > 1 else {"transforms": groups[0].transforms()}
    return Protocol.model_validate({"name": name, "source": f"a solo-learn file for {side} px views", **lists})


def add(group: dict[str, Any], step: Transform, size: int) -> None:
    """Put a step after those that the group has."""
    ((key, values),) = step.to_solo_learn(size).items()
    if key in group:
        raise Inexpressible("it has each transform once")
    # A flip changes no other step's distribution, and greying and blurring are both linear.
    order, free = list(Group.model_fields), {"grayscale", "gaussian_blur"}
    for other in group:
        if order.index(other) > order.index(key) and "horizontal_flip" not in (key, other) and {key, other} != free:
            raise Inexpressible(f"it always applies {key} before {other}")
    group[key] = values


def complete(group: dict[str, Any], size: int, count: int) -> dict[str, Any]:
    """With every key, as solo-learn wants it."""
    spare = {name: {"enabled"} for name, field in Group.model_fields.items() if isinstance(field.default, Step)}
    return Group(**group, crop_size=PUBLISHED_SIZE, num_crops=count).model_dump(exclude=spare) | {"crop_size": size}
