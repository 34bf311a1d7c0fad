"""The market as it stands the day after the log ends: ready to run, and to ask what-ifs of."""

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.market import Market
from abm.scenario import FORMAT
from abm.stages.demand import MAX_QUANTITY
from abm.state.population import MAX_RATE
from abm.terms import term_class
from abm.terms.base import TREMBLING_HAND, plain_terms
from calibration.export.changes import follow_changes
from calibration.export.scenario import market_after
from calibration.fitting.demand import DemandSlope, incidence_response, quantity_response, trips_of
from calibration.fitting.problem import LogProblem, Solution
from calibration.replay.panel import Panel, commonest, regular_prices
from calibration.replay.shelves import ShelfFacts
from calibration.replay.sightings import ENOUGH_SIGHTINGS
from calibration.replay.spells import listed_on, price_spells

RECENT_DAYS = 91
LAST_MONTH = 29  # days; promotions seldom last as long
LEAST_DATES = 3  # to find a regular price among
WEEKLY_SIGHTINGS = 3  # for a week's price not to rest on one odd line
SEEN_QUANTILE = 0.01  # of the prices paid, left off each end of the range that the data saw
ONE_STORE = "all"
MAX_ATTRACTION = 1.0  # above it, promoting one product would sell more of its rivals
# Where tastes are inferred from purchases the model is an approximation, which no amount of data cures.
MODEL_ERROR = 0.05  # of each coefficient, and in units of utility of each appeal


def fit_demand(problem: LogProblem, solution: Solution) -> dict[str, DemandSlope]:
    """The responses that the log can tell, by their names in a scenario's `demand`."""
    panel, slopes = problem.panel, {}
    if problem.job.demand is None and panel.dated:
        slopes["quantity_elasticity"] = quantity_response(panel, panel.market.catalog.price)
        if solution.fit.logit and (trips := trips_of(panel)) is not None:
            document = market_after(problem, solution.fit, panel.training)
            market = Market(document | {"history": document["history"][:0]})
            slopes["attraction"] = incidence_response(problem.facts, market, trips)
    return {name: slope for name, slope in slopes.items() if slope}


def fitted_market(problem: LogProblem, solution: Solution, slopes: dict[str, DemandSlope]) -> Document:
    panel = problem.panel
    document = market_after(problem, solution.fit, np.ones(len(panel), bool))
    products, consumers = document["products"]["table"], document["consumers"]["table"]
    _set_prices(panel, products)
    if "appeal" in products:
        products["appeal_error"] = _appeal_error(panel, solution)
    if "store" in panel.log:
        consumers["store"] = consumers["customer"].map(commonest(panel.log, "customer", "store"))
    document["demand"] = _set_demand(panel, consumers, slopes)
    if not panel.dated:
        document["consumers"]["arrivals"] = "daily"
    if (shelves := _regular_shelves(problem.facts, products)) is not None:
        document["shelves"] = shelves
    follow_changes(problem, solution.fit, products)
    document["uncertainty"] = _uncertainty(panel, solution, slopes, list(document["behavior"]["weights"]))
    products = document["products"]["table"] = products.dropna(axis=1, how="all")
    consumers = document["consumers"]["table"] = consumers.dropna(axis=1, how="all")
    for key in ("attributes", "categories"):
        document[key] = [name for name in document[key] if name in products or name in consumers]
    document["consumers"] = {key: value for key, value in document["consumers"].items() if value is not None}
    del document["stores"]  # the tables name them
    return {"format": FORMAT} | {key: value for key, value in document.items() if not _is_blank(value)}


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, dict | list) and not value)


def _tidy(prices: np.ndarray) -> np.ndarray:
    """The shortest decimals that a shelf's single precision cannot tell from these, in any currency."""
    return prices.astype(np.float32).astype(str).astype(float)


def _latest_prices(panel: Panel) -> pd.Series:
    """Regular prices from the last weeks where they have enough lines, and else from the last quarter."""
    recent = panel.log[panel.day >= -RECENT_DAYS] if panel.dated else panel.log[:0]
    month = recent[recent["day"] >= -max(LAST_MONTH, LEAST_DATES * panel.days_per_date)]
    stated = "regular_price" in recent
    weekly = month.groupby(["product", panel.week_of(month["day"])])["regular_price" if stated else "price"]
    weeks = weekly.median()[weekly.count() >= WEEKLY_SIGHTINGS].groupby("product")
    if stated:
        return weeks.last().combine_first(regular_prices(recent))
    usual = regular_prices(recent[recent.groupby("product")["price"].transform("count") >= ENOUGH_SIGHTINGS])
    # A rise counts once it has shown in two weeks, and a cut once no week is above it.
    highest, twice = weeks.max(), weeks.nlargest(2).groupby(level=0).min()
    return usual.reindex(highest.index).fillna(highest).clip(twice, highest).combine_first(usual)


def _set_prices(panel: Panel, products: pd.DataFrame) -> None:
    """Today's regular prices, and the range of prices that the data saw."""
    catalog, dataset, ids = panel.market.catalog, panel.dataset, products["product"]
    reference = (
        np.exp(catalog.like(np.log(catalog.price))[0]) if np.isfinite(catalog.price).any() else catalog.price
    )
    latest = ids.map(_latest_prices(panel)).astype(float)
    products["reference_price"] = pd.Series(catalog.price).fillna(pd.Series(_tidy(reference)))
    products["price"] = latest.where(latest > 0).fillna(products["reference_price"])
    listed = [table for table in (dataset.prices, dataset.offers) if table is not None]
    seen = pd.concat([table[["product", "price"]] for table in listed or [panel.log]]).groupby("product")[
        "price"
    ]
    trim = 0 if listed else SEEN_QUANTILE
    products["lowest_price"] = np.fmin(
        ids.map(seen.quantile(trim, interpolation="nearest")), products["price"]
    )
    products["highest_price"] = np.fmax(
        ids.map(seen.quantile(1 - trim, interpolation="nearest")), products["price"]
    )


def _regular_shelves(facts: ShelfFacts, products: pd.DataFrame) -> pd.DataFrame | None:
    """Sets regular prices from a price list, and gives shelves if stores differ or a product is gone."""
    if not facts.prices:
        return None
    panel, everything = facts.panel, slice(None)
    stores = np.arange(len(panel.market.stores))[1 if len(panel.market.stores) > 1 else 0 :]

    def read(layers: list, days: range) -> np.ndarray:
        if not layers:
            return np.full((len(days), len(stores), len(products)), np.nan)
        readers = [spells.reader() for spells in layers]
        return np.array([listed_on(readers, day, stores, everything) for day in days], float)

    last = range(-1, 0)
    usual = np.fmax.reduce(read(facts.prices, range(-LAST_MONTH, 0, 7)))
    regular = read(price_spells(panel, "regular_price"), last)[0]
    regular = _tidy(np.where(regular > 0, regular, np.where(usual > 0, usual, products["price"])))
    available = read(facts.available, last)[0] != 0
    products["price"] = pd.DataFrame(regular).median().to_numpy()
    if available.all() and (np.isnan(regular) | (regular == regular[0])).all():
        return None
    store, product = np.nonzero(available)
    names = panel.market.stores[stores[store]] if stores[0] else ONE_STORE
    return pd.DataFrame(
        {"store": names, "product": products["product"].to_numpy()[product], "price": regular[available]}
    )


def _model_error(panel: Panel) -> float:
    return MODEL_ERROR if panel.dataset.ideal_points is None else 0.0


def _appeal_error(panel: Panel, solution: Solution) -> np.ndarray:
    """Of the fitted constants, and of the recent sales that they are tracked by."""
    fit = solution.fit
    variance = np.full(len(panel.market.catalog), _model_error(panel) ** 2)
    if solution.appeal_error is not None:
        variance += solution.appeal_error**2
    for name in plain_terms(fit.names, lambda kind: kind.is_log_sales):
        half_lives = [fit.settings[each.name] for each in term_class(name).parameters if each.half_life_of]
        age = (panel.day.max() - panel.day) / min(half_lives, default=np.inf)
        recent = np.bincount(panel.product, 0.5**age, len(variance))
        variance += fit.mean_beta[name] ** 2 / (recent + 1)  # the log of a Poisson count has variance 1 / n
    return np.sqrt(variance).round(4)


def _shrunk(count: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Each customer's rate, by empirical Bayes: a gamma-Poisson model whose prior is fitted by moments."""
    mean = count.sum() / max(exposure.sum(), 1e-9)
    excess = ((count - mean * exposure) ** 2 - count).sum() / max((exposure**2).sum(), 1e-9)
    prior = mean / max(excess, 1e-3 * mean**2, 1e-12)
    return (count + mean * prior) / np.maximum(exposure + prior, 1e-12)


def _set_demand(panel: Panel, consumers: pd.DataFrame, slopes: dict[str, DemandSlope]) -> Document:
    """Each customer's rates at the regular shelf, and the `demand` section."""
    size, lift = len(consumers), {name: slope.lift for name, slope in slopes.items()}
    lines = np.bincount(panel.consumer, minlength=size).astype(float)
    stated = panel.job.demand.model_dump(exclude_unset=True) if panel.job.demand else {}
    demand = ({} if panel.unit == 1 else {"unit": panel.unit}) | stated
    extra = np.bincount(panel.consumer, panel.counts - 1, size).clip(0)
    if extra.any() and "quantity" not in stated:
        quantity = 1 + _shrunk(extra, lines) / lift.get("quantity_elasticity", 1)
        consumers["quantity"] = quantity.clip(1, MAX_QUANTITY).round(4)
    if panel.dated:
        weeks = np.full(size, (np.ptp(panel.day) + panel.days_per_date) / 7)
        consumers["purchase_rate"] = (
            (_shrunk(lines, weeks) / lift.get("attraction", 1)).clip(0, 7 * MAX_RATE).round(6)
        )
    if "attraction" in slopes and (trips := trips_of(panel)) is not None:
        bought, made = (np.bincount(trips["consumer"], weights, size) for weights in (trips["bought"], None))
        consumers["buy_probability"] = (_shrunk(bought, made) / lift["attraction"]).clip(0.01, 0.99).round(6)
        demand["attraction"] = float(np.clip(slopes["attraction"].estimate, 1e-6, MAX_ATTRACTION))
    if "quantity_elasticity" in slopes:
        demand["quantity_elasticity"] = float(np.clip(slopes["quantity_elasticity"].estimate, -20, 0))
    return demand


def _uncertainty(
    panel: Panel, solution: Solution, slopes: dict[str, DemandSlope], weights: list[str]
) -> Document | None:
    if solution.covariance is None:
        return None
    terms = [name for name in weights if name != TREMBLING_HAND]
    covariance = solution.covariance.reindex(index=[*terms, *slopes], columns=[*terms, *slopes]).fillna(0)
    covariance += np.diag(
        (_model_error(panel) * solution.fit.mean_beta.reindex(covariance.index).fillna(0)) ** 2
    )
    for name, slope in slopes.items():
        covariance.loc[name, name] = slope.error**2
    return {
        "names": list(covariance),
        "covariance": [[float(f"{x:.5g}") for x in row] for row in covariance.to_numpy()],
    }
