"""A report: the answer in sentences, then key figures, then sections of charts and tables."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from footfall.reports.charts import CONFIG, Chart
from footfall.reports.output.table import TextTable

Block: TypeAlias = str | TextTable | pd.DataFrame | Chart | Sequence[Chart]
"""A paragraph, a table, a chart, or a list of charts that stand side by side."""


@dataclass(frozen=True)
class KeyFigure:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    lead: Sequence[str] = ()
    key_figures: Sequence[KeyFigure] = ()
    sections: Sequence[Section] = ()
    footer: str = ""

    def body(self) -> str:
        """The header and the sections. Each chart is an empty `.chart`, followed by its JSON."""
        sections = [(section.title, [_laid_out(b) for b in section.blocks]) for section in self.sections]
        return render("body.html", report=self, sections=sections)

    def html(self) -> str:
        """One page that needs no other file and no network."""
        body, script = self.body(), files("plotly") / "package_data" / "plotly.min.js"
        plotly = script.read_text(encoding="utf-8") if '<div class="chart"' in body else ""
        return render("report.html", report=self, body=body, plotly=plotly, config=CONFIG)


def _laid_out(block: Block) -> tuple[str, Any]:
    if isinstance(block, str):
        return "text", block
    if isinstance(block, TextTable | pd.DataFrame):
        return "table", TextTable.of(block)
    return "charts", [_captioned(chart) for chart in ([block] if isinstance(block, dict) else block)]


def _captioned(chart: Chart) -> tuple[str, Chart]:
    """The title moves out of the chart and into the page, where it can wrap."""
    layout = dict(chart["layout"])
    title = layout.pop("title", {}).get("text", "")
    layout["margin"] = layout.get("margin", {}) | {"t": 16}
    return html.unescape(title), chart | {"layout": layout}


@cache
def _templates() -> Environment:
    loader = PackageLoader("footfall.reports.output")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def fragment(name: str, *values: Any) -> str:
    """One of the parts that pages are made of, such as `key_figures` or `style`."""
    return str(getattr(_templates().get_template("parts.html").module, name)(*values)).strip()
