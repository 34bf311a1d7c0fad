"""A scenario's replicates, and what they sold."""

from dataclasses import dataclass

import pandas as pd

from abm.market import Market
from abm.model import MarketModel
from abm.runtime.executor import spread
from abm.stages.sales import PurchaseLog, transaction_table
from footfall.formats import decimals
from footfall.studies.export import dated
from footfall.studies.runs import finish, ratio, stacked, threads_for

EXACT_FIGURES = 12  # a sum of many prices has rounding noise beyond these


@dataclass
class Sold:
    market: Market
    summary: dict[str, float]
    tables: dict[str, pd.DataFrame]


def _replicate(shared: tuple[Market, bool], replicate: int) -> tuple[pd.DataFrame, ...]:
    market, keep_log = shared
    model, log = MarketModel(market, replicate=replicate), PurchaseLog()
    if keep_log and replicate == 0:
        model.stages.replace(log=log)
    finish(model)
    empty = pd.DataFrame({"customer": [], "day": [], "product": []})
    return model.sales.table(), model.metrics(), transaction_table(market, log.days) if log.days else empty


def simulate(market: Market, keep_log: bool) -> Sold:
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
    summary |= {"replicates": count, "steps": scenario.steps, "consumers": len(market.population)}
    found = {
        "sales": sales.round({"revenue": decimals(sales["revenue"].max(), EXACT_FIGURES)}),
        "totals": totals.sort_values("units", ascending=False, kind="stable", ignore_index=True),
    }
    if len(metrics[0]):
        found["metrics"] = stacked(dict(enumerate(metrics, 1)), "replicate")
    if keep_log:
        found["transactions"] = dated(market, logs[0])
    return Sold(market, summary, found)
