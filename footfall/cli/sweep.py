"""`footfall sweep`."""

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
    """Run a scenario over a grid of settings, or measure which of them matter."""
    call("sweep", **locals())
