"""The backtest of volume: a market forecasts the held-out weeks from their prices and promotions alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm.forecast import STORES, Forecast
from abm.io.documents import Document
from abm.market import Market
from abm.state.clock import WEEK
from calibration.data.plans import for_market
from calibration.export.totals import ONE_STORE

ENDS = {"low": 0.05, "high": 0.95}
NAIVE_WEEKS = 13
DRAWS = 4  # from the fit's uncertainty, which is a small part of a band
LEAST_DEAL = 0.1  # off the regular price, to count as a held-out promotion


@dataclass(frozen=True)
class VolumeBacktest:
    """An error is the summed absolute difference from the units sold, over the units sold."""

    rows: pd.DataFrame  # week, store, product, actual, naive, and the forecast: simulated, median, low, high
    summed: pd.DataFrame  # the same over all stores
    scores: dict[str, float | None]
    """`error` of the median and `naive_error`, and both `summed_` over stores. `inside`: the share of actual
    values in the 90% bands. `deal_lift` and `predicted_deal_lift`: units on deals over other weeks'."""


def backtest_volume(scenario: Document, earlier: pd.DataFrame, held_out: pd.DataFrame) -> VolumeBacktest:
    """The tables have week, store, product and units; `held_out` also has what was planned."""
    market = Market(scenario)
    earlier, held_out = (table.replace({"store": {"": ONE_STORE}}) for table in (earlier, held_out))
    known = held_out["product"].isin(market.catalog.ids) & held_out["store"].isin(market.stores)
    plan = held_out[known].drop(columns="units").dropna(axis=1, how="all")
    week = ((held_out["week"] - pd.Timestamp(scenario["start"])).dt.days // WEEK).to_numpy()
    if len(plan.columns) > len(["week", "store", "product"]):
        market = Market(scenario | {"plan": for_market(plan, market)[0]})
    forecast = Forecast(market, int(week.max()) + 1, DRAWS)
    store = pd.Index(market.stores[forecast.stores]).get_indexer(held_out["store"])
    cells = week, store, market.catalog.ids.get_indexer(held_out["product"])
    band, known = forecast.band(), known.to_numpy() & (store >= 0)
    figures = {"simulated": band.mean, "median": band.quantile(0.5)}
    figures |= {name: band.quantile(level) for name, level in ENDS.items()}
    rows = held_out[["week", "store", "product"]].assign(
        actual=held_out["units"], naive=_naive(earlier, held_out)
    )
    rows = rows.assign(**{name: np.where(known, values[cells], 0) for name, values in figures.items()})
    # Stores may lack a week, so the band of the sum is scaled to those that have it.
    whole = forecast.band((STORES,))
    part = rows["simulated"] / whole.mean[cells[0], cells[2]].clip(min=1e-300)
    ends = {name: part * whole.quantile(level)[cells[0], cells[2]] for name, level in ENDS.items()}
    summed = rows.assign(**ends).drop(columns="store").groupby(["week", "product"], as_index=False).sum()
    # A price that shows only with a sale would show only the deals that worked.
    priced = known & held_out["price"].notna().groupby([held_out["store"], held_out["product"]]).transform(
        "all"
    )
    actual_lift, predicted_lift = _deal_lifts(rows[priced], _on_deal(market, week, held_out)[priced])
    scores = {
        "error": _error(rows, "median"),
        "naive_error": _error(rows, "naive"),
        "summed_error": _error(summed, "median"),
        "naive_summed_error": _error(summed, "naive"),
        "inside": float(rows["actual"].between(rows["low"], rows["high"]).mean()),
        "deal_lift": actual_lift,
        "predicted_deal_lift": predicted_lift,
    }
    return VolumeBacktest(rows, summed, scores)


def _naive(earlier: pd.DataFrame, held_out: pd.DataFrame) -> np.ndarray:
    """Each product's mean in each store, over the last weeks."""
    recent = earlier[earlier["week"] > earlier["week"].max() - pd.Timedelta(weeks=NAIVE_WEEKS)]
    means = recent.groupby(["store", "product"])["units"].mean()
    return means.reindex(pd.MultiIndex.from_frame(held_out[["store", "product"]])).fillna(0).to_numpy()


def _error(table: pd.DataFrame, forecast: str) -> float:
    return float((table[forecast] - table["actual"]).abs().sum() / max(table["actual"].sum(), 1e-300))


def _on_deal(market: Market, week: np.ndarray, held_out: pd.DataFrame) -> np.ndarray:
    store = market.stores.get_indexer(held_out["store"]).clip(0)
    row = market.timeline.rows(0, store, np.zeros_like(store))
    cuts = np.array([market.timeline.on(WEEK * each, 0).cut for each in range(week.max() + 1)])
    return cuts[week, row, market.catalog.ids.get_indexer(held_out["product"])] >= LEAST_DEAL


def _deal_lifts(rows: pd.DataFrame, on_deal: np.ndarray) -> tuple[float | None, float | None]:
    """Actual and predicted, each against its own mean in the weeks without a deal."""
    quiet = rows[["actual", "simulated"]].where(pd.Series(~on_deal, rows.index), axis=0)
    usual = quiet.groupby([rows["store"], rows["product"]]).transform("mean")[on_deal].dropna()
    if not (usual.sum() > 0).all():
        return None, None
    actual, predicted = rows.loc[usual.index, ["actual", "simulated"]].sum() / usual.sum()
    return float(actual), float(predicted)
