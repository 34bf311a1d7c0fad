"""`footfall demo`."""

from footfall.cli import options
from footfall.cli.runner import call


def command(
    out: options.Out = None,
    seed: options.Seed = None,
    replicates: options.Replicates = None,
    overrides: options.Overrides = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """The whole story on example data: calibrate mayonnaise, validate it, and try a promotion."""
    call("demo", **locals())
