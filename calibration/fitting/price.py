"""The price response of a log that has no price list, or one that differs by store.

Prices carried over from earlier days are too stale to show it. It is fitted on shelves rebuilt from other
customers' lines of the same week, and then held while the other weights are fitted on what was known.
"""

from dataclasses import replace

import numpy as np

from calibration.fitting.fit import Fit
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.problem import Problem
from calibration.fitting.terms import varies
from calibration.replay.loop import record

REBUILT_CELLS = 12_000_000
OWN_MOVES = 1.0  # an appeal spread wide enough that only a product's own price moves count


class PriceResponse:
    def __init__(self, problem: Problem, fit: Fit, prior: Prior) -> None:
        self._panel, self._prior = problem.panel, replace(prior, appeal_spread=OWN_MOVES)
        start = fit.without({"trend"})  # this week's sales would take the credit for this week's price
        self._tape = record(problem.facts, start.keys, problem.sample(REBUILT_CELLS), "rebuilt").fittable()
        self._fit, self.unconstrained = start, (0.0, np.nan)
        """The coefficient without its sign constraint, and its standard error."""
        if varies(self._tape, "price"):
            newton = Newton(self._panel, self._tape, replace(self._prior, signs=False))
            self._fit = newton.polish(start, 0.05)
            at = start.names.index("price")
            self.unconstrained = (
                float(self._fit.beta[0, at]),
                float(np.sqrt(newton.errors(self._fit)[0][at, at])),
            )

    @property
    def tremble(self) -> float:
        return self._fit.tremble

    def applied(self, fit: Fit, membership: np.ndarray | None = None) -> Fit:
        """The fit with this price coefficient: one for all, or one per segment of known `membership`."""
        price = np.array([self.unconstrained[0]])
        if membership is not None and np.isfinite(self.unconstrained[1]):
            start = replace(
                self._fit, beta=np.repeat(self._fit.beta, len(fit.beta), axis=0), shares=fit.shares
            )
            split = Newton(self._panel, self._tape, self._prior, membership).polish(start, 0.1)
            price = split.beta[:, start.names.index("price")]
        beta = fit.beta.copy()
        beta[:, fit.names.index("price")] = np.maximum(price, self._prior.floors(("price",)))
        return replace(fit, beta=beta)
