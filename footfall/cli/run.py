"""`footfall run`."""

from typing import Annotated

from typer import Option

from footfall.cli import options
from footfall.cli.runner import call


def command(
    scenario: options.Scenario,
    transactions: Annotated[
        bool, Option("--transactions", help="Also write the purchase log, and a job that calibrates on it.")
    ] = False,
    out: options.Out = None,
    seed: options.Seed = None,
    replicates: options.Replicates = None,
    overrides: options.Overrides = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Simulate a market."""
    call("run", **locals())
