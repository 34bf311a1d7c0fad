"""`footfall.run`: simulate a scenario."""

from pathlib import Path

import pandas as pd

from abm.io.documents import Overrides
from abm.io.inputs import noting_inputs
from abm.market import Market
from abm.model import MarketModel
from abm.runtime.executor import spread
from abm.scenario import ScenarioSource
from abm.stages.sales import PurchaseLog, transaction_table
from footfall.reports import charts
from footfall.reports.output import KeyFigure, Result, Section, Table, perform
from footfall.studies.export import calibration_files, dated
from footfall.studies.runs import finish, pick, ratio, scenario_for, stacked, threads_for, write_files
from footfall.studies.wording import (
    amount_format,
    counted,
    decimals,
    event_marks,
    fixed_market_note,
    some_of,
    span,
)

EXACT_FIGURES = 12  # a sum of many prices has rounding noise beyond these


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

    def lead(self) -> list[str]:
        replicates, best = self.summary["replicates"], self.totals.iloc[0]
        sentences = [
            f"{counted(len(self.market.population), 'consumer')} made {self.summary['purchases']:,.0f} "
            f"purchases in {span(self.market)}"
            + (f" (the mean of {replicates:,} runs)." if replicates > 1 else ".")
        ]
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

    def brief(self, rows: int = 12) -> Table:
        amounts = self.totals.head(rows).filter(["units", "revenue", "margin"]).abs()
        typical = amounts[amounts > 0].median()
        formats = {"share": ".1%"} | {name: amount_format(size) for name, size in typical.items()}
        return Table(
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


@noting_inputs()
def run(
    scenario: ScenarioSource,
    *,
    transactions: bool = False,
    replicates: int | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Simulation:
    """Simulate a scenario. With `transactions`, keep the first replicate's log and a job that fits it."""
    loaded = scenario_for(scenario, overrides, seed, replicates)
    return perform(
        "run",
        lambda _: _simulate(Market(loaded), transactions),
        settings={"scenario": loaded, "transactions": transactions},
        seed=loaded.seed,
        workers=workers,
        scheduler=scheduler,
        out=out,
        resume=resume,
        overwrite=overwrite,
    )


def _replicate(shared: tuple[Market, bool], replicate: int) -> tuple[pd.DataFrame, ...]:
    market, keep_log = shared
    model, log = MarketModel(market, replicate=replicate), PurchaseLog()
    if keep_log and replicate == 0:
        model.stages.replace(log=log)
    finish(model)
    empty = pd.DataFrame({"customer": [], "day": [], "product": []})
    return model.sales.table(), model.metrics(), transaction_table(market, log.days) if log.days else empty


def _simulate(market: Market, keep_log: bool) -> Simulation:
    scenario, catalog = market.scenario, market.catalog
    count = scenario.replicates or 1
    with threads_for(market):
        runs = spread(_replicate, (market, keep_log), range(count), "Replicates" if count > 1 else None)
        tables, metrics, logs = zip(*runs, strict=True)
    sales = stacked(dict(enumerate(tables, 1)), "replicate")
    sums = sales.groupby("product")[["purchases", "units", "revenue"]].sum().reindex(catalog.ids)
    totals = catalog.table.filter(["product", "name", "brand"]).join(sums / count, on="product")
    totals["share"] = ratio(totals["units"], totals["units"].sum())
    margin = (totals["revenue"] - totals["units"] * catalog.cost).where(totals["units"] > 0, 0)
    if "cost" in catalog.table and margin.notna().all():
        totals["margin"] = margin
    summary = totals.filter(["purchases", "units", "revenue", "margin"]).sum().to_dict()
    counts = sales.filter(["purchases", "units"]).select_dtypes("integer")
    summary |= {name: int(summary[name]) for name in counts if count == 1}
    return Simulation(
        title=scenario.name,
        summary=summary | {"replicates": count, "steps": scenario.steps, "consumers": len(market.population)},
        market=market,
        sales=sales.round({"revenue": decimals(sales["revenue"].max(), EXACT_FIGURES)}),
        totals=totals.sort_values("units", ascending=False, kind="stable", ignore_index=True),
        metrics=stacked(dict(enumerate(metrics, 1)), "replicate") if len(metrics[0]) else None,
        transactions=dated(market, logs[0]) if keep_log else None,
    )
