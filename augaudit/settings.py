"""The options that all commands share. The command line and the Python API are both made from this one list."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from augaudit.errors import InputError, suggest


def comma_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int | float) else value


Channels = Annotated[list[Annotated[int, Field(ge=0)]], BeforeValidator(comma_list), Field(min_length=1, max_length=3)]


def option(default: Any, metavar: str | None, text: str, **limits: Any) -> Any:
    return Field(default, title=metavar, description=text, **limits)


class DataSettings(BaseModel):
    """What `preview` needs: the images, and how they are to be seen."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, validate_default=True)

    data: Any = option(
        None, "SOURCE", "A folder, .csv, .npz or .parquet; or cifar10, cifar100, stl10. Default: generated images."
    )
    out: Path | None = option(None, "DIR", "Where the output goes. Default: a folder under reports/.")
    labels: Any = option(None, "none", "'none' ignores the source's labels, as for folders that are not classes.")
    group_by: str | None = option(None, "folder|COLUMN", "Keep each folder's or value's images in one split.")
    tile: int | None = option(None, "PX", "Cut each image into tiles of this side.", ge=8)
    channels: Channels | None = option(None, "0,1,2", "Up to three channels or TIFF pages, counted from 0.")
    skip_unreadable: bool = option(False, None, "Leave out damaged files in place of stopping.")
    profile: Literal["quick", "standard", "paper"] | None = option(
        None, "quick|standard|paper", "Default: standard with CUDA, else quick."
    )
    size: int | None = option(None, "PX", "The side of the views. Default: the profile's.", ge=8, le=512)
    seed: int = option(0, "S", "The first seed.", ge=0, lt=2**31)
    device: str | None = option(None, "D", "cpu, cuda, cuda:1 or mps. Default: cuda if there is one, else cpu.")

    @classmethod
    def check(cls, **options: Any) -> Self:
        """Settings from keyword arguments, or an InputError that names each wrong one."""
        try:
            return cls(**options)
        except ValidationError as failure:
            raise InputError("; ".join(cls._explain(error) for error in failure.errors())) from None

    @classmethod
    def _explain(cls, error: Any) -> str:
        if not error["loc"]:
            return str(error["ctx"]["error"])
        name = error["loc"][0]
        if error["type"] == "extra_forbidden":
            return f"unknown option '{name}'; {suggest(name, cls.model_fields)}"
        return f"--{name.replace('_', '-')}: {error['msg'][0].lower()}{error['msg'][1:]}, got {error['input']!r}"

    @model_validator(mode="after")
    def _tidy(self) -> Self:
        self.out = self.out and self.out.expanduser()
        if isinstance(self.labels, str):
            if self.labels.lower() != "none":
                raise ValueError(f"--labels takes only 'none', got {self.labels!r}")
            self.labels = "none"
        return self


Method = Annotated[
    Literal["hfmca", "simclr", "moco", "barlow-twins", "simsiam", "vicreg", "vicregl", "fastsiam"],
    BeforeValidator(lambda name: str(name).lower().replace("_", "-")),
]
METHODS = get_args(get_args(Method)[0])


class TrainingSettings(DataSettings):
    """What the commands that train need."""

    seeds: int = option(1, "N", "Repeat each protocol with this many seeds.", ge=1, le=1000)
    objective: Literal["auto", "knn", "score"] = option(
        "auto", "auto|knn|score", "What to judge by. auto is KNN with labels, and the label-free score without."
    )
    steps: int | None = option(None, "N", "Training steps. Default: the profile's.", ge=1)
    epochs: float | None = option(None, "N", "Training length in passes over the training images.", gt=0, le=1e6)
    workers: int | None = option(None, "N", "Trials side by side. Default: whatever is fastest.", ge=1, le=256)
    threads: int | None = option(
        None, "N", "CPU threads for each trial. Default: its share of the cores.", ge=1, le=256
    )
    ray: str | None = option(None, "ADDRESS", "Run the trials on this Ray cluster: HOST:PORT, or auto.")
    no_images: bool = option(False, None, "Keep sample images out of the report and the output folder.")

    @model_validator(mode="after")
    def _length(self) -> Self:
        if self.steps and self.epochs:
            raise ValueError("give --steps or --epochs, not both")
        return self


class Settings(TrainingSettings):
    method: Method = option("hfmca", "M", f"What to train with: {', '.join(METHODS)}.")


class CompareSettings(TrainingSettings):
    methods: Annotated[list[Method], BeforeValidator(comma_list), Field(min_length=1)] = option(
        ",".join(METHODS), "NAMES", "The methods to compare."
    )
    lengths: Annotated[list[Annotated[float, Field(gt=0, le=100)]], BeforeValidator(comma_list)] = option(
        "0.1,0.3,1", "SHARES", "The lengths of training, as multiples of the profile's.", min_length=1
    )


Names = Annotated[list[str], BeforeValidator(comma_list), Field(min_length=1)]
Strengths = Annotated[list[Annotated[float, Field(ge=0, le=1)]], BeforeValidator(comma_list), Field(min_length=1)]


class SweepSettings(Settings):
    vary: Names = option("crop,jitter,grayscale", "NAMES", "The transforms to vary, one at a time.")
    strengths: Strengths = option("0,0.25,0.5,0.75,1", "VALUES", "The strengths to try for each.")


class SearchSettings(Settings):
    budget: int = option(50, "N", "How many protocols to try, the start included.", ge=2, le=2000)
    seeds: int = option(3, "N", "Fresh seeds on which the finalists and the start are confirmed.", ge=1, le=1000)
