"""Fitting sales totals: Gauss-Newton steps, and the hybrid for the settings that are not concave."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from abm.events.plan import PROMOTION
from abm.state.catalog import is_attribute
from calibration.data.shelf_history import estimate_shelf
from calibration.data.weekly import WeeklySales
from calibration.fitting.problem import FitProblem
from calibration.fitting.totals.estimate import TotalsFit
from calibration.fitting.totals.fit import FEWEST_ROUNDS, TotalsEstimator
from calibration.fitting.totals.model import kind_name
from calibration.job import Job
from calibration.search import Dimension, SearchResult

EVALUATIONS = 16  # for two settings, each candidate costing a third of a Newton step
ROUNDING = 1e-6  # a relative difference that is no change
DRAWS = 100  # from the posterior, for standard errors within 7%
SIZES = ("size", "pack_size", "volume", "weight")  # headers that say how much a unit holds


@dataclass(frozen=True)
class FittedTotals:
    sales: WeeklySales
    products: pd.DataFrame  # a row for each of `sales.products`
    size_column: str | None
    fit: TotalsFit
    search: SearchResult
    prices_move: bool
    silent: list[str]  # terms that never vary over the weeks, so that they have no weight


def fit_totals(
    sales: WeeklySales, products: pd.DataFrame, job: Job, checkpoints: Path | None
) -> FittedTotals:
    sales = sales.selling()
    products = products.set_index("product").reindex(sales.products).rename_axis("product")
    sized = [name for name in SIZES if name in products and products[name].dtype.kind == "f"]
    size_column = next((name for name in sized if (products[name] > 0).all()), None)
    attributes = job.attributes or [name for name in products if is_attribute(name)]
    prices_move = _varies(sales.price)
    kinds = {kind: flags for kind, flags in sales.kinds.items() if _varies(flags)}
    silent = ["price"] * (not prices_move) + [
        term_of(kind, sales) for kind in sales.kinds if kind not in kinds
    ]
    estimator = TotalsEstimator(
        sales.units,
        estimate_shelf(sales.units, np.where(prices_move, sales.price, np.nan), kinds),
        None if size_column is None else products[size_column].to_numpy(),
        _features(products.filter(attributes)),
    )
    estimator.run(rounds=FEWEST_ROUNDS // 2)
    bounds = estimator.search_bounds

    def loss(points: np.ndarray) -> np.ndarray:
        return np.array([estimator.loss(dict(zip(bounds, point, strict=True))) for point in points])

    dimensions = [Dimension(name, *ends) for name, ends in bounds.items()]
    start = np.array([estimator.coefficients[estimator.names.index(name)] for name in bounds])
    found = FitProblem(job, checkpoints).search(loss, dimensions, EVALUATIONS, start)
    estimator.run(start=dict(zip(bounds, found.best, strict=True)))
    fit = estimator.result(DRAWS, job.seed)
    return FittedTotals(sales, products.reset_index(), size_column, fit, found, prices_move, silent)


def term_of(kind: str, sales: WeeklySales) -> str:
    """The term that weighs a kind. A table's only flag, if called `promotion`, is the plain term."""
    return kind if list(sales.kinds) == [PROMOTION] else kind_name(kind)


def _varies(values: np.ndarray) -> bool:
    """Whether these ever change for one product in one store."""
    highest, lowest = np.fmax.reduce(values, axis=2), np.fmin.reduce(values, axis=2)
    return bool((highest - lowest > ROUNDING * highest).any())


def _features(attributes: pd.DataFrame) -> np.ndarray:
    """Numbers in standard deviations, amounts by their logarithm; and the labels that products share."""
    columns = []
    for _, values in attributes.items():
        if values.dtype.kind == "f":
            values = np.log(values) if values.min() > 0 else values
            columns.append(((values - values.mean()) / (values.std(ddof=0) or 1)).fillna(0))
        else:
            counts = values.value_counts().sort_index()
            columns += [values == level for level in counts.index[(counts > 1) & (counts < len(values))]]
    return np.array(columns, float).reshape(len(columns), len(attributes)).T
