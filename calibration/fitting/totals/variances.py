"""The variances of everything that moves sales besides the shelf, and how the fit learns them.

Each update is the fixed-point form of restricted maximum likelihood (Harville 1977): an effect's sum of
squares over the degrees of freedom that it used, with a few observations' worth of a prior guess.
"""

from dataclasses import dataclass

import numpy as np

from calibration.data.shelf_history import Array
from calibration.fitting.totals import priors
from calibration.fitting.totals.mixed import inverse

MOST_RELATIVE = 1.0  # The residual is a second-order expansion, which fails once noise passes the mean.
YEAR = 52  # weeks
WORST_RESIDUAL = 10.0  # standard deviations. One mistyped row counts for no more in the noise.


@dataclass(frozen=True)
class Noise:
    """Of one store's week: Var[units] = lumpiness × mean + relative × mean²."""

    lumpiness: float  # 1 for a Poisson count of units
    relative: Array  # by product
    least_lumpiness: float  # Sales come in lots no smaller than the table shows.

    @classmethod
    def guess(cls, units: Array, products: int) -> "Noise":
        finest_step = np.diff(np.union1d(units, 0.0)).min()
        from_zeros = np.mean(units == 0) * np.median(units[units > 0])
        least = units[units > 0].min() if from_zeros else finest_step
        return cls(max(least, from_zeros), np.full(products, priors.NOISE_SD**2), least)

    def residual(self, units: Array, expected: Array) -> tuple[Array, Array]:
        """A residual of mean 0 on the log scale, and its variance.

        log(units + lumpiness / relative) evens out the variance. The residual is that of a regression on
        logs for a big seller, and of a Poisson regression for a slow one, so zeros need no special case.
        """
        relative = self.relative[:, None, None]
        offset = self.lumpiness / relative
        stretch = 1 + offset / expected
        return stretch * np.log((units + offset) / (expected + offset)) + relative / 2, relative * stretch

    def updated(self, residual: Array, weight: Array, leverage: Array, expected: Array) -> "Noise":
        signal = weight * np.minimum(weight * residual**2, WORST_RESIDUAL**2)
        room = weight * (1 - leverage).clip(min=0)
        squares = self.lumpiness**2 * np.sum(signal / expected)
        lumpiness = _pooled(squares, self.lumpiness * np.sum(room / expected), self.lumpiness)
        relative = _by_product(self.relative, signal.sum(axis=(1, 2)), room.sum(axis=(1, 2)), priors.NOISE_SD)
        least = self.least_lumpiness
        return Noise(max(lumpiness, least), relative.clip(max=MOST_RELATIVE), least)


@dataclass(frozen=True)
class Paths:
    """The variances of weekly paths in log units, a row each: a random walk plus independent shocks."""

    drift: Array  # of a week's step
    shock: Array

    @classmethod
    def guess(cls, rows: int, sds: priors.PathSds) -> "Paths":
        return cls(np.full(rows, sds.drift**2), np.full(rows, sds.shock**2))

    def ahead(self, weeks: Array) -> Array:
        """Row × week: the variance of the path so many weeks after the last."""
        return self.shock[:, None] + self.drift[:, None] * weeks

    def precision(self, weeks: int) -> Array:
        walk, shocks = _walk(weeks), np.eye(weeks)
        rows = zip(self.drift, self.shock, strict=True)
        return np.array([inverse(drift * walk + shock * shocks) for drift, shock in rows])

    def smooth(self, paths: Array, precision: Array) -> Array:
        """These paths without their shocks: what a Kalman smoother gives."""
        return paths - self.shock[:, None] * np.einsum("...ij,...j->...i", precision, paths)

    def updated(self, evidence: "PathEvidence", sds: priors.PathSds) -> "Paths":
        pull = evidence.pull
        walk = _walk(pull.shape[1])
        return Paths(
            _by_product(
                self.drift, np.vecdot(pull @ walk, pull), np.tensordot(evidence.room, walk), sds.drift
            ),
            _by_product(self.shock, np.vecdot(pull, pull), evidence.weekly_room.sum(axis=1), sds.shock),
        )


class PathEvidence:
    """What a solution says of its paths' variances."""

    def __init__(self, paths: Array, precision: Array, covariance: Array) -> None:
        unlearned = precision @ covariance
        self.pull = np.einsum("...ij,...j->...i", precision, paths)
        self.room = precision - unlearned @ precision  # the covariance that `pull` should have
        self.weekly_room = np.diagonal(self.room, axis1=1, axis2=2)
        self.freedom = 1 - np.diagonal(unlearned, axis1=1, axis2=2)  # degrees of it, used by each week


def recurring(shocks: Array) -> tuple[Array, float]:
    """The next year's holidays: each week's mean shock, shrunk by how far shocks recur. Also their variance.

    That variance is the shocks' covariance a year apart, less the standard error that chance gives it.
    """
    pairs = shocks[YEAR:] * shocks[:-YEAR]
    total = float(np.mean(shocks**2))
    variance = float(np.clip(pairs.mean() - total / np.sqrt(len(pairs)), 0, total)) if len(pairs) else 0.0
    if not variance:
        return np.zeros(YEAR), 0.0
    week = np.arange(-len(shocks), 0) % YEAR
    return variance * np.bincount(week, shocks) / (variance * np.bincount(week) + total - variance), variance


def updated_variance(variance: float, values: Array, errors: Array, guess_sd: float, fixed: int = 0) -> float:
    """Of independent effects whose posterior variances are `errors`, under `fixed` constraints."""
    return _pooled(float(values @ values), float(np.sum(1 - errors / variance)) - fixed, guess_sd**2)


def _walk(weeks: int) -> Array:
    """The covariance of a random walk with steps of variance 1, measured from its last week."""
    age = np.arange(weeks, dtype=float)[::-1]
    return np.minimum.outer(age, age)


def _pooled(squares: float, freedom: float, guess: float) -> float:
    return float((squares + priors.GUESS_WEIGHT * guess) / (freedom + priors.GUESS_WEIGHT))


def _by_product(variance: Array, signal: Array, room: Array, guess_sd: float) -> Array:
    """Each product's variance, drawn toward the category's."""
    squares, freedom = variance**2 * signal, variance * room
    pooled = _pooled(squares.sum(), freedom.sum(), guess_sd**2)
    return (squares + priors.CATEGORY_WEIGHT * pooled) / (freedom + priors.CATEGORY_WEIGHT)
