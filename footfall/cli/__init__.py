"""The `footfall` command. It holds no logic: each command calls the function of its name in `footfall`."""

import gc
from importlib import import_module
from typing import Annotated

import typer

import footfall

# Each is a module of this package with a function `command`. The help lists them in this order.
COMMANDS: list[str] = [
    "demo",
    "init",
    "run",
    "calibrate",
    "compare",
    "elasticities",
    "recommend",
    "optimize",
    "sweep",
    "diagnose",
    "app",
]

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in COMMANDS:
    cli.command(name)(import_module(f"footfall.cli.{name}").command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"footfall {footfall.__version__}")
        raise typer.Exit


@cli.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Simulate a consumer market, calibrate it on transactions, and ask it what-if questions."""


def main() -> None:
    try:
        cli(prog_name="footfall")
    finally:
        gc.freeze()  # or the interpreter would search every library's objects for garbage as it exits
