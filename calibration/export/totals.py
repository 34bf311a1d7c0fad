"""A fit on totals as a scenario to run."""

from math import ceil

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.market import Market
from abm.scenario import FORMAT
from abm.stages.demand import MAX_QUANTITY
from abm.stages.sales import PurchaseLog, transaction_table
from abm.state.occasions import Purchases
from abm.terms import term_class
from calibration.export.scenario import behavior_of
from calibration.fitting.by_totals import shelf_terms, shopped_by
from calibration.fitting.problem import Solution
from calibration.replay.panel import REGULAR_QUANTILE
from calibration.replay.weeks import PURCHASE_RATE, Weeks

RECENT_WEEKS = 13  # a quarter
HISTORY_WEEKS = 26
LEAST_CONSUMERS, MOST_CONSUMERS = 20, 20_000
MOST_CELLS = 1_000_000  # consumers x products


def market_from_totals(weeks: Weeks, solution: Solution) -> tuple[Document, list[str]]:
    """The market after the last week, with as many consumers as its recent sales take; and notes on it."""
    volume = np.median(weeks.units[-RECENT_WEEKS:].sum(axis=1))
    count = max(
        LEAST_CONSUMERS, min(round(volume / PURCHASE_RATE), MOST_CONSUMERS, MOST_CELLS // len(weeks.ids))
    )
    units = max(1.0, float(volume / (count * PURCHASE_RATE)))  # per purchase
    lot = ceil(units / MAX_QUANTITY)
    document, total = weeks.document(count), len(weeks.mondays)
    market = Market(document)
    sales = shopped_by(weeks, market, range(max(0, total - HISTORY_WEEKS), total))
    fit, bought = sales.settled(solution.fit), list[Purchases]()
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
    reads_points = any(term_class(name).reads_ideal_points for name in fit.names)
    if reads_points and (points := market.ideal_points.given) is not None:
        drawn = market.catalog.space.describe(points).round(4)
        document["consumers"]["ideal_points"] = drawn.assign(customer=market.population.ids)
    if not (listed := weeks.available[-4:].any(axis=0)).all():
        document["shelves"] = pd.DataFrame({"store": "all", "product": weeks.ids[listed]})
    # The other terms also set the level of sales, which appeal would have to make up for in each draw.
    if solution.covariance is not None and (names := shelf_terms(fit)):
        covariance = solution.covariance.loc[names, names].to_numpy().tolist()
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
