"""What a fit to sales totals found, and what it had to assume."""

import numpy as np
import pandas as pd

from abm.io.documents import Document
from calibration.data.weekly import WEEK, WeeklySales
from calibration.export.totals import DEMAND, coefficients_of
from calibration.fitting.by_totals import FittedTotals
from calibration.fitting.totals.priors import KIND, SHARED
from calibration.objectives.statistics import Z_90
from calibration.validation.evidence import Verdict
from calibration.validation.size import RECENT_DAYS, SizeCheck
from calibration.validation.volume import backtest_volume

HARDLY_NARROWED = 0.7  # of the prior's standard deviation: the data then weighs less than the prior


def estimates(fitted: FittedTotals) -> dict[str, pd.DataFrame]:
    """`weights` for the terms, and `demand` for the category's response. Intervals are the posterior's."""
    value = pd.Series(coefficients_of(fitted, fitted.fit.estimate))
    draws = pd.DataFrame([coefficients_of(fitted, draw) for draw in fitted.fit.draws])
    error = draws.std()
    table = pd.DataFrame({"coefficient": value, "low": value - Z_90 * error, "high": value + Z_90 * error})
    table["low"] = table["low"].mask(table.index.isin(["attraction", "stock_weight"]), table["low"].clip(0))
    clear = (table["low"] > 0) | (table["high"] < 0)
    table["verdict"] = np.where(clear, Verdict.CLEAR.value, Verdict.UNCLEAR.value)
    terms, demand = table.drop(index=list(DEMAND)), table.loc[list(DEMAND)]
    prior_sd = [SHARED.get(name, KIND).sd for name in terms.index]
    terms.loc[error[terms.index] > HARDLY_NARROWED * np.array(prior_sd), "verdict"] = Verdict.ROUGH.value
    size = draws[terms.index].abs().sum(axis=1)
    weights = draws[terms.index].div(size, axis=0)
    terms.insert(0, "weight", terms["coefficient"] / terms["coefficient"].abs().sum())
    terms.insert(1, "weight_low", weights.quantile(0.05))
    terms.insert(2, "weight_high", weights.quantile(0.95))
    unknown = pd.DataFrame(
        {"weight": 0.0, "coefficient": 0.0, "verdict": Verdict.UNKNOWN.value}, fitted.silent
    )
    return {
        "weights": pd.concat([terms, unknown]).rename_axis("term").reset_index(),
        "demand": demand.drop(columns="verdict").rename_axis("key").reset_index(),
    }


def size_of_totals(sales: WeeklySales, scenario: Document) -> SizeCheck:
    """The market goes through the last quarter again, with its deals, since those may sell half the units."""
    weeks = min(RECENT_DAYS // WEEK.days, len(sales.weeks))
    recent = sales.with_zeros().during(slice(-weeks, None))
    demand = scenario["demand"] | {"season": np.roll(scenario["demand"]["season"], weeks).tolist()}
    rewound = scenario | {"start": recent.weeks[0].date(), "demand": demand, "uncertainty": None}
    rows = recent.rows()
    simulated = backtest_volume(rewound, rows, rows).rows["simulated"]

    def weekly(units: pd.Series) -> dict[str, float]:
        totals = {"units": units.sum(), "revenue": (units * rows["price"]).sum()}
        shown = ["units", "revenue"] if (rows["units"] * rows["price"]).sum() > 0 else ["units"]
        return {name: float(totals[name] / rows["week"].nunique()) for name in shown}

    period = [f"{week:%Y-%m-%d}" for week in recent.weeks[[0, -1]]]
    return SizeCheck.of("week", period, weekly(rows["units"]), weekly(simulated))


def totals_warnings(fitted: FittedTotals) -> list[str]:
    closed = fitted.sales.stores[~fitted.sales.still_open()]
    said = f"These stores have had no sales of late, so the market leaves them out: {', '.join(closed)}."
    return [said] if len(closed) else []


def totals_notes(fitted: FittedTotals) -> list[str]:
    notes = [
        "Totals name no customers. Each consumer of this market stands for one of three types of household "
        "in a store, so penetration and repeat rates mean nothing here."
    ]
    if len(fitted.sales.products) > 1 and not fitted.size_column:
        notes.append(
            "All units count alike in households' stock. If packs differ, give the products a `size`."
        )
    if not fitted.fit.converged:
        notes.append(
            f"The fit had not settled after {fitted.fit.rounds} rounds, so trust its intervals less."
        )
    return notes
