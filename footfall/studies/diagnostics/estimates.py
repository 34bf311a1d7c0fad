"""Means, differences and correlations with 95% intervals that allow for a customer's orders being alike.

Each takes columns of one table, and ignores the rows in which any is missing. `customer` holds integer codes.
It may have a second column, the restaurant's code; the wider of the two intervals is then taken.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from footfall.studies.diagnostics.published import Topic

Z95 = 1.959964  # the normal distribution's 97.5% quantile
FEWEST_CLUSTERS = 10
FEWEST_POINTS = 5
Clusters: TypeAlias = pd.Series | pd.DataFrame


class Estimate(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    observations: int = 0


class Regression(NamedTuple):
    converged: bool
    customers: int
    orders: int
    sampled: bool


@dataclass
class Findings:
    """What the analyses of one log have found."""

    estimates: dict[str, Estimate] = field(default_factory=dict)
    curves: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict)  # by chart and series
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    regressions: dict[Topic, Regression] = field(default_factory=dict)
    followed: tuple[int, int, int] = (0, 0, 0)  # by trends: customers, their fewest and their most orders
    counts: dict[str, int] = field(default_factory=dict)  # of orders, customers and restaurants
    absent: set[str] = field(default_factory=set)  # the columns that the log lacks


def around(value: float, error: float, observations: int) -> Estimate:
    return Estimate(float(value), float(value - Z95 * error), float(value + Z95 * error), observations)


def varies(values: np.ndarray | pd.Series) -> bool:
    """More than by rounding."""
    return len(values) > 1 and bool(values.std() > 1e-9)


def _complete(*columns: pd.Series | pd.DataFrame) -> list[np.ndarray]:
    known = np.logical_and.reduce([pd.DataFrame(column).notna().all(axis=1) for column in columns])
    return [column.to_numpy()[known] for column in columns]


def _clustered(value: float, influence: np.ndarray, customer: np.ndarray) -> Estimate:
    """The cluster-robust sandwich interval (Liang and Zeger, 1986).

    `influence` is each row's part in the estimate's error.
    """
    variances = []
    for codes in np.atleast_2d(customer.T):
        count = np.count_nonzero(np.bincount(codes))
        if count < FEWEST_CLUSTERS:
            return Estimate()
        variances.append(np.square(np.bincount(codes, influence)).sum() * count / (count - 1))
    return around(value, np.sqrt(max(variances)), len(customer))


def mean(values: pd.Series, customer: Clusters) -> Estimate:
    y, who = _complete(values, customer)
    return _clustered(y.mean(), (y - y.mean()) / len(y), who) if len(y) else Estimate()


def difference(first: pd.Series, second: pd.Series, customer: Clusters) -> Estimate:
    """The mean of `first` less the mean of `second`. Each is missing outside its own rows."""
    (a, who_a), (b, who_b) = _complete(first, customer), _complete(second, customer)
    if min(len(a), len(b)) < FEWEST_CLUSTERS:
        return Estimate()
    influence = np.concatenate([(a - a.mean()) / len(a), (b.mean() - b) / len(b)])
    return _clustered(a.mean() - b.mean(), influence, np.concatenate([who_a, who_b]))


def correlation(first: pd.Series, second: pd.Series, customer: Clusters) -> Estimate:
    """Pearson's r, with the interval from its influence function."""
    x, y, who = _complete(first, second, customer)
    if not (varies(x) and varies(y)):
        return Estimate()
    x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
    r = (x * y).mean()
    return _clustered(r, (x * y - r * (x * x + y * y) / 2) / len(x), who)


def correlation_of_points(first: pd.Series, second: pd.Series) -> Estimate:
    """For a few independent points, such as cities: Fisher's interval."""
    x, y = _complete(first, second)
    if len(x) < FEWEST_POINTS or not (varies(x) and varies(y)):
        return Estimate()
    z = np.arctanh(np.clip(np.corrcoef(x, y)[0, 1], -1 + 1e-12, 1 - 1e-12))
    value, low, high = np.tanh(around(z, (len(x) - 3) ** -0.5, len(x))[:3])
    return Estimate(value, low, high, len(x))


def curve(along: pd.Series, values: pd.Series, customer: Clusters, bins: int | None = 10) -> pd.DataFrame:
    """The mean of `values` in equally full `bins` of `along`, or with None at each of its whole values."""
    x, y, who = _complete(along, values, customer)
    points = []
    if varies(x):
        edges = np.quantile(x[:: len(x) // 50_000 + 1], np.arange(1, bins) / bins) if bins else None
        place = x if edges is None else np.searchsorted(edges, x)
        for rows in pd.Series(place).groupby(place).indices.values():
            level = y[rows].mean()
            points.append((x[rows].mean(), *_clustered(level, (y[rows] - level) / len(rows), who[rows])))
    return pd.DataFrame(points, columns=["x", *Estimate._fields], dtype=float).dropna()
