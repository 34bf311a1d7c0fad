"""A forecast, and its report."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from abm.io.tables import read_table
from abm.market import Market
from abm.state.clock import WEEK
from footfall.formats import amount_format, counted, some_of
from footfall.reports import charts
from footfall.reports.notes import cost_notes, extrapolation_note, fixed_market_note, gap_sentences
from footfall.reports.output import KeyFigure, Result, Section, TextTable
from footfall.reports.output.table import readable
from footfall.studies.gaps import plan_gaps
from footfall.studies.outlook import Outlook, week_labels
from footfall.studies.variants import prices_outside

MONEY = ["revenue", "margin"]
SHOWN_WEEKS, LEADERS = 52, 4


class SalesForecast(Result):
    """`units` is the mean. `median` is the best single guess, and `low` to `high` holds 90%."""

    workbook: ClassVar[str] = "forecast.xlsx"

    forecast: pd.DataFrame
    """week, store (if there are several), product, units, median, low, high, revenue, and margin."""
    by_product: pd.DataFrame
    """The same over all stores. Medians and bands do not add up, so these are worked out for the sum."""
    by_week: pd.DataFrame
    """The same for the whole category."""
    history: pd.DataFrame | None = None
    """week, product, units: the sales that the market was fitted to."""

    @classmethod
    def of(cls, found: Outlook, warnings: list[str]) -> Self:
        market, weekly = found.market, found.by_week
        totals = weekly.filter(["units", *MONEY]).sum(skipna=False).dropna().to_dict()
        return cls(
            title=f"{market.scenario.name}: forecast",
            summary={"weeks": len(weekly), **totals, "warnings": warnings, "notes": _notes(found)},
            forecast=found.forecast,
            by_product=found.by_product,
            by_week=weekly,
            history=_history(market),
        )

    def _total(self, name: str) -> str:
        return format(self.summary[name], amount_format(self.summary[name]))

    def lead(self) -> list[str]:
        first = self.by_week["week"].iloc[0]
        start = readable(first) if isinstance(first, pd.Timestamp) else f"week {first}"
        money = " and ".join(f"a {name} of {self._total(name)}" for name in MONEY if name in self.summary)
        expected = (
            f"In {counted(self.summary['weeks'], 'week')} from {start}, expect {self._total('units')} units"
            + (f", for {money}." if money else ".")
        )
        return [*self.summary["warnings"], expected, *self.summary["notes"]]

    def key_figures(self) -> list[KeyFigure]:
        span = counted(self.summary["weeks"], "week")
        names = [name for name in ("units", *MONEY) if name in self.summary]
        return [KeyFigure(name.capitalize(), self._total(name), span) for name in names]

    def brief(self, rows: int = 12) -> TextTable:
        amounts = self.by_product.set_index("product").filter(["units", *MONEY])
        totals = amounts.groupby("product").sum(min_count=1).sort_values("units", ascending=False)
        return _amounts(totals.reset_index(), rows)

    def sections(self) -> list[Section]:
        leaders = self.brief().frame["product"][:LEADERS]
        products = [self._chart(product) for product in leaders] if len(leaders) > 1 else []
        pairs = [products[first : first + 2] for first in range(0, len(products), 2)]
        return [
            Section("Units by week", [self._chart(None), *pairs]),
            Section("Each product, over all weeks", [self.brief(50)]),
            Section("Each week", [_amounts(self.by_week, 60)]),
        ]

    def _chart(self, product: str | None) -> charts.Chart:
        """History running into the forecast, for one product or for all."""
        ahead, past = self.by_week, self.history
        if product is not None:
            ahead = self.by_product[self.by_product["product"] == product]
            past = None if past is None else past[past["product"] == product]
        parts = [ahead.assign(series="forecast")]
        if past is not None:
            sold = past.groupby("week", as_index=False)["units"].sum()
            parts.insert(0, sold.tail(SHOWN_WEEKS).assign(series="actual"))
        axes: dict[str, Any] = {"title": product or "All products", "x_title": "Week", "y_title": "Units"}
        with charts.shared_colors({"actual": charts.INK}):
            return charts.lines(
                pd.concat(parts), "week", "units", by="series", low="low", high="high", from_zero=True, **axes
            )


def _amounts(table: pd.DataFrame, rows: int) -> TextTable:
    typical = table.drop(columns=["week", "product"], errors="ignore").abs().median()
    formats = {str(name): amount_format(size) for name, size in typical.items()}
    return TextTable(table, formats | {"week": "d"}, max_rows=rows)


def _history(market: Market) -> pd.DataFrame | None:
    source, start = market.scenario.past_sales, market.clock.start
    if source is None or start is None:
        return None
    columns = ["week", "product", "units"]
    past = read_table(
        source, ids=["product"], numbers=["units"], dates=["week"], required=columns, name="past_sales"
    )
    weeks = (past["week"] - pd.Timestamp(start)).dt.days // WEEK
    return past[columns].assign(week=week_labels(market, weeks.to_numpy()))


def _notes(found: Outlook) -> list[str]:
    market, spec = found.market, found.market.scenario.uncertainty
    notes = gap_sentences(plan_gaps(market))
    if changed := market.timeline.plan is not None or bool(market.timeline.events):
        everything = np.ones(len(market.catalog), bool)
        notes += extrapolation_note(prices_outside(market, everything, WEEK * len(found.by_week)))
        notes += fixed_market_note(market)
    gone = market.catalog.ids[market.catalog.numbers("off_shelf") > 0]
    if len(back := gone.intersection(found.by_product["product"])):
        notes.append(f"These had stopped selling, and are put back on the shelf: {some_of(back)}.")
    if not changed and market.scenario.past_sales is not None:
        notes.append("No deals are planned, so every week is at regular prices. Give a plan to add them.")
    if not (spec and (spec.level_drift or spec.level_shock)):
        notes.append(
            "This market's level neither drifts nor has shocks. Its bands count only the chance of who "
            "shops and any error of the fit, so real sales will leave them more often than one week in ten."
        )
    if found.costs.given or ("margin" in found.by_week and found.by_week["margin"].isna().any()):
        notes += cost_notes(found.costs, [market])
    return notes
