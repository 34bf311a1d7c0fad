"""Products that left, arrived or changed their regular price during a log. Tracked appeal lags them."""

import numpy as np
import pandas as pd

from abm.terms.base import plain_terms
from calibration.export.scenario import settled
from calibration.fitting.problem import LogProblem
from calibration.objectives.fit import Fit
from calibration.replay.loop import record
from calibration.replay.panel import Panel

SILENT_DAYS = 28
MISSED_SALES = 20  # that a silence must have cost, to be more than chance
USUAL_DAYS = 91  # beside a silence, which show the product's usual share
LATEST_DAYS = 28
REPRICED = 0.05  # in log price from the reference
PRIOR_SALES = 20  # as expected, before the latest sales count
ROUNDS = 8


def follow_changes(problem: LogProblem, fit: Fit, products: pd.DataFrame) -> None:
    """Marks the products that have gone, and matches new and repriced ones' appeal to their sales."""
    panel = problem.panel
    if not panel.dated:
        return
    gone = _stopped(panel, panel.day) & (not problem.facts.available)
    if gone.any():
        products["off_shelf"] = gone.astype(float)
    new = _stopped(panel, -panel.day)
    repriced = np.abs(np.log(products["price"] / products["reference_price"])).to_numpy() > REPRICED
    # With weekly dates no price is known in its own week, and tracking takes on what the guesses miss.
    guessed = panel.days_per_date >= 7 and bool(fit.price_term) and not problem.facts.supplied
    tracked = plain_terms(fit.names, lambda kind: kind.is_log_sales)
    if fit.logit and tracked and (changed := (new | repriced | guessed) & ~gone).any():
        first = np.zeros(len(new), int)
        np.minimum.at(first, panel.product, panel.day)
        since = np.select([gone, new], [np.inf, first], -np.inf)
        products["appeal"] += _shift(
            problem, settled(problem, fit, np.ones(len(panel), bool)), changed, since
        )


def _stopped(panel: Panel, day: np.ndarray) -> np.ndarray:
    """Whether each product's sales stop well before its local market's, as time runs in `day`."""
    catalog, stopped = panel.market.catalog, np.zeros(len(panel.market.catalog), bool)
    last = pd.Series(day).groupby(panel.product).max().reindex(range(len(catalog))).to_numpy()
    sales = np.bincount(panel.product, day > last[panel.product] - USUAL_DAYS, len(catalog))
    for local, days in pd.Series(day).groupby(panel.local):
        rows, ordered = catalog.slices[local], np.sort(days)
        before, until = np.searchsorted(ordered, [last[rows] - USUAL_DAYS, last[rows]], side="right")
        missed = (len(ordered) - until) * sales[rows] / np.maximum(until - before, 1)
        stopped[rows] = (missed >= MISSED_SALES) & (ordered[-1] - last[rows] >= SILENT_DAYS)
    return stopped


def _shift(problem: LogProblem, fit: Fit, changed: np.ndarray, since: np.ndarray) -> np.ndarray:
    """Of appeal, for `changed` products to sell as they lately did. Each is on the shelf `since` a day."""
    panel, size = problem.panel, len(changed)
    latest = panel.day >= -LATEST_DAYS
    actual, shift = np.bincount(panel.product[latest], minlength=size), np.zeros(size)
    odds, at_random = [], np.zeros(size)
    for chunk in record(problem.facts, fit.keys, latest, "actual"):
        offered = chunk.on_shelf
        offered &= since[chunk.products] <= panel.day[chunk.line, None]
        shares = sum(np.float32(share) * fit.untrembled(chunk, s) for s, share in enumerate(fit.shares))
        odds.append((chunk.products, shares * offered))
        at_random[chunk.products] += _sales(offered)
    for _ in range(ROUNDS):
        expected = fit.tremble * at_random
        for rows, chances in odds:
            expected[rows] += (1 - fit.tremble) * _sales(chances * np.exp(shift[rows]))
        shift += changed * np.log((actual + PRIOR_SALES) / (expected + PRIOR_SALES * np.exp(shift)))
    return shift


def _sales(odds: np.ndarray) -> np.ndarray:
    """Each product's expected purchases, from a row of odds per occasion."""
    return (odds / odds.sum(axis=1, keepdims=True).clip(1e-12)).sum(axis=0)
