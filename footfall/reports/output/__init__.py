"""What every command returns, and how it reaches a folder, a report and a notebook."""

from footfall.reports.output.folder import claim_folder
from footfall.reports.output.manifest import Provenance
from footfall.reports.output.report import Block, KeyFigure, Report, Section
from footfall.reports.output.result import Result, write_files
from footfall.reports.output.saved import load_result
from footfall.reports.output.table import TextTable

__all__ = [
    "Block",
    "KeyFigure",
    "Provenance",
    "Report",
    "Result",
    "Section",
    "TextTable",
    "claim_folder",
    "load_result",
    "write_files",
]
