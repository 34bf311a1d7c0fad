"""Figures, products, spans and events as a reader would name them."""

from typing import Any

import pandas as pd

from abm.market import Market
from footfall.formats import amount_format, counted, decimals, some_of, words
from footfall.reports.output import KeyFigure
from footfall.reports.output.table import readable
from footfall.studies.measures import AMOUNTS

_RATES = ("share", "penetration", "repeat_rate", "click_through", "conversion", "exploration_rate")


def level_text(value: float, measure: str) -> str:
    if measure in AMOUNTS:
        return format(value, f",.{decimals(value, 3)}f")
    return f"{value:.1%}" if measure in _RATES else readable(value)


def _change_and_range(row: Any, measure: str) -> tuple[str, str]:
    ends = [row["change"], row["low"], row["high"]]
    if measure in _RATES:
        change, low, high = (f"{100 * end:+z.2f}" for end in ends)
        change += " points"
    elif measure in AMOUNTS:
        size = row["change"] or row["high"]
        change, low, high = (format(end, f"+z{amount_format(size)}") for end in ends)
    else:
        change, low, high = (f"{round(end, 4):+z.3g}" for end in ends)
    return change, "" if pd.isna(row["low"]) or low == high else f"{low} to {high}"


def change_text(row: Any, measure: str) -> str:
    """A row's `change` with its interval, such as "+120 (+100 to +141)"."""
    change, between = _change_and_range(row, measure)
    return f"{change} ({between})" if between else change


def change_figure(label: str, row: Any, measure: str) -> KeyFigure:
    change, between = _change_and_range(row, measure)
    return KeyFigure(label, change, between and f"90%: {between}")


def relative_text(row: Any) -> str:
    return f"{row['change'] / abs(row['base']):+z.1%}"


def readable_changes(rows: pd.DataFrame, *labels: str, measure: str = "measure") -> pd.DataFrame:
    records = rows.to_dict("records")
    return rows[[*labels]].assign(
        **{measure: rows[measure].map(words)},
        before=[level_text(row["base"], row[measure]) for row in records],
        after=[level_text(row["value"], row[measure]) for row in records],
        **{"change (90% interval)": [change_text(row, row[measure]) for row in records]},
    )


def products_called(market: Market, ids: pd.Index, most: int = 3) -> str:
    """Several products as a reader would name them: all, whole brands, or the first few."""
    table = market.catalog.table
    chosen = table["product"].isin(ids)
    if 1 < len(ids) == chosen.sum():
        if chosen.all():
            return "all products"
        brands = table["brand"][chosen].dropna().unique() if "brand" in table else []
        if len(brands) and table["brand"].isin(brands).equals(chosen):
            return f"brand{'s' * (len(brands) > 1)} {some_of(brands, most)}"
    return some_of(ids, most)


def span(market: Market) -> str:
    return counted(market.scenario.steps, market.scenario.step)


def event_marks(market: Market) -> list[tuple[int, str]]:
    """The step in which each event starts, and a label for a chart."""
    scenario, ids = market.scenario, market.catalog.ids
    marks = [
        (
            max(0, each.first_day) // scenario.step_days + 1,
            f"{each.event.kind}: {products_called(market, ids[each.products], 1)}",
        )
        for each in market.timeline.events
    ]
    return sorted(mark for mark in marks if mark[0] <= scenario.steps)
