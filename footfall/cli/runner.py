"""What happens around every command: progress, the closing table, and the exit status."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

import footfall
from abm.runtime.errors import InputError
from footfall.cli.progress import showing_progress

if TYPE_CHECKING:
    from footfall.reports.output import Result


def plain_console(stderr: bool = False) -> Console:
    """A console that prints users' names as they are."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def exit_statuses(out: Path | None = None) -> Iterator[None]:
    """Bad input exits with 2, and anything else with 1. Only a fault in the program shows a traceback."""
    try:
        yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        typer.echo(f"Error: {error.strerror or error}{where}", err=True)
        raise typer.Exit(1) from None
    except MemoryError:
        typer.echo("Error: Out of memory. Try fewer workers or a smaller job.", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        advice = f" To continue, repeat the command with: -o {out} --resume" if out and out.exists() else ""
        typer.echo(f"Interrupted.{advice}", err=True)
        raise typer.Exit(1) from None


def new_folder(command: str) -> Path:
    """Named so that folders sort by time, and runs that start in the same second differ."""
    return Path("results", f"{command}-{datetime.now():%Y%m%d-%H%M%S}-{token_hex(2)}")


@cache
def _load_libraries(command: str) -> None:
    """Imports make many objects, and all of them last. Searching them for garbage only slows the start."""
    gc.disable()
    try:
        getattr(footfall, command)
    finally:
        gc.freeze()
        gc.enable()


def call(command: str, *inputs: Any, **options: Any) -> None:
    """Call `footfall.<command>` and show its result. Options left at None keep the function's defaults.

    The exception is `out=None`, which gets a new folder. A command that writes nothing passes no `out`.
    """
    if "out" in options and options["out"] is None and not options.get("resume"):
        options["out"] = new_folder(command)
    given = {name: value for name, value in options.items() if value is not None}
    with exit_statuses(given.get("out")):
        with showing_progress(plain_console(stderr=True)):
            _load_libraries(command)
            result = getattr(footfall, command)(*inputs, **given)
        show(result)
    raise typer.Exit(result.exit_status())


def show(result: "Result") -> None:
    console = plain_console()
    if not console.is_terminal:
        console.width = 200  # a log has no edge to fold a table at
    console.print(result.title, style="bold")
    for sentence in result.lead():
        console.print(sentence, soft_wrap=not console.is_terminal)
    if brief := result.brief_table():
        table = Table(box=box.SIMPLE_HEAD, caption=brief.note() or None, caption_justify="left")
        for heading, numeric in zip(brief.headings(), brief.numeric(), strict=True):
            table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
        for row in brief.rows():
            table.add_row(*row)
        console.print(table)
    if result.notice:
        console.print(result.notice, soft_wrap=True)
    if result.folder:
        console.print(f"Report: {result.folder / 'report.html'}", soft_wrap=True)
