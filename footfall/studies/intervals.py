"""90% intervals for an expected value. More runs shrink their noise, but not the fit's uncertainty."""

import numpy as np
from scipy.special import stdtrit

from abm.market import Market
from abm.terms import term_class

CONFIDENCE = 0.9


def is_uncertain(market: Market) -> bool:
    """Whether it has a fit's uncertainty, or a product whose appeal is only predicted."""
    has_appeal = any(term_class(term.name).is_appeal for term in market.coefficients.terms)
    return market.scenario.uncertainty is not None or (has_appeal and bool(market.catalog.appeal[1].any()))


def interval(
    fitted: np.ndarray, drawn: np.ndarray | None = None, factors: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean over the first axis, and the ends of its Student's t interval.

    `fitted` holds runs at the fitted coefficients, whose variance is simulation noise. `drawn` holds the same
    runs, on common random numbers, at coefficients drawn from the fit's uncertainty (Krinsky and Robb, 1986).
    By the law of total variance, the estimate's variance is the fit's part plus noise / runs.
    Without `factors`, the ends are always equally far from the estimate.
    """
    count = len(fitted)
    estimate = fitted.mean(axis=0)
    if count < 2:
        return estimate, estimate * np.nan, estimate * np.nan
    noise = fitted.var(axis=0, ddof=1)
    from_fit = 0 if drawn is None else _variance_from_fit(fitted, drawn, noise)
    half = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.sqrt(from_fit + noise / count)
    if drawn is None or not factors:
        return estimate, estimate - half, estimate + half
    # What never changes sign, such as a launch's sales, gets a log-normal interval, which is longer upwards.
    with np.errstate(all="ignore"):
        keeps_sign = ((drawn * estimate > 0) & (fitted * estimate > 0)).all(axis=0)
        log_per_unit = np.sqrt(_mean_square(np.log(drawn / fitted)) / _mean_square(drawn - fitted))
        # At most the delta method's slope: a draw near zero says nothing of the far end.
        factor = np.exp(half * np.minimum(log_per_unit, 1 / np.abs(estimate)))
        by_factor = [estimate / factor, estimate * factor]
        ends = np.where(keeps_sign & (from_fit > noise), by_factor, [estimate - half, estimate + half])
    return estimate, ends.min(axis=0), ends.max(axis=0)


def _mean_square(runs: np.ndarray) -> np.ndarray:
    return (runs**2).mean(axis=0)


def _variance_from_fit(fitted: np.ndarray, drawn: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A method-of-moments estimate: the paired shifts' mean square, less the part of it that is noise.

    Other coefficients also redraw some of the noise. If a pair's two noises have variance v and correlation
    r, that adds 2v(1 - r) to the mean square, which is -2 times the covariance of the shift and the run.
    """
    count = len(fitted)
    shift = drawn - fitted
    total = _mean_square(shift)
    covariance = (shift * (fitted - fitted.mean(axis=0))).sum(axis=0) / (count - 1)
    standard_error = np.sqrt(total * noise / count)  # of that covariance, if the two are independent
    redrawn = 2 * (-covariance - standard_error)  # only what exceeds its error, so that intervals err wide
    return (total - redrawn.clip(0)).clip(0)
