"""Where latent segments start. A mixture's likelihood has many peaks, and EM finds the nearest.

To second order, a customer's log-likelihood follows from their score at the pooled fit and their share of
the information. The hybrid searches the mixture of these quadratics, along the scores' principal axes.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.special import logsumexp, softmax

from calibration.fitting.newton import Newton, upper_root
from calibration.fitting.problem import FitProblem
from calibration.objectives.fit import Fit
from calibration.search import Dimension

AXES = 3  # a budget
EVALUATIONS = 180  # a budget
TRIAL_STEPS = 1  # Newton steps that each start takes before they are compared; a budget
# Judgements of how far a segment may start from the pooled fit.
MOST_ERRORS = 1.4  # standard errors of one average customer's own estimate
MOST_UTILITY = 3.0  # in any coefficient
MOST_LOG_SHARE = 1.0


def split(problem: FitProblem, newton: Newton, pooled: Fit, count: int) -> Fit:
    """The better of two starts: the hybrid's best, and equal segments along the first axis."""
    consumers, lines = np.unique(newton.consumer, return_counts=True)
    pulls, directions = _principal_axes(newton, pooled, consumers)
    reach = np.minimum(MOST_ERRORS, MOST_UTILITY / np.abs(directions).max(axis=1))
    information = lines / lines.mean()

    def loss(points: np.ndarray) -> np.ndarray:
        segments = points.reshape(len(points), count, -1)
        log_shares, offsets = np.log(softmax(segments[..., :1], axis=1)), segments[..., 1:]
        gains = offsets @ pulls - np.square(offsets).sum(axis=2, keepdims=True) * information / 2
        return -logsumexp(gains + log_shares, axis=1).mean(axis=1)

    def fit_at(point: np.ndarray) -> Fit:
        segments = point.reshape(count, -1)
        segments = segments[segments[:, 1].argsort()]
        return replace(
            pooled, beta=pooled.beta + segments[:, 1:] @ directions, shares=softmax(segments[:, 0])
        )

    dimensions = [Dimension(f"{k}", -most, most) for k, most in enumerate([MOST_LOG_SHARE, *reach] * count)]
    even = np.zeros((count, 1 + len(reach)))
    even[:, 1] = np.linspace(-1, 1, count) * reach[0] / 2
    found = problem.search(loss, dimensions, EVALUATIONS, even.ravel(), f"segments{count}")
    starts = np.unique([even.ravel(), found.best], axis=0)
    tried = [(newton.polish(fit_at(point), steps=TRIAL_STEPS), newton.value) for point in starts]
    return max(tried, key=lambda pair: pair[1])[0]


def _principal_axes(newton: Newton, pooled: Fit, consumers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The customers' scores (axes, customers), and the axes (axes, terms).

    A unit along an axis is one standard error of an average customer's own estimate.
    """
    at, free = newton.evaluate(pooled), newton.free(pooled)
    free[[*pooled.mode_terms, -1]] = False
    root = upper_root(newton.curvature(at).reduced[np.ix_(free, free)] / len(consumers))
    scores = at.scores[np.ix_(consumers, free)]
    whitened = linalg.solve_triangular(root, (scores - scores.mean(axis=0)).T, trans="T")
    axes = np.linalg.eigh(whitened @ whitened.T)[1][:, ::-1][:, :AXES]
    directions = np.zeros((axes.shape[1], len(pooled.names)))
    directions[:, free[:-1]] = linalg.solve_triangular(root, axes).T
    sign = np.where(directions.sum(axis=1, keepdims=True) < 0, -1, 1)  # an eigenvector's own is arbitrary
    return sign * (axes.T @ whitened), sign * directions
