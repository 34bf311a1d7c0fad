"""A fit to sales totals as a scenario. Each consumer stands for one type of household in one store."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from abm.behavior import as_weights
from abm.events.plan import PROMOTION
from abm.io.documents import Document
from abm.scenario import FORMAT
from abm.state.catalog import NOT_ATTRIBUTES
from abm.state.clock import WEEK
from abm.state.population import MAX_RATE
from abm.state.price_paths import nearest_known
from abm.terms import Appeal, term_class
from calibration.data.calendar import FIRST_MONDAY
from calibration.data.shelf_history import WeeklyShelf
from calibration.fitting.by_totals import FittedTotals, term_of
from calibration.fitting.totals import model
from calibration.fitting.totals.estimate import TotalsEstimate
from calibration.job import Job

MEAN_RATE = 20  # purchases a week for each consumer: enough for their stock to be their type's mean
LEAST_PURCHASES = 2000  # a week in all, so that a single store's what-ifs are not lost in noise
BUY_PROBABILITY = 0.8  # only sets how many trips are simulated
LEAST_WEIGHT = 1e-6  # Products' own responses multiply a weight, so it may not be 0.
ONE_STORE = "all"
DEMAND = ("attraction", "lasting_attraction", "stock_weight")


def _terms(fitted: FittedTotals) -> dict[str, str]:
    """The scenario's name for each of the fit's."""
    money = ("price", "deal", "recent_deals") if fitted.prices_move else ()
    kinds = {model.kind_name(kind): term_of(kind, fitted.sales) for kind in fitted.fit.shelf.kinds}
    return {name: name for name in money} | kinds


def coefficients_of(fitted: FittedTotals, estimate: TotalsEstimate) -> dict[str, float]:
    """The terms' coefficients and the keys of `demand`."""
    shared = estimate.parameters.shared
    shared = {**shared, "stock_weight": model.stock_weight(shared)}
    return {term: shared[name] for name, term in _terms(fitted).items()} | {
        key: shared[key] for key in DEMAND
    }


def totals_market(fitted: FittedTotals, job: Job, numbers_weeks: bool) -> Document:
    """The market in the week after the last, at regular prices."""
    sales, fit, parameters = fitted.sales, fitted.fit, fitted.fit.estimate.parameters
    last = fit.shelf.weeks(slice(-1, None))
    nothing = np.zeros(last.cut.shape)
    today = WeeklyShelf(last.regular, nothing, last.available, dict.fromkeys(last.kinds, nothing))
    # A lognormal shock raises the mean by half its variance.
    usual = fit.estimate.usual * np.exp((fit.product_paths.shock[:, None] + fit.level_path.shock) / 2)
    settled = model.SalesModel(today, usual[..., None], parameters.reference_price).respond(parameters)
    is_open = sales.still_open()
    weekly = (usual * np.exp(settled.log_lift[..., 0]) * today.available[..., 0]).sum(axis=0) * is_open
    consumers, unit = _consumers(fitted, weekly, settled.memory.stock)
    coefficients = coefficients_of(fitted, fit.estimate)
    demand = {name: coefficients.pop(name) for name in DEMAND}
    # The fit measures stock against the volume at reference prices, and a scenario against today's.
    demand["stock_weight"] *= float(
        np.average(model.TYPE_SHARES @ settled.memory.stock, weights=weekly + 1e-300)
    )
    products, shelves = _products(fitted, usual, today.available[..., 0] & is_open)
    _add_responses(products, fitted, coefficients)
    if not fitted.prices_move:
        products = products.drop(columns=["reference_price", "price_sensitivity", "price_sensitivity_error"])
        consumers = consumers.drop(columns="price_sensitivity")
    start = sales.weeks[-1] + pd.Timedelta(days=WEEK)
    attributes = job.attributes or [name for name in fitted.products if name not in NOT_ATTRIBUTES]
    return {
        "format": FORMAT,
        "name": job.name or "Fitted market",
        "seed": job.seed,
        "start": start.date(),
        **({"first_week": (start - FIRST_MONDAY).days // WEEK + 1} if numbers_weeks else {}),
        "products": {"table": products.dropna(axis=1, how="all")},
        "attributes": [name for name in attributes if products[name].notna().any()],
        "categories": [name for name in attributes if products[name].dtype.kind != "f"],
        "consumers": {"table": consumers},
        "shelves": shelves.dropna(axis=1, how="all"),
        "network": {"kind": "none"},
        "behavior": as_weights(coefficients or {Appeal.name: 1.0}, 0.0),
        "demand": _demand(fitted, demand, unit)
        | (job.demand.model_dump(exclude_unset=True) if job.demand else {}),
        "scales": {"price": "product", "price_cuts": "linear"},
        "promotion_kinds": {} if list(sales.kinds) == [PROMOTION] else _usual_mix(sales.kinds),
        "past_sales": _past_sales(fitted),
        "uncertainty": _uncertainty(fitted, [*coefficients, *DEMAND]),
    }


def _store_names(fitted: FittedTotals) -> np.ndarray:
    return np.array([name or ONE_STORE for name in fitted.sales.stores], object)


def _consumers(fitted: FittedTotals, weekly: np.ndarray, settled: np.ndarray) -> tuple[pd.DataFrame, float]:
    """A row per type and store, and the amount that one simulated purchase stands for."""
    parameters = fitted.fit.estimate.parameters
    volume = model.TYPE_SHARES[:, None] * settled
    units = weekly * volume / volume.sum(axis=0)
    purchases = max(LEAST_PURCHASES, MEAN_RATE * np.count_nonzero(units))
    unit = float(f"{max(units.sum() / purchases, 1.01 * units.max() / (WEEK * MAX_RATE)):.3g}")
    kind, store = np.nonzero(units)
    names = _store_names(fitted)[store]
    sensitivity = np.outer(model.type_sensitivities(parameters.shared), np.exp(parameters.store_sensitivity))
    table = {
        "customer": [f"{name} type {number + 1}" for name, number in zip(names, kind, strict=True)],
        "store": names,
        "purchase_rate": units[kind, store] / unit,
        "price_sensitivity": sensitivity[kind, store],
        "stock": fitted.fit.memory.stock[kind, store] / settled[kind, store],
    }
    return pd.DataFrame(table), unit


def _products(
    fitted: FittedTotals, usual: np.ndarray, on_sale: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The products' table, and the shelves, which hold how each store departs from it."""
    sales, fit = fitted.sales, fitted.fit
    regular = (fit.shelf.regular if fitted.prices_move else nearest_known(sales.price)[0])[..., -1]
    gone = on_sale.sum(axis=1) == 0
    carried = np.where(gone[:, None], usual > 0, on_sale)
    log_share = pd.DataFrame(np.log(np.where(carried, usual / usual.sum(axis=0), np.nan)))
    appeal = log_share.mean(axis=1).to_numpy()
    cost = pd.DataFrame(nearest_known(sales.cost)[0][..., -1])
    prices = pd.DataFrame(sales.price.reshape(len(regular), -1))
    sensitivities = [draw.parameters.product_sensitivity for draw in fit.draws]
    products = fitted.products.drop(columns="market", errors="ignore").assign(
        price=pd.DataFrame(regular).where(carried).median(axis=1).map("{:.6g}".format).astype(float),
        reference_price=fit.estimate.parameters.reference_price,
        lowest_price=prices.min(axis=1),
        highest_price=prices.max(axis=1),
        cost=(cost.mul(usual).sum(axis=1) / cost.notna().mul(usual).sum(axis=1)).fillna(
            fitted.products.get("cost", np.nan)
        ),
        off_shelf=np.where(gone, 1.0, np.nan),
        appeal=appeal,
        appeal_error=_appeal_error(fitted),
        price_sensitivity=np.exp(fit.estimate.parameters.product_sensitivity),
        price_sensitivity_error=np.std(sensitivities, axis=0),
        drift_sd=np.sqrt(fit.product_paths.drift),
        shock_sd=np.sqrt(fit.product_paths.shock),
        store_noise_sd=np.sqrt(fit.noise.relative),
    )
    product, store = np.nonzero(carried)
    own_price = pd.Series(regular[carried]).map("{:.6g}".format).astype(float)
    several = len(sales.stores) > 1
    shelves = {
        "store": _store_names(fitted)[store],
        "product": sales.products[product],
        "price": own_price if several else np.nan,
        "cost": cost.to_numpy()[carried] if several else np.nan,
        "appeal": log_share.to_numpy()[carried] - appeal[product],
        "recent_cut": fit.memory.recent_deals[carried],
    }
    return products, pd.DataFrame(shelves)


def _appeal_error(fitted: FittedTotals) -> np.ndarray:
    """Of each product's log sales against the category's, whose own error is the level's."""
    sales = np.log([draw.usual.sum(axis=1) for draw in fitted.fit.draws])
    shares = softmax(sales.mean(axis=0))
    return np.std(sales - (sales @ shares)[:, None], axis=0)


def _add_responses(products: pd.DataFrame, fitted: FittedTotals, coefficients: dict[str, float]) -> None:
    """A product's own coefficient, as a factor on the term's."""
    own_weights = fitted.fit.estimate.parameters.product_weights
    for name, own in {
        term: own_weights[name] for name, term in _terms(fitted).items() if name in own_weights
    }.items():
        family, _, kind = name.partition(":")
        # Their root mean square as the weight keeps factors near 1, so they do not magnify its error.
        weight = max(float(np.sqrt(np.mean((coefficients[name] + own) ** 2))), LEAST_WEIGHT)
        weight *= -1 if coefficients[name] < 0 and term_class(name).signed else 1
        products["=".join(filter(None, [f"{family}_response", kind]))] = (coefficients[name] + own) / weight
        coefficients[name] = weight


def _demand(fitted: FittedTotals, responses: dict[str, float], unit: float) -> Document:
    fit = fitted.fit
    ahead = len(fitted.sales.weeks) + np.arange(len(fit.holidays), dtype=float)
    demand: Document = {
        "response": "exponential",
        "buy_probability": BUY_PROBABILITY,
        "unit": unit,
        **responses,
    }
    if responses["stock_weight"]:
        demand["stock_half_life"] = WEEK * float(
            np.exp(fit.estimate.parameters.shared["log_stock_half_life"])
        )
        demand |= {"stock_size": fitted.size_column} if fitted.size_column else {}
    log_season = fit.estimate.season @ model.season_columns(ahead) + fit.holidays
    return demand | {"season": np.exp(log_season).round(4).tolist()}


def _usual_mix(kinds: dict[str, np.ndarray]) -> dict[str, float]:
    """How much of each kind a flagged promotion has had, on average."""
    flagged = np.nansum(list(kinds.values()), axis=0) > 0
    return {
        kind: round(float(np.nansum(flags[flagged]) / max(flagged.sum(), 1)), 4)
        for kind, flags in kinds.items()
    }


def _past_sales(fitted: FittedTotals) -> pd.DataFrame:
    rows = fitted.sales.rows()
    rows["revenue"] = rows["units"] * rows["price"]
    return rows.groupby(["week", "product"], as_index=False)[["units", "revenue"]].sum()


def _uncertainty(fitted: FittedTotals, names: list[str]) -> Document:
    fit = fitted.fit
    draws = pd.DataFrame([coefficients_of(fitted, draw) for draw in fit.draws])[names]
    level_error = np.var([np.log(draw.usual.sum()) for draw in fit.draws])
    return {
        "names": names,
        "covariance": [[float(f"{value:.5g}") for value in row] for row in draws.cov().to_numpy()],
        "level_drift": float(np.sqrt(fit.level_path.drift[0])),
        "level_shock": float(np.sqrt(fit.level_path.shock[0] + level_error)),
        "dispersion": float(fit.noise.lumpiness),
        "whole_units": fit.whole_units,
    }
