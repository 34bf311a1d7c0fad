"""`footfall calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from footfall.cli import options
from footfall.cli.runner import call


def command(
    jobs: Annotated[
        list[Path],
        Argument(metavar="JOB...", help="Calibration jobs, or tables of transactions. Several make a batch."),
    ],
    out: options.Out = None,
    seed: options.Seed = None,
    overrides: options.Overrides = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a market to transactions, and score it on purchases that it has not seen."""
    call(
        "calibrate",
        *jobs,
        out=out,
        seed=seed,
        overrides=overrides,
        workers=workers,
        scheduler=scheduler,
        resume=resume,
        overwrite=overwrite,
    )
