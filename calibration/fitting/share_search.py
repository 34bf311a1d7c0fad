"""The search for the weights whose free run comes closest to the weekly shares, and their errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from abm.runtime.executor import spread, thread_count, using
from abm.terms import Parameter, term_class
from calibration.fitting.points import Points
from calibration.fitting.problem import FitProblem
from calibration.objectives.fit import Fit
from calibration.objectives.shares import WeeklySales
from calibration.search import Dimension, SearchResult

LEAST_WEIGHT = 1e-3
NUDGE = 0.4  # of a coefficient: enough for its effect to stand out from the choices that it flips
THREADED_CELLS = 40_000  # occasions x products a day; below this, threads only queue for the GIL


@dataclass
class ShareSearch:
    sales: WeeklySales
    start: Fit
    parameters: Sequence[Parameter]
    tremble: tuple[float, float]
    shrink: bool = True
    centre: np.ndarray | float = 0.0
    spread: float = 3.0
    """Of the prior on each coefficient, which settles those that shares say nothing of."""

    def dimensions(self, held: Mapping[str, float]) -> list[Dimension]:
        weights = []
        for name, beta in zip(self.start.names, self.start.beta[0], strict=True):
            room = 2 + abs(beta) / 2
            low = beta - room if term_class(name).signed else max(LEAST_WEIGHT, beta - room)
            weights.append(Dimension(name, held.get(name, low), held.get(name, beta + room)))
        return self.points.dimensions(weights, self.tremble)

    @property
    def points(self) -> Points:
        return Points(self.start, self.parameters)

    def best_of(
        self, problem: FitProblem, evaluations: int, held: Mapping[str, float] = {}
    ) -> tuple[Fit, SearchResult]:
        def loss(points: np.ndarray) -> np.ndarray:
            return self._losses([self.points.fit_at(point) for point in points])

        found = problem.search(loss, self.dimensions(held), evaluations, self.points.point_of(self.start))
        return self.points.fit_at(found.best), found

    def _losses(self, fits: list[Fit]) -> np.ndarray:
        errors = [self.sales.error(sales) for sales in self._fitted(fits)]
        size = np.square([(fit.beta[0] - self.centre) / self.spread for fit in fits]).sum(axis=1)
        return errors + self.shrink * size / 2 * self._dispersion / self.sales.actual.sum()

    def _fitted(self, fits: list[Fit]) -> list[np.ndarray]:
        cells = np.mean([sum(np.prod(each.shape) for each in day) for day in self.sales.days.values()])
        with using(workers=thread_count() if cells >= THREADED_CELLS else 1):
            return list(spread(WeeklySales.fitted, self.sales, fits))

    @cached_property
    def _dispersion(self) -> float:
        """How many times noisier the weekly sales are than independent purchases would be."""
        sales = self.sales.fitted(self.start)
        deviance = 2 * self.sales.error(sales) * self.sales.actual.sum()
        return max(deviance / max(1, (self.sales.actual > 0).sum() - sum(sales.shape)), 1e-3)

    def newton(self, fit: Fit, names: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
        """The Gauss-Newton step of these coefficients, and their covariance, clustered by week."""
        nudges = NUDGE * np.eye(len(fit.names))[[fit.names.index(name) for name in names]]
        sales, *nudged = self._fitted(
            [fit, *(replace(fit, beta=fit.beta + by) for by in [*nudges, *-nudges])]
        )
        above, below = np.reshape(nudged, (2, len(names), *sales.shape)) + 1e-9
        slope = np.log(above / below) / (2 * NUDGE)
        weekly = np.einsum("kwp,wp->kw", slope, self.sales.actual - sales)
        prior = np.eye(len(names)) * self._dispersion / self.spread**2
        inverse = np.linalg.inv(np.einsum("kwp,lwp,wp->kl", slope, slope, sales) + prior)
        weeks = len(sales)
        scatter = weekly @ weekly.T * weeks / max(1, weeks - len(names) - 1)
        covariance = inverse @ (scatter + self._dispersion * prior) @ inverse
        pull = self.shrink * prior @ (self.centre - fit.mean_beta)[list(names)]
        return inverse @ (weekly.sum(axis=1) + pull), pd.DataFrame(covariance, list(names), list(names))

    def price_response(self, fit: Fit) -> tuple[pd.DataFrame, tuple[float, float] | None]:
        """The covariance, and the price coefficient without its sign constraint, with its standard error."""
        covariance = self.newton(fit, fit.names)[1]
        if not (term := fit.price_term):
            return covariance, None
        price = float(fit.mean_beta[term])
        if price < NUDGE:  # it may be pressed against its bound
            price += float(self.newton(fit, [term])[0][0])
        return covariance, (price, float(np.sqrt(covariance.loc[term, term])))
