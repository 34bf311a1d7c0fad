"""What all studies share: loading a market, running it to its end, and handling its tables."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from abm.io.documents import Overrides, parse_overrides
from abm.market import Market
from abm.model import MarketModel
from abm.runtime.executor import holding_the_gil
from abm.runtime.progress import report_progress
from abm.scenario import Scenario, ScenarioSource, load_scenario

ROUNDING = 1e-6  # a relative difference that means nothing, since probabilities have seven digits
OCCASION_COST = 50  # what an occasion takes apart from its shelf, as a number of products
THREADS_PAY_FROM = 100_000  # products valued in one local market's day
one_blas_thread = threadpool_limits.wrap(limits=1, user_api="blas")
"""For work with matrix products. BLAS's own threads would spin against the workers, at ten times the cost."""


def source_of(source: Any) -> Any:
    """A calibration stands for its fitted market."""
    return getattr(source, "scenario", source)


def scenario_for(
    source: ScenarioSource, overrides: Overrides = (), seed: int | None = None, replicates: int | None = None
) -> Scenario:
    """A scenario, or a calibration's, with the command's options laid over it."""
    changes = parse_overrides(overrides) | ({} if replicates is None else {"replicates": replicates})
    return load_scenario(source_of(source), changes, seed)


def threads_for(market: Market, runs: int = 1) -> AbstractContextManager[None]:
    """A small market's days are spent in Python, where threads only wait for each other. A cluster stays."""
    markets = len(market.catalog.markets)
    occasions = runs * market.population.purchase_rate.sum() / market.scenario.step_days / markets
    valued = occasions * (len(market.catalog) / markets + OCCASION_COST)
    return holding_the_gil() if valued < THREADS_PAY_FROM else nullcontext()


def finish(model: MarketModel) -> MarketModel:
    steps = model.market.scenario.steps
    while model.current_step < steps:
        model.step()
        report_progress("Simulating", model.current_step, steps)
    return model


def ratio(top: Any, bottom: Any) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return np.asarray(top) / np.where(np.asarray(bottom) == 0, np.nan, bottom)


def pick(table: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """The rows that hold these values."""
    return table[np.all([table[column] == value for column, value in wanted.items()], axis=0)]


def stacked(tables: Mapping[Any, pd.DataFrame], column: str) -> pd.DataFrame:
    """One table, whose first column holds each part's key."""
    return pd.concat(tables, names=[column, None]).reset_index(column).reset_index(drop=True)
