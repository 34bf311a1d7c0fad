"""A forecast as dated tables of units and money."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm.events.plan import laid_out
from abm.forecast import DRAWS, PRODUCTS, STORES, Axes, Forecast
from abm.market import Market
from abm.state.clock import WEEK
from footfall.studies.costs import Costs, store_premiums
from footfall.studies.runs import one_blas_thread
from footfall.studies.variants import span_days

QUARTER = 13  # weeks


@dataclass
class Outlook:
    market: Market
    costs: Costs
    forecast: pd.DataFrame  # by week, store and product
    by_product: pd.DataFrame  # by week and product
    by_week: pd.DataFrame


def horizon(market: Market) -> int:
    """In weeks: to the end of the plan, or else of the scenario's own `steps`, or else a quarter."""
    plan = market.timeline.plan
    if plan is not None and (planned := int(plan["week"].max()) + 1):
        return planned
    return -(-span_days(market) // WEEK) if "steps" in market.scenario.model_fields_set else QUARTER


@one_blas_thread
def outlook(market: Market, weeks: int, costs: Costs) -> Outlook:
    forecast = Forecast(market, weeks, market.scenario.replicates or DRAWS)
    sells = forecast.units.any(axis=0)
    money = {}
    if np.isfinite(market.catalog.price).any():
        money["revenue"] = forecast.revenue
        cost = _unit_costs(forecast, costs)
        if np.isfinite(cost[forecast.units > 0]).any():
            money["margin"] = forecast.revenue - np.where(forecast.units > 0, forecast.units * cost, 0)
    axes = {
        "week": week_labels(market, np.arange(weeks)),
        "store": market.stores[forecast.stores],
        "product": market.catalog.ids,
    }

    def table(summed: Axes) -> pd.DataFrame:
        band = forecast.band(summed)
        levels = {"median": 0.5, "low": 0.05, "high": 0.95}
        figures = {"units": band.mean} | {name: band.quantile(level) for name, level in levels.items()}
        figures |= {name: values.sum(summed) for name, values in money.items()}
        kept = {name: labels for axis, (name, labels) in enumerate(axes.items()) if axis not in summed}
        cells = pd.MultiIndex.from_product(kept.values(), names=list(kept))
        rows = pd.DataFrame({name: values.ravel() for name, values in figures.items()}, cells)
        return rows[np.broadcast_to(sells, forecast.units.shape).any(summed).ravel()].reset_index()

    by_product = table((STORES,))
    by_store = table(()) if len(forecast.stores) > 1 else by_product
    return Outlook(market, costs, by_store, by_product, table((STORES, PRODUCTS)))


def week_labels(market: Market, weeks: np.ndarray) -> pd.Index:
    """As the user's tables have them: dates, or numbers."""
    clock = market.clock
    if clock.start is None or market.scenario.first_week is not None:
        return pd.Index(clock.first_week + weeks)
    return pd.Timestamp(clock.start) + pd.to_timedelta(WEEK * weeks, "D")


def _unit_costs(forecast: Forecast, costs: Costs) -> np.ndarray:
    """(weeks, stores, products): the plan's, or else the costs table's, the store's, and the product's."""
    market, stores = forecast.market, forecast.stores
    [cost] = costs.per_unit([market])
    if (premiums := store_premiums(market, cost)) is not None:
        cost = cost + premiums[stores]
    if (plan := market.timeline.plan) is None:
        return np.broadcast_to(cost, forecast.units.shape)
    planned = laid_out(plan, "cost", stores, np.arange(len(market.catalog)), forecast.weeks)
    return np.where(np.isnan(planned), cost[..., None], planned).transpose(2, 0, 1)
