"""`footfall app`."""

import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import footfall
from footfall.cli.runner import exit_statuses


def command(
    scenario: Annotated[
        Path | None,
        Argument(metavar="[SCENARIO]", help="A scenario, or a result folder. Default: an example."),
    ] = None,
    port: Annotated[
        int | None, Option("--port", metavar="N", min=0, max=65535, help="Default: 8765, or any free port.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the app in your browser.")] = True,
) -> None:
    """Watch a market, change it and calibrate it in your browser."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that uploads are removed, as after Ctrl+C
    with exit_statuses():
        footfall.app(
            scenario,
            port=port,
            open_browser=browser,
            on_ready=lambda address: echo(f"Footfall is at {address}. Press Ctrl+C to stop."),
        )
