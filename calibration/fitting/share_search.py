"""The search for the weights whose free run comes closest to the weekly shares, and their errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from abm.executor import spread, thread_count, using
from abm.terms import Parameter, term_class
from calibration.fitting.fit import Fit
from calibration.fitting.free_run import WeeklySales
from calibration.search import Dimension

EVALUATIONS = 240
LEAST_WEIGHT = 1e-3
NUDGE = 0.4  # of a coefficient: enough for its effect to stand out from the choices that it flips
THREADED_CELLS = 40_000  # occasions x products a day; below this, threads only queue for the GIL


@dataclass
class ShareSearch:
    """A point holds a weight per term, then each parameter, then the trembling hand."""

    sales: WeeklySales
    start: Fit
    parameters: Sequence[Parameter]
    tremble: tuple[float, float]
    shrink: bool = True
    centre: np.ndarray | float = 0.0
    spread: float = 3.0
    """Of the prior on each coefficient, which settles those that shares say nothing of."""

    def dimensions(self, held: Mapping[str, float] = {}, reach: Mapping[str, float] = {}) -> list[Dimension]:
        """`reach` is how far above its start a weight may go."""
        weights = []
        for name, beta in zip(self.start.names, self.start.beta[0], strict=True):
            room = reach.get(name, 2 + abs(beta))
            low = beta - room if term_class(name).signed else LEAST_WEIGHT
            weights.append(Dimension(name, held.get(name, low), held.get(name, beta + room)))
        own = [Dimension(each.name, *each.search_bounds, log=each.log) for each in self.parameters]
        return [*weights, *own, Dimension("trembling_hand", *self.tremble)]

    def point_of(self, fit: Fit) -> np.ndarray:
        return np.array([*fit.beta[0], *(fit.settings[each.name] for each in self.parameters), fit.tremble])

    def fit_at(self, point: np.ndarray) -> Fit:
        terms = len(self.start.names)
        settings = {each.name: float(point[terms + i]) for i, each in enumerate(self.parameters)}
        settings = self.start.settings | settings
        return replace(self.start, beta=point[None, :terms], tremble=float(point[-1]), settings=settings)

    def loss(self, points: np.ndarray) -> np.ndarray:
        errors = [self.sales.error(sales) for sales in self._fitted([self.fit_at(p) for p in points])]
        size = np.square((points[:, : len(self.start.names)] - self.centre) / self.spread).sum(axis=1)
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
        return inverse @ weekly.sum(axis=1), pd.DataFrame(covariance, list(names), list(names))

    def price_response(self, fit: Fit) -> tuple[pd.DataFrame, tuple[float, float] | None]:
        """The covariance, and the price coefficient without its sign constraint, with its standard error."""
        covariance = self.newton(fit, fit.names)[1]
        if "price" not in fit.names:
            return covariance, None
        price = float(fit.mean_beta["price"])
        if price < NUDGE:  # it may be pressed against its bound
            price += float(self.newton(fit, ["price"])[0][0])
        return covariance, (price, float(np.sqrt(covariance.loc["price", "price"])))
