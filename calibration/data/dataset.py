"""What an import produces."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from abm.io.tables import as_text


@dataclass(frozen=True, eq=False)
class Dataset:
    """Clean tables, sorted so that the order of the input rows leaves no trace. Ids are text."""

    purchases: pd.DataFrame
    """customer, product, date (midnight) or order (0-based rank within the customer, shared by a basket),
    quantity, price (paid per unit, or NaN). Where given: time (the full timestamp), regular_price, store,
    rating, reward, market, round, occasion, and whatever else `columns` names. Empty for sales totals."""
    products: pd.DataFrame
    """product, its attributes (float or text), and where given price, cost and market."""
    ledger: pd.DataFrame
    """reason, rows, units, revenue. The first row is `read`; the others, from `kept` on, add up to it."""
    side_ledger: pd.DataFrame | None = None
    """table, reason, rows: the same account of each other table."""
    consumers: pd.DataFrame | None = None
    """customer, then demographics and location."""
    promotions: pd.DataFrame | None = None
    """product, start, end (inclusive), store (NaN for all), kind."""
    prices: pd.DataFrame | None = None
    """product, start, store (NaN for all), price. Where given: end, regular_price, available (bool)."""
    network: pd.DataFrame | None = None
    """customer, neighbour, and where given weight."""
    ideal_points: pd.DataFrame | None = None
    """customer, then a column per attribute or per `attribute=level`."""
    offers: pd.DataFrame | None = None
    """occasion, product, price, promotion: each occasion's shelf in a choice table."""
    sales: pd.DataFrame | None = None
    """week (as the table dates it; for daily rows, its Monday), product, units and price (or NaN). Where
    given: store, cost, and each of `promotion_kinds` from 0 to 1."""
    promotion_kinds: list[str] = field(default_factory=list)
    numbers_weeks: bool = False
    """Whether the table numbers its weeks, so that their dates are made up."""
    stores: pd.DataFrame | None = None
    """store, then its attributes."""
    trips: pd.DataFrame | None = None
    """customer, date, and store where given: every trip in a log that shows more than this category."""
    other_categories: pd.DataFrame | None = None
    """customer, month, and sums over their lines in the other categories of such a log."""
    matched: dict[str, str] = field(default_factory=dict)
    """The log's header for each of our names."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """What the user must hear before any result, such as a large share of revenue that was left out."""
    sources: list[Path] = field(default_factory=list)


def canonical(frame: pd.DataFrame, *first: str) -> pd.DataFrame:
    """Rows sorted by the `first` columns and then by all others, with categoricals as text."""
    keys = dict.fromkeys([*(name for name in first if name in frame), *frame.columns])
    frame = frame.sort_values(list(keys), ignore_index=True)
    for name in frame.select_dtypes("category"):
        frame[name] = as_text(frame[name])
    return frame
