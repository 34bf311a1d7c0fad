"""Products, spans and events as a reader would name them."""

import math
from collections.abc import Iterable

import pandas as pd

from abm.market import Market


def words(name: object) -> str:
    return str(name).replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def decimals(size: float, figures: int) -> int:
    """How many show a number of this size to so many significant figures."""
    return max(0, figures - 1 - math.floor(math.log10(abs(size)))) if size and math.isfinite(size) else 0


def amount_format(size: float) -> str:
    """For units or money of about this size, whether the market counts in grams or in tonnes."""
    return f",.{decimals(size, 2)}f"


def price_format(size: float) -> str:
    return f",.{max(2, decimals(size, 3))}f"


def some_of(names: Iterable[object], most: int = 3) -> str:
    listed = [str(name) for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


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


def fixed_market_note(*markets: Market) -> list[str]:
    if any(each.scenario.demand.attraction or each.scenario.demand.category_elasticity for each in markets):
        return []
    return [
        "This is a fixed market: nobody starts or stops buying the category, whatever its prices and range. "
        "A general price rise then looks almost free. Set demand.category_elasticity to let its size respond."
    ]
