"""The `footfall` command. It holds no logic."""

import gc

from footfall.cli.commands import cli

__all__ = ["cli", "main"]


def main() -> None:
    try:
        cli(prog_name="footfall")
    finally:
        gc.freeze()  # or the interpreter would search every library's objects for garbage as it exits
