"""`footfall optimize`."""

from footfall.cli import options
from footfall.cli.runner import call


def command(
    study: options.Study,
    out: options.Out = None,
    seed: options.Seed = None,
    replicates: options.Replicates = None,
    overrides: options.Overrides = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Search for the best prices, promotion, product design or range."""
    call("optimize", **locals())
