"""The `footfall` command. It holds no logic."""

import gc
import sys
from io import TextIOWrapper

from footfall.cli.commands import cli

__all__ = ["cli", "main"]


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal's encoding lacks
    try:
        cli(prog_name="footfall")
    finally:
        gc.freeze()  # or the interpreter would search every library's objects for garbage as it exits
