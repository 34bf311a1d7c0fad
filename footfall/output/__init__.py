"""What every command returns, and how it reaches a folder, a report and a notebook."""

from footfall.output.command import perform
from footfall.output.folder import claim_folder
from footfall.output.manifest import Provenance
from footfall.output.report import Block, KeyFigure, Report, Section
from footfall.output.result import Result
from footfall.output.saved import load_result
from footfall.output.table import Table

__all__ = [
    "Block",
    "KeyFigure",
    "Provenance",
    "Report",
    "Result",
    "Section",
    "Table",
    "claim_folder",
    "load_result",
    "perform",
]
