"""The profile likelihood of smooth parameters, approximated so that a candidate needs no pass over the log.

Each term is recorded at a few values of its parameter, the knots. At any other value it is a cubic spline
through those: a weighted sum of their columns. One gradient and one information matrix over all columns
then give every candidate's Newton step on the weights, and the gain that it promises, as in a score test.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline

from abm.terms import Parameter, TermKey
from calibration.fitting.newton import Newton, bounded_step
from calibration.fitting.points import grid_of, own_parameters, scaled
from calibration.objectives.fit import Fit

# Budgets.
KNOTS = 6
KNOTS_WITH_PRIOR = 3  # such a parameter has a narrow range
INFORMATION_CELLS = 400_000  # lines x products


class Knots:
    def __init__(self, fit: Fit, parameters: Sequence[Parameter]) -> None:
        self.keys: dict[str, TermKey] = {}
        """The columns to record, in the order of the rows of `weights`."""
        self._splines = []
        for parameter in parameters:
            grid = grid_of(parameter, KNOTS_WITH_PRIOR if parameter.prior_spread else KNOTS)
            owners = [term for term in fit.names if own_parameters(term, [parameter])]
            for term in owners:
                for value in grid:
                    self.keys[f"{term}:{value}"] = TermKey.of(term, fit.settings | {parameter.name: value})
            spline = CubicSpline(scaled(parameter, grid), np.eye(len(grid)))
            places = np.eye(len(fit.names) + 1)[[fit.names.index(term) for term in owners]]
            self._splines.append((parameter, spline, places))

    def weights(self, settings: Mapping[str, float]) -> np.ndarray:
        """(columns, terms + 1): each column's part in each term. None has any in the trembling hand."""
        return np.vstack(
            [
                np.outer(spline(scaled(parameter, settings[parameter.name])), place)
                for parameter, spline, places in self._splines
                for place in places
            ]
        )


class QuadraticProfile:
    """The log-likelihood to second order about `fit`, where it is exact. `newton` has the knots' columns."""

    def __init__(self, newton: Newton, fit: Fit, knots: Knots) -> None:
        self._fit, self._knots = fit, knots
        self._now = np.append(fit.beta, fit.tremble)
        self._weights_now = knots.weights(fit.settings)
        self._precision = newton.precision(fit)
        self._limits = *newton.bounds(fit), newton.free(fit)
        beta = np.pad(fit.beta, [(0, 0), (len(knots.keys), 0)])
        wide = replace(fit, names=(*knots.keys, *fit.names), beta=beta)
        at = newton.evaluate(wide)
        curvature = newton.curvature(at, INFORMATION_CELLS)
        self._value = at.value
        self._gradient = at.scores.sum(axis=0) - curvature.response.T @ at.appeal_gradient
        self._information = curvature.reduced - newton.precision(wide)

    def step(self, settings: dict[str, float]) -> tuple[float, Fit]:
        """The penalised log-likelihood after one Newton step with these parameters, and where it leads."""
        change = self._knots.weights(self._fit.settings | settings) - self._weights_now
        to_columns = np.vstack([change, np.eye(len(self._now))])
        shift = np.append(change @ self._now, np.zeros(len(self._now)))  # of the columns, before the step
        value = self._value + self._gradient @ shift - shift @ self._information @ shift / 2
        rise = to_columns.T @ (self._gradient - self._information @ shift) - self._precision @ self._now
        information = to_columns.T @ self._information @ to_columns + self._precision
        move = bounded_step(rise, information, *self._limits)
        fit = replace(self._fit, beta=self._fit.beta + move[:-1]).with_settings(settings)
        return float(value + rise @ move - move @ information @ move / 2), fit
