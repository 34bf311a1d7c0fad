"""A simulated market written out as a user's own data would be, with a job that calibrates on it."""

from collections import Counter
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from abm.events import Promotion
from abm.io.documents import as_files
from abm.market import Market
from abm.runtime.registry import users_classes
from abm.state.catalog import HIDDEN
from abm.state.network import edge_list
from abm.state.stores import NO_STORE
from abm.terms import TERMS, TermKey, declared_parameters
from footfall.studies.variants import span_days

FIRST_MONDAY = date(2024, 1, 1)


def _dates(market: Market, days: Any) -> Any:
    return pd.Timestamp(market.scenario.start or FIRST_MONDAY) + pd.to_timedelta(days, unit="D")


def dated(market: Market, log: pd.DataFrame) -> pd.DataFrame:
    """A `transaction_table` under the headers that a calibration reads."""
    return log.assign(day=_dates(market, log["day"])).rename(columns={"day": "date", "outcome": "reward"})


def _prices(market: Market, days: int) -> pd.DataFrame:
    """A row for each product on the first day, and on each day on which its offer changes."""
    timeline, delivery = market.timeline, market.delivery
    parts = []
    for local, products in enumerate(market.catalog.slices):
        stores = np.unique(market.home_store[slice(*market.population.edges[local : local + 2])])
        rows = timeline.rows(local, stores, np.zeros_like(stores))
        if not rows.any():
            stores, rows = np.zeros(1, int), np.zeros(1, int)
        before = np.full(1, -1.0)
        changes = {*timeline.changes(local), *(delivery.turnover_days(products) if delivery else ())}
        for day in [0, *sorted(day for day in changes if 0 < day < days)]:
            shelf = timeline.on(day, local).take(rows)
            available = shelf.available & (delivery.trading(day, products) if delivery else True)
            offer = np.nan_to_num([shelf.price, shelf.regular, available])
            cells = np.nonzero((offer != before).any(axis=0))
            columns = {
                "product": market.catalog.ids[products][cells[1]],
                "start": _dates(market, day),
                "store": market.stores[stores[cells[0]]],
                "price": shelf.price[cells],
                "regular_price": shelf.regular[cells],
                "available": available[cells].astype(int),
            }
            parts.append(pd.DataFrame(columns))
            before = offer
    return pd.concat(parts, ignore_index=True)


def _promotions(market: Market, days: int) -> pd.DataFrame:
    rows = [
        (product, _dates(market, each.first_day), _dates(market, min(each.last_day, days - 1)), store, kind)
        for each in market.timeline.events
        if isinstance(each.event, Promotion) and each.first_day < days
        for product in market.catalog.ids[each.products]
        for store in each.event.stores or [NO_STORE]
        for kind in each.event.kinds or ["promotion"]
    ]
    return pd.DataFrame(rows, columns=["product", "start", "end", "store", "kind"])


def consumer_table(market: Market) -> pd.DataFrame:
    population, markets = market.population, market.catalog.markets
    table = population.table.assign(customer=population.ids)
    for column, names, codes in (
        ("store", market.stores, market.home_store),
        ("segment", market.segments, population.segment),
        ("market", markets, population.local),
    ):
        if len(names) > 1:
            table[column] = names[codes]
    return table


def ideal_point_table(market: Market) -> pd.DataFrame | None:
    """None where ideal points are estimated from purchases."""
    points, ids = market.ideal_points.given, market.population.ids
    return None if points is None else market.catalog.space.describe(points).assign(customer=ids)


def _unfitted_settings(terms: list[TermKey]) -> dict[str, float]:
    """The parameters that no calibration fits, where all segments share a value other than the default."""
    declared = declared_parameters()
    settings = sorted({pair for term in terms for pair in term.settings})
    values = Counter(name for name, _ in settings)
    return {
        name: value
        for name, value in settings
        if values[name] == 1 and not declared[name].fit and value != declared[name].default
    }


def calibration_files(market: Market) -> dict[str, Any]:
    """job.yaml and the tables that it names, apart from transactions.csv."""
    scenario, catalog, population = market.scenario, market.catalog, market.population
    days = span_days(market)
    rule = market.coefficients
    terms = [term for term, used in zip(rule.terms, rule.used, strict=True) if used]
    weighted = [term.name for term in terms]
    kinds = [TERMS[part] for name in weighted for part in name.split(":") if part in TERMS]  # arguments too
    tables = {
        "products": catalog.table.drop(columns=HIDDEN, errors="ignore"),
        "consumers": consumer_table(market),
        "prices": _prices(market, days),
        "promotions": _promotions(market, days),
    }
    delivery = market.delivery
    crosses = "district" in catalog.table and any("delivery_time" in kind.columns for kind in kinds)
    if delivery and crosses:
        home = delivery.district(np.arange(len(population)), population.local)
        tables["consumers"]["district"] = delivery.places["district"].to_numpy()[home]
    users_own = {entry for _, _, entry in users_classes()}  # which may read the network without saying so
    if users_own.intersection(kinds) or any(kind.reads_network for kind in kinds):
        tables["network"] = edge_list(market.network, population.ids)
    if any(kind.reads_ideal_points for kind in kinds) and (points := ideal_point_table(market)) is not None:
        tables["ideal_points"] = points
    job: dict[str, Any] = {
        "data": {"transactions": "transactions.csv"} | {name: t for name, t in tables.items() if len(t)},
        "holdout": {"fraction": 0.25},
        "model": "habitual",
        "terms": list(dict.fromkeys(weighted)),
        "choice": scenario.behavior.choice,
        "objective": "log_loss" if scenario.behavior.choice == "logit" else "hit_rate",
        "scales": {
            "price": scenario.scales.price or catalog.reference_price[0],
            "distance": catalog.space.distance,
            "attributes": catalog.space.units,
        },
        "attributes": catalog.attributes,
        "seed": scenario.seed,
    }
    if scenario.world:
        job["scales"] |= dict(zip(["outcome_mean", "outcome_spread"], market.outcome_scale, strict=True))
    if delivery and crosses:
        job["crossing_minutes"] = delivery.spec.crossing_minutes
    if fixed := _unfitted_settings(terms):
        job["fixed"] = fixed
    if scenario.network.kind in ("complete", "none"):
        job["network"] = {"kind": scenario.network.kind}
    return as_files(job, "job.yaml")
