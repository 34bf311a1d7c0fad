"""What a market sold, and its report."""

from pathlib import Path
from typing import Self

import pandas as pd

from abm.market import Market
from footfall.formats import amount_format, counted, some_of
from footfall.reports import charts
from footfall.reports.notes import fixed_market_note
from footfall.reports.output import KeyFigure, Result, Section, TextTable, write_files
from footfall.reports.wording import event_marks, span
from footfall.studies.export import calibration_files
from footfall.studies.runs import pick
from footfall.studies.simulation import Sold


class Simulation(Result):
    """What a market sold."""

    market: Market
    sales: pd.DataFrame
    """replicate, step, product, units, revenue, purchases."""
    totals: pd.DataFrame
    """Each product's mean over the replicates, best seller first."""
    metrics: pd.DataFrame | None = None
    """replicate, step, segment, metric, value, where consumers learn or a platform ranks."""
    transactions: pd.DataFrame | None = None
    """The first replicate's purchases, if they were asked for."""

    @classmethod
    def of(cls, sold: Sold) -> Self:
        return cls(title=sold.market.scenario.name, summary=sold.summary, market=sold.market, **sold.tables)

    def lead(self) -> list[str]:
        replicates, best = self.summary["replicates"], self.totals.iloc[0]
        sentences = [
            f"{counted(len(self.market.population), 'consumer')} made {self.summary['purchases']:,.0f} "
            f"purchases in {span(self.market)}"
            + (f" (the mean of {replicates:,} runs)." if replicates > 1 else ".")
        ]
        if self.market.scenario.past_sales is not None:  # its consumers and their purchases are made up
            units = self.summary["units"]
            sentences = [f"The market sold {units:{amount_format(units)}} units in {span(self.market)}."]
        if self.metrics is not None and len(self.market.segments) > 1:
            regret = pick(self.metrics, metric="regret").groupby("segment")["value"].mean().sort_values()
            ranked = some_of((f"{segment} ({value:.3g})" for segment, value in regret.items()), 10)
            sentences += [f"Mean regret per choice, lowest first: {ranked}."] * bool(ranked)
        elif best["units"]:
            sentences.append(f"The best seller is {best['product']}, with {best['share']:.1%} of the units.")
        events = self.market.timeline.events
        if self.transactions is not None and any(each.segments is not None for each in events):
            sentences.append(
                "prices.csv and promotions.csv cannot show that an event reached only some segments."
            )
        return sentences + (fixed_market_note(self.market) if events else [])

    def key_figures(self) -> list[KeyFigure]:
        names = [name for name in ("purchases", "units", "revenue", "margin") if self.summary.get(name)]
        return [
            KeyFigure(
                name.capitalize(),
                format(self.summary[name], amount_format(self.summary[name])),
                span(self.market),
            )
            for name in names
        ]

    def brief(self, rows: int = 12) -> TextTable:
        amounts = self.totals.head(rows).filter(["units", "revenue", "margin"]).abs()
        typical = amounts[amounts > 0].median()
        formats = {"share": ".1%"} | {name: amount_format(size) for name, size in typical.items()}
        return TextTable(
            self.totals.drop(columns=["purchases"] + ["revenue"] * (not self.summary["revenue"])),
            formats,
            max_rows=rows,
        )

    def sections(self) -> list[Section]:
        step, marks, sales = self.market.scenario.step.capitalize(), event_marks(self.market), self.sales
        shares = [charts.shares_over_time(sales, time_title=step, events=marks, title="By product")]
        if "brand" in self.totals:
            sales = sales.assign(brand=sales["product"].map(self.totals.set_index("product")["brand"]))
            by_brand = sales.fillna({"brand": "No brand"})
            shares.append(charts.shares_over_time(by_brand, by="brand", time_title=step, title="By brand"))
        sections = [Section("Shares over time", shares), Section("Products", [self.brief(50)])]
        if self.metrics is None:
            return sections
        curves = charts.metric_curves(self.metrics, step)
        return [Section("How consumers fare", [list(curves.values())]), *sections]

    def write_extras(self, folder: Path) -> None:
        if self.transactions is not None:
            write_files(calibration_files(self.market), folder)
