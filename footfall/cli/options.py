"""The options that commands share, and the refusal of options that would have no effect."""

from collections import Counter
from collections.abc import Callable, Collection
from inspect import Signature, signature
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

SETTING_OF = {"seed": "seed", "replicates": "replicates", "restaurants": "data.products"}
"""Options that are short for a `--set` of this key."""


class StrictCommand(TyperCommand):
    """Refuses an option that another would silently override."""

    def get_short_help_str(self, limit: int = 0) -> str:
        """The list of commands wraps this, where it would cut it short."""
        return self.help or ""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        rest = super().parse_args(ctx, args)
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given {times} times. Give it once.")
        if ctx.params.get("overwrite") and ctx.params["out"] is None:
            ctx.fail("--overwrite needs the folder to replace. Name it with -o.")
        keys = [setting.partition("=")[0].strip() for setting in ctx.params.get("overrides") or ()]
        settings = [(f"--set {key}", key) for key in keys]
        settings += [
            (f"--{name}", key) for name, key in SETTING_OF.items() if ctx.params.get(name) is not None
        ]
        for (earlier, lost), (later, key) in combinations(settings, 2):
            if f"{lost}.".startswith(f"{key}."):
                ctx.fail(f"{earlier} would have no effect, as {later} replaces it. Give one of them.")
        return rest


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
        bool, Option("--resume", help="Continue the work in the -o folder, unless it is finished.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the unedited result in the -o folder.")
    ] = False,
) -> None: ...


def with_common_options(without: Collection[str] = ()) -> Callable:
    """Shows Typer the common options in place of a command's last parameter, `**common`."""

    def extend(command: Any) -> Callable:
        *own, _ = signature(command).parameters.values()
        common = [option for name, option in signature(_common).parameters.items() if name not in without]
        command.__signature__ = Signature([*own, *common])
        return command

    return extend
