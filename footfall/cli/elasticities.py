"""`footfall elasticities`."""

from typing import Annotated

from typer import Option

from footfall.cli import options
from footfall.cli.runner import call


def command(
    scenario: options.Scenario,
    products: Annotated[
        list[str] | None,
        Option("--product", metavar="ID", help="Change only this product's price. May be repeated."),
    ] = None,
    change: Annotated[
        float | None, Option(metavar="SHARE", help="The price change to try. Default: 0.01.")
    ] = None,
    after: Annotated[int, Option(metavar="STEPS", help="Simulate this many steps first.")] = 0,
    out: options.Out = None,
    seed: options.Seed = None,
    replicates: options.Replicates = None,
    overrides: options.Overrides = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure own and cross price effects, and where buyers go when a product is removed."""
    call("elasticities", **locals())
