"""The price response of a log that has no price list, or one that differs by store.

Prices carried over from earlier days are too stale to show it. It is fitted on shelves rebuilt from other
customers' lines of the same week, and then held while the other weights are fitted on what was known.
"""

from dataclasses import replace

import numpy as np

from abm.terms.base import TREMBLING_HAND, plain_terms
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.problem import LogProblem
from calibration.fitting.terms import varies
from calibration.objectives.fit import Fit
from calibration.replay.loop import record

REBUILT_CELLS = 12_000_000  # a budget of lines x products
OWN_MOVES = 1.0  # an appeal spread wide enough that only a product's own price moves count


class PriceResponse:
    def __init__(self, problem: LogProblem, fit: Fit, prior: Prior, term: str) -> None:
        self._panel, self.term = problem.panel, term
        self._prior = replace(prior, appeal_spread=OWN_MOVES)
        self.fit = fit.without(set(plain_terms(fit.names, lambda kind: kind.reads_this_week)))
        self._place = at = self.fit.names.index(term)
        lines = problem.sample(REBUILT_CELLS)
        self._recording = record(problem.facts, self.fit.keys, lines, "rebuilt").fittable()
        self.unconstrained = 0.0, np.nan
        """The coefficient without its sign constraint, and its standard error."""
        if varies(self._recording, term):
            newton = Newton(self._panel, self._recording, replace(self._prior, signs=False))
            self.fit = newton.polish(self.fit, 0.05)
            covariance, _ = newton.errors(self.fit)
            self.unconstrained = float(self.fit.beta[0, at]), float(np.sqrt(covariance[at, at]))

    def applied(self, fit: Fit, membership: np.ndarray | None = None) -> Fit:
        """The fit with this price coefficient: one for all, or one per segment of known `membership`."""
        price = np.array([self.unconstrained[0]])
        if membership is not None and np.isfinite(self.unconstrained[1]):
            start = replace(self.fit, beta=self.fit.beta.repeat(len(fit.beta), axis=0), shares=fit.shares)
            split = Newton(self._panel, self._recording, self._prior, membership).polish(start, 0.1)
            price = split.beta[:, self._place]
        beta = fit.beta.copy()
        beta[:, fit.names.index(self.term)] = np.maximum(price, self._prior.floors((self.term,)))
        return replace(fit, beta=beta)


def hold_price(problem: LogProblem, fit: Fit, prior: Prior) -> tuple[Fit, Prior, PriceResponse | None]:
    """Where the known shelves cannot show the response: the fit with it, and a prior that holds it there."""
    if not fit.price_term or problem.facts.shows_response:
        return fit, prior, None
    response = PriceResponse(problem, fit, prior, fit.price_term)
    fit, prior = response.applied(fit), prior.holding(response.term)
    if problem.facts.supplied:  # stores' prices now count twice, which it would take for noise
        fit, prior = replace(fit, tremble=response.fit.tremble), prior.holding(TREMBLING_HAND)
    return fit, prior, response
