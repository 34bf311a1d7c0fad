"""The options that commands share. A command takes those it needs: `seed: options.Seed = None`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Scenario = Annotated[Path, Argument(metavar="SCENARIO", help="A scenario file, or a fitted market's folder.")]
Study = Annotated[Path, Argument(metavar="STUDY", help="A study file.")]
Out = Annotated[
    Path | None,
    Option("--out", "-o", metavar="DIR", help="Folder for the results. Default: a new one under ./results."),
]
Seed = Annotated[
    int | None, Option("--seed", metavar="N", min=0, help="Random seed, in place of the file's.")
]
Replicates = Annotated[
    int | None, Option("--replicates", metavar="N", min=1, help="How many times to repeat the simulation.")
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", min=1, help="Cores to use. Default: all of them.")
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY.PATH=VALUE", help="Change one setting of the file. May be repeated."),
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
Resume = Annotated[bool, Option("--resume", help="Continue the interrupted work in the -o folder.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the results in the -o folder.")]
