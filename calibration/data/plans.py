"""A user's plan, under whatever headers a sales table may have, as the table that a scenario takes."""

from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from abm.io.tables import Table, as_text, open_table, snake_case
from abm.runtime.errors import InputError, suggest
from abm.state.clock import WEEK
from abm.state.market_state import MarketState
from calibration.data.columns import Columns
from calibration.data.joins import near_misses
from calibration.data.spellings import PROMOTION_KINDS, spellings

FEW_NEW = 0.5  # of the products or stores that a plan names; more suggests that it is for another market
_REMARKS = ("name", "description", "note", "notes", "comment", "comments", "remark", "remarks", "price_now")


def plan_table(source: Path | pd.DataFrame, market: MarketState) -> pd.DataFrame:
    """Columns that describe the market's products, such as brand, are skipped."""
    kinds, descriptive = market.promotion_kinds, market.catalog.table.columns
    table = open_table(source, expected=[*spellings("plan"), *kinds], name="plan")
    own = {kind: table.find(kind) for kind in kinds if kind not in PROMOTION_KINDS and table.find(kind)}
    columns = Columns(table, "plan", {})
    plan = pd.DataFrame({"product": as_text(columns.filled_ids("product"))})
    if "store" in columns:
        plan["store"] = as_text(columns.ids("store"))
    if "date" in columns:
        plan["week"] = _weeks(table, columns["date"], market.clock.start)
    for role in ("price", "cost", "available", *PROMOTION_KINDS):
        if role in columns and columns[role] not in own.values():
            plan[role] = columns.numbers(role, flags=role not in ("price", "cost"))
    for kind, column in own.items():
        plan[kind] = table.numbers(str(column), flags=True)
    ignored = {*own.values(), *_REMARKS, *map(snake_case, descriptive)}
    for column in (column for column in columns.others if column not in ignored):
        known = ["week", "store", "price", "cost", "available", "promotion", *kinds]
        raise InputError(
            f"{table.label}: a plan has no column '{table.headers[column]}'. Rename or remove it. "
            + suggest(column, known)
        )
    if "price" in plan:  # Scanner data gives a price of 0 for a week in which nothing sold.
        plan["price"] = plan["price"].mask(plan["price"] == 0)
    plan.attrs["origin"] = table.label
    return plan


def _weeks(table: Table, column: str, start: date | None) -> pd.Series:
    """Dates such as 08/01/2024 are read in the one order that makes them the market's weeks."""
    if table.matches(column, "[0-9]{0,4}").all():
        return table.numbers(column)
    try:
        return table.dates(column)
    except InputError as error:
        readings = []
        for order in ("dmy", "mdy", "ymd"):
            with suppress(InputError):
                weeks = table.in_date_order(order).dates(column)
                days = (weeks.dropna() - pd.Timestamp(start or 0)).dt.days
                readings += [weeks] * bool(((days >= 0) & (days % WEEK == 0)).all())
        if readings and all(each.equals(readings[0]) for each in readings):
            return readings[0]
        raise InputError(f"{table.label}: write its weeks as in 2027-01-31. {error}") from error


def for_market(plan: pd.DataFrame, market: MarketState) -> tuple[pd.DataFrame, list[str]]:
    """A plan without its rows for products and stores that have no history, and a warning of those.

    A price for one store and week puts the product on that shelf, unless the plan says what is `available`.
    """
    label, warnings = plan.attrs.get("origin", "plan"), []
    for key, known in (("product", market.catalog.ids), ("store", market.stores[1:])):
        named = pd.Index(plan[key].dropna().unique()) if key in plan else known
        for stranger, twin in near_misses(named, known):
            raise InputError(
                f"{label}: the {key} '{stranger}' is written '{twin}' in the market. Write them alike."
            )
        new = named.difference(known)
        if 0 < len(new) <= FEW_NEW * len(named):
            rows = plan[key].isin(new)
            warnings.append(
                f"{rows.sum():,} rows of the plan are left out, as the market has no {key} "
                f"{', '.join(new[:5])}."
            )
            plan = plan[~rows]
    pinned = "store" in plan or len(np.unique(market.home_store)) == 1
    if pinned and {"week", "price"} <= set(plan) and "available" not in plan:
        plan = plan.assign(
            available=plan.filter(["week", "store", "price"]).notna().all(axis=1).map({True: 1.0})
        )
    return plan, warnings
