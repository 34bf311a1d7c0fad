"""`footfall init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from footfall.cli.runner import call


def command(
    table: Annotated[
        Path | None, Argument(metavar="[TABLE]", help="Your transactions, choices or sales totals.")
    ] = None,
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to write to.")] = Path(),
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY.PATH=VALUE", help="How to read the table, such as data.date_order=dmy."),
    ] = None,
) -> None:
    """Copy the examples here, or write a calibration job for your own table."""
    call("init", table, out=out, overrides=overrides)
