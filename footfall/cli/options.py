"""The options that commands share."""

from collections.abc import Callable, Collection
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option


def _common(
    out: Annotated[
        Path | None,
        Option(
            "--out", "-o", metavar="DIR", help="Folder for the results. Default: a new one under ./results."
        ),
    ] = None,
    seed: Annotated[
        int | None, Option("--seed", metavar="N", min=0, help="Random seed, in place of the file's.")
    ] = None,
    replicates: Annotated[
        int | None, Option(metavar="N", min=1, help="How many times to repeat the simulation.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY.PATH=VALUE", help="Change one setting of the file. May be repeated."),
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Cores to use. Default: all.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue the interrupted work in the -o folder.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the results in the -o folder.")] = False,
) -> None: ...


def with_common_options(without: Collection[str] = ()) -> Callable:
    """Shows Typer the common options in place of a command's last parameter, `**common`."""

    def extend(command: Any) -> Callable:
        *own, _ = signature(command).parameters.values()
        common = [option for name, option in signature(_common).parameters.items() if name not in without]
        command.__signature__ = Signature([*own, *common])
        return command

    return extend
