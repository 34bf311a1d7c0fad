"""A fit on totals as a scenario to run, and its forecast of the held-out weeks."""

from math import ceil

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.market import Market
from abm.scenario import FORMAT
from abm.stages.demand import MAX_QUANTITY
from abm.stages.sales import PurchaseLog, transaction_table
from abm.state.occasions import Purchases
from calibration.export.scenario import behavior_of
from calibration.fitting.fit import Fit
from calibration.fitting.problem import Estimate
from calibration.replay.panel import REGULAR_QUANTILE
from calibration.totals.fit import ON_THE_SHELF
from calibration.totals.weeks import PURCHASE_RATE, Weeks
from calibration.validation.backtest import NAIVE_DAYS, Backtest, compared

RECENT_WEEKS = NAIVE_DAYS // 7
HISTORY_WEEKS = 26
LEAST_CONSUMERS, MOST_CONSUMERS = 20, 20_000
MOST_CELLS = 1_000_000  # consumers x products


def forecast(weeks: Weeks, market: Market, fit: Fit) -> Backtest:
    """The market runs on through the held-out weeks. Both forecasts are told each week's shelf and total."""
    sales, held = weeks.shopped_by(market, range(len(weeks.mondays))), slice(weeks.training, None)
    recent = weeks.units[: weeks.training][-RECENT_WEEKS:].sum(axis=0)
    columns = {
        "actual": weeks.units,
        "simulated": sales.simulate(fit),
        "naive": sales.to_totals((recent + 1e-9) * weeks.available),
    }
    cells = pd.MultiIndex.from_product([weeks.mondays[held], weeks.ids], names=["week", "product"])
    weekly = pd.DataFrame({name: weeks.unit * table[held].ravel() for name, table in columns.items()}, cells)
    return compared(weekly.reset_index(), market.catalog, weeks.unit)


def present_market(weeks: Weeks, estimate: Estimate) -> tuple[Document, list[str]]:
    """The market after the last week, with as many consumers as its recent sales take; and notes on it."""
    volume = np.median(weeks.units[-RECENT_WEEKS:].sum(axis=1))
    count = max(
        LEAST_CONSUMERS, min(round(volume / PURCHASE_RATE), MOST_CONSUMERS, MOST_CELLS // len(weeks.ids))
    )
    units = max(1.0, float(volume / (count * PURCHASE_RATE)))  # per purchase
    lot = ceil(units / MAX_QUANTITY)
    document, total = weeks.document(count), len(weeks.mondays)
    market = Market(document)
    sales = weeks.shopped_by(market, range(max(0, total - HISTORY_WEEKS), total))
    fit, bought = sales.settled(estimate.fit), list[Purchases]()
    sales.simulate(fit, PurchaseLog(bought))
    products, known = document["products"]["table"], pd.DataFrame(weeks.known_price)
    latest = known[-RECENT_WEEKS:].quantile(REGULAR_QUANTILE, interpolation="nearest")
    products = products.assign(
        price=latest.fillna(products["price"]),
        appeal=fit.appeal,
        lowest_price=known.min(),
        highest_price=known.max(),
    ).dropna(axis=1, how="all")
    document |= behavior_of(fit) | {
        "products": {"table": products},
        "history": transaction_table(market, bought)[["customer", "product", "day"]],
        "demand": {"quantity": units / lot, "unit": weeks.unit * lot}
        | (stated.model_dump(exclude_unset=True) if (stated := weeks.job.demand) else {}),
    }
    if count == LEAST_CONSUMERS:
        document["consumers"]["purchase_rate"] = float(min(PURCHASE_RATE, volume / count))
    if "ideal_point" in fit.names and (points := market.ideal_points.given) is not None:
        drawn = market.catalog.space.describe(points).round(4)
        document["consumers"]["ideal_points"] = drawn.assign(customer=market.population.ids)
    if not (listed := weeks.available[-4:].any(axis=0)).all():
        document["shelves"] = pd.DataFrame({"store": "all", "product": weeks.ids[listed]})
    # The other terms also set the level of sales, which appeal would have to make up for in each draw.
    if estimate.covariance is not None and (names := [n for n in fit.names if n in ON_THE_SHELF]):
        covariance = estimate.covariance.loc[names, names].to_numpy().tolist()
        document["uncertainty"] = {"names": names, "covariance": covariance}
    notes = [
        f"Totals name no customers, so the market has {count:,} made-up ones, with random ideal points. "
        f"Each is assumed to buy once in {1 / PURCHASE_RATE:.0f} weeks, and memory's weight rests on that. "
        f"The bands of the backtest count each amount of {weeks.unit:,.6g} as a purchase of its own."
    ]
    if patchy := (weeks.patchy & np.isfinite(weeks.regular)).sum():
        notes.append(
            f"{patchy:,} products often sell nothing for a week, which hides their price. They are held at "
            "their regular price in the fit. To use their price moves, give a price list as `data.prices`."
        )
    return {"format": FORMAT} | {key: value for key, value in document.items() if value is not None}, notes
