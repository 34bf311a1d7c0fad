"""`footfall diagnose`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from footfall.cli import options
from footfall.cli.runner import call


def command(
    orders: Annotated[Path, Argument(metavar="ORDERS", help="An order log, or a calibration job.")],
    restaurants: Annotated[
        Path | None, Option(metavar="TABLE", help="A row per restaurant: cuisine, price, city and so on.")
    ] = None,
    out: options.Out = None,
    seed: options.Seed = None,
    overrides: options.Overrides = None,
    workers: options.Workers = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure how customers explore, beside the values published for Deliveroo."""
    call(
        "diagnose",
        orders,
        restaurants,
        out=out,
        seed=seed,
        overrides=overrides,
        workers=workers,
        resume=resume,
        overwrite=overwrite,
    )
