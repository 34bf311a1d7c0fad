"""`footfall recommend`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from footfall.cli import options
from footfall.cli.runner import call


def command(
    scenario: options.Scenario,
    customer: Annotated[
        list[str] | None,
        Option(metavar="ID", help="May be repeated. Without it, all customers go into a table."),
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many products for each.")] = 5,
    purchases: Annotated[
        Path | None,
        Option(metavar="TABLE", help="New purchases to learn from first: customer, product, date."),
    ] = None,
    out: options.Out = None,
    seed: options.Seed = None,
    overrides: options.Overrides = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Rank products for a customer, with the reasons."""
    given = dict(locals())
    if customer and out is None:
        del given["out"]
    call("recommend", **given)
