"""`footfall compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from footfall.cli import options
from footfall.cli.runner import call


def command(
    base: Annotated[Path, Argument(metavar="BASE", help="A scenario file, or a fitted market's folder.")],
    variants: Annotated[
        list[Path], Argument(metavar="VARIANT...", help="Scenarios, or files of changes to the base.")
    ],
    costs: Annotated[
        Path | None, Option(metavar="TABLE", help="A table of product and cost per unit.")
    ] = None,
    margin: Annotated[
        float | None,
        Option(metavar="SHARE", help="The assumed margin of products without a cost, such as 0.3."),
    ] = None,
    out: options.Out = None,
    seed: options.Seed = None,
    replicates: options.Replicates = None,
    overrides: options.Overrides = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Ask what if: a base against its variants, with shared luck."""
    given = dict(locals())
    call("compare", given.pop("base"), *given.pop("variants"), **given)
