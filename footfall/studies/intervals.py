"""90% intervals for an expected value. More runs shrink their noise, but not the fit's uncertainty."""

import numpy as np
from scipy.special import stdtrit

from abm.market import Market


def is_uncertain(market: Market) -> bool:
    """Whether it has a fit's uncertainty, or a product whose appeal is only predicted."""
    has_appeal = any(term.name == "appeal" for term in market.coefficients.terms)
    return market.scenario.uncertainty is not None or (has_appeal and bool(market.catalog.appeal[1].any()))


def interval(
    fitted: np.ndarray, drawn: np.ndarray | None = None, factors: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The estimate, and the low and high ends. Runs lie along the first axis.

    `fitted` holds runs at the fitted coefficients, which differ by luck alone. `drawn` holds runs with
    the same luck at coefficients drawn from the fit's uncertainty, so that their shifts measure it.
    Without `factors`, the ends are always equally far from the estimate.
    """
    count, estimate = len(fitted), fitted.mean(axis=0)
    if count < 2:
        return estimate, estimate * np.nan, estimate * np.nan
    noise, reach = fitted.var(axis=0, ddof=1), stdtrit(count - 1, 0.95)
    if drawn is None:
        half = reach * np.sqrt(noise / count)
        return estimate, estimate - half, estimate + half
    shift = drawn - fitted
    moved = (shift**2).mean(axis=0)
    # Other coefficients also reshuffle some of the luck, which shows as shifts against it and is noise.
    against = -2 * (shift * (fitted - estimate)).sum(axis=0) / (count - 1)
    doubt = (moved - (against - 2 * np.sqrt(moved * noise / count)).clip(0)).clip(0)
    half = reach * np.sqrt(doubt + noise / count)
    if not factors:
        return estimate, estimate - half, estimate + half
    # What never changes sign, such as a launch's sales, is uncertain by a factor, and more so upwards.
    with np.errstate(all="ignore"):
        by_factor = ((drawn * estimate > 0) & (fitted * estimate > 0)).all(axis=0) & (doubt > noise)
        per_unit = np.sqrt((np.log(drawn / fitted) ** 2).mean(axis=0) / moved)
        # A net effect can come near zero in a draw, which says nothing of its far end.
        factor = np.exp(half * np.minimum(per_unit, 1 / np.abs(estimate)))
        ends = np.where(by_factor, [estimate / factor, estimate * factor], [estimate - half, estimate + half])
    return estimate, ends.min(axis=0), ends.max(axis=0)
