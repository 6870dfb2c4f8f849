"""The command line: it parses and prints. Heavy imports wait until a command runs."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import augaudit
from augaudit.errors import InputError
from augaudit.settings import CompareSettings, DataSettings, SearchSettings, Settings, SweepSettings

if TYPE_CHECKING:
    from augaudit.audits.audit import Audit

app = typer.Typer(
    help="Find out which image augmentations suit your data before self-supervised training.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
PRESETS = "A YAML file (ours or solo-learn's), or simclr, simclr-imagenet, moco-v2, simsiam, byol, dino or identity."
OneProtocol = Annotated[str, typer.Argument(metavar="[PROTOCOL]", help=PRESETS)]


def command(settings: type[DataSettings]) -> Callable[[Callable[..., None]], None]:
    """Register a command whose `**options` are the fields of `settings`, which checks their values."""

    def register(function: Callable[..., None]) -> None:
        parameters = list(inspect.signature(function).parameters.values())[:-1]
        for name, field in settings.model_fields.items():
            kind = bool if field.annotation is bool else str | None
            shown = field.default not in (None, False) or field.default == 0
            option = typer.Option(
                f"--{name.replace('_', '-')}", metavar=field.title, help=field.description, show_default=shown
            )
            parameters.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=Annotated[kind, option]
                )
            )
        function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command()(function)

    return register


@command(Settings)
def run(
    protocols: Annotated[
        list[str] | None, typer.Argument(metavar="PROTOCOL...", help=f"{PRESETS} Default: simclr.")
    ] = None,
    **options: Any,
) -> None:
    """Audit one protocol, or several side by side."""
    show(augaudit.run(*protocols or [], **options))


@command(SweepSettings)
def sweep(protocol: OneProtocol = "simclr", **options: Any) -> None:
    """Vary one transform's strength at a time, and say what to change."""
    show(augaudit.sweep(protocol, **options))


@command(SearchSettings)
def search(protocol: OneProtocol = "simclr", **options: Any) -> None:
    """Look for a better protocol, and confirm it on fresh seeds."""
    show(augaudit.search(protocol, **options))


@command(CompareSettings)
def compare(protocol: OneProtocol = "simclr", **options: Any) -> None:
    """Train one protocol with several methods, for several lengths."""
    show(augaudit.compare(protocol, **options))


@app.command()
def export(
    protocol: OneProtocol = "simclr",
    to: Annotated[str, typer.Option(metavar="kornia|torchvision|solo-learn", help="The target.")] = "torchvision",
    size: Annotated[int, typer.Option(metavar="PX", help="The side of the views in your training.")] = 224,
) -> None:
    """Print a protocol as code for your own training."""
    typer.echo(augaudit.export(protocol, to, size).encode(), nl=False)  # as UTF-8, whatever the terminal's encoding


@command(DataSettings)
def preview(protocol: OneProtocol = "simclr", **options: Any) -> None:
    """Write a sheet of augmented views, without training."""
    typer.echo(f"Preview: {augaudit.preview(protocol, **options)}")


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An output folder.")],
    no_images: Annotated[bool, typer.Option("--no-images", help="Leave the sample images out.")] = False,
) -> None:
    """Rebuild the report from stored results."""
    show(augaudit.rebuild_report(folder, no_images))


def show(audit: "Audit") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from augaudit.report.page import tables_of

    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)
    for table in tables_of(audit):
        grid = Table(title=table.title, title_justify="left", box=box.SIMPLE_HEAD)
        for number, column in enumerate(table.rows[0]):
            grid.add_column(column, justify="right" if number else "left", overflow="fold")
        for row in table.rows:
            grid.add_row(*row.values())
        console.print(grid)
    console.print(repr(audit), soft_wrap=True)
    if not audit.arms:
        raise typer.Exit(1)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"augaudit {version('augaudit')}")
        raise typer.Exit


@app.callback()
def common(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
