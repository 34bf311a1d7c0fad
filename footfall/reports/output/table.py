"""Tables for people to read, formatted alike in a report, a notebook and a terminal."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pandas as pd

MOST_DECIMALS = 6  # enough for a price per gram


def readable(value: Any, spec: str | None = None) -> str:
    """A cell as text: by the format `spec`, or else with three significant figures and whole thousands."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if not pd.api.types.is_number(value):
        return str(value)
    if spec is not None:
        return format(value, spec)
    if pd.api.types.is_integer(value) or value == 0 or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.{min(max(2 - math.floor(math.log10(abs(value))), 1), MOST_DECIMALS)}f}"


@dataclass(frozen=True, eq=False)
class TextTable:
    """The first `max_rows` of `frame`, without its index. `formats` maps columns to specs such as ".1%"."""

    frame: pd.DataFrame
    formats: Mapping[str, str] = field(default_factory=dict)
    caption: str = ""
    max_rows: int = 50
    links: Sequence[str] = ()  # where each row's first cell leads, in a report

    @classmethod
    def of(cls, table: "TextTable | pd.DataFrame", max_rows: int = 50) -> "TextTable":
        return table if isinstance(table, TextTable) else cls(table, max_rows=max_rows)

    def headings(self) -> list[str]:
        return [str(name).replace("_", " ") for name in self.frame.columns]

    def numeric(self) -> list[bool]:
        return [kind.kind in "iuf" for kind in self.frame.dtypes]

    def rows(self) -> list[list[str]]:
        specs = [self.formats.get(name) for name in self.frame.columns]
        shown = self.frame.head(self.max_rows).itertuples(index=False, name=None)
        return [[readable(value, spec) for value, spec in zip(row, specs, strict=True)] for row in shown]

    def note(self) -> str:
        count = len(self.frame)
        return f"The first {self.max_rows:,} of {count:,} rows." if count > self.max_rows else ""
